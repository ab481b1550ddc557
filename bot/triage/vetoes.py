"""An excuse covers only what it explains. Each veto is checked against every excuse."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from bot.models.facts import LogState
from bot.models.findings import Kind
from bot.models.text import Code, Text, times
from bot.models.verdict_facts import VerdictFacts
from bot.models.verdicts import Muted, Verdict
from bot.triage import evidence, extent
from bot.triage.diffs import edited_file, logged_files
from bot.triage.excuses import (
    Excuse,
    failed_again,
    flipped_in_streak,
    is_on_the_base,
    most_failures_of_a_job,
)
from bot.triage.families import without_shard
from bot.triage.flakes import FLAKE_MAX_FAILURES

MUTE_LASTS = timedelta(days=90)  # After this long, an accepted finding gets looked at again.
MACHINE_JOBS = 4  # This many faults on one commit, on healthy machines, are no coincidence.
BROKEN_GPU_TRIES = 3  # A rerun often lands on the same runner, since that is the one left idle.


@dataclass(frozen=True)
class Veto:
    name: str
    check: Callable[[VerdictFacts, Excuse], Text]
    """Returns a clause that can follow "But", or nothing if the excuse stands."""
    blames: bool
    """The veto shows that the change made things worse, and does not just leave a doubt."""


def first_veto(facts: VerdictFacts, excuse: Excuse) -> tuple[Veto, Text] | None:
    return next(((veto, why) for veto in VETOES if (why := veto.check(facts, excuse))), None)


def _read_in_part(facts: VerdictFacts, excuse: Excuse) -> Text:
    for hit in facts.streak:
        if hit.summary.read_in_part and facts.finding.fingerprint not in hit.flipped:
            return ("part of the output of ", Code(hit.name), " went unread, and may hold more")
    return ()


def _mute_lapsed(facts: VerdictFacts, excuse: Excuse) -> Text:
    mute = excuse.mute
    lapsed = mute and mute_has_lapsed(mute, now=facts.now)
    return (f"a mute lapses after {MUTE_LASTS.days} days",) if lapsed else ()


def _vague_fingerprint(facts: VerdictFacts, excuse: Excuse) -> Text:
    if not (facts.finding.vague and excuse.witnesses) or facts.finding.kind.is_machine:
        return ()
    shown_in = {(each.key.workflow, without_shard(each.key.name)) for each in excuse.witnesses}
    for hit in facts.hits:
        if (hit.workflow, without_shard(hit.name)) not in shown_in:
            return ("the log says too little to show that ", Code(hit.name), " has the same fault")
    return ()


def _flake_fails_repeatedly(facts: VerdictFacts, excuse: Excuse) -> Text:
    match excuse.judgement.rule:
        case "known-flake" | "quarantined-flake" if _fails_too_often(facts):
            return evidence.failed_repeatedly(facts)
        case "wandering-flake":
            return _strikes_again(facts)
        case "fails-for-others" if failed_again(facts) and excuse.proof[0].flip_url:
            return ("a rerun cleared it there, and not here",)
    return ()


def _machine_fault_repeats(facts: VerdictFacts, excuse: Excuse) -> Text:
    if excuse.judgement.rule != "machine-fault" or not repeats_on_machines(facts):
        return ()
    runners = {hit.runner for hit in facts.streak}
    one_gpu = facts.finding.kind is Kind.GPU_UNAVAILABLE and len(runners) == 1 and all(runners)
    if one_gpu and most_failures_of_a_job(facts) < BROKEN_GPU_TRIES:
        return ()
    where = "on machines that are not known to fail other changes"
    return (f"it struck {times(len(facts.streak))} on this commit, {where}",)


def _edits_the_file(facts: VerdictFacts, excuse: Excuse) -> Text:
    """Withdraw an excuse that neither a rerun nor the base has proved for this code."""
    may_flip = bool(excuse.proof) or excuse.judgement.verdict is Verdict.FLAKY
    by_chance = may_flip and not excuse.judgement.confirmed
    left_out = any(base.next_pass and not base.mended for base, _ in excuse.base_results)
    if facts.pull is None or not (by_chance or left_out or excuse.mute):
        return ()
    if facts.changed_files is None and logged_files(facts):
        return ("the files that this pull request changes could not be listed",)
    return ("this pull request edits ", Code(file)) if (file := edited_file(facts)) else ()


def _shared_code(facts: VerdictFacts, excuse: Excuse) -> Text:
    unchecked = commits_to_compare(facts, excuse)
    return ("that code could not be shown to be without this change",) if unchecked else ()


VETOES = (
    Veto("read-in-part", _read_in_part, blames=False),
    Veto("mute-lapsed", _mute_lapsed, blames=False),
    Veto("vague-fingerprint", _vague_fingerprint, blames=False),
    Veto("more-tests", extent.more_tests, blames=True),
    Veto("more-sites", extent.more_sites, blames=True),
    Veto("flake-fails-repeatedly", _flake_fails_repeatedly, blames=True),
    Veto("more-jobs", extent.more_jobs, blames=True),
    Veto("machine-fault-repeats", _machine_fault_repeats, blames=False),
    Veto("edits-the-file", _edits_the_file, blames=False),
    Veto("shared-code", _shared_code, blames=False),
)


def commits_to_compare(facts: VerdictFacts, excuse: Excuse) -> set[str]:
    """Return the commits that an excuse rests on, and that may yet contain the change."""
    others = {each.sha for each in excuse.proof if each.sha and not is_on_the_base(facts, each)}
    return others - facts.independent.keys()


def repeats_on_machines(facts: VerdictFacts) -> bool:
    # A pool with no free runner fails all of a run's jobs at once.
    taken = [hit for hit in facts.streak if hit.runner or hit.log is not LogState.MISSING]
    return failed_again(facts) or len(taken) >= MACHINE_JOBS


def mute_has_lapsed(muted: Muted, *, now: datetime) -> bool:
    return now - muted.at > MUTE_LASTS


def _fails_too_often(facts: VerdictFacts) -> bool:
    # Another cause, such as a lost runner, can use up one of a job's tries.
    failures = max(len(facts.streak), facts.tries if failed_again(facts) else 0)
    # A probe is never rerun again, so later evidence of flakiness could not be put to the test.
    too_often = failures >= FLAKE_MAX_FAILURES or facts.failed_a_probe
    return too_often and not flipped_in_streak(facts)


def _strikes_again(facts: VerdictFacts) -> Text:
    """Say how a wandering fault has struck this change more than once, if it has."""
    pull, last = facts.pull.number if facts.pull else None, facts.hits[-1]
    here = {
        fingerprint: [each for each in seen if each.change == (pull or last.sha)]
        for fingerprint, seen in facts.same_symptom.items()
    }
    if max(len(facts.streak), len(here.get(facts.finding.fingerprint, ()))) > 1:
        return ("here it has struck the same test more than once",)
    strikes = [each for seen in here.values() for each in seen if each.run == last.run]
    unflipped = [each for each in strikes if not each.flip_url]
    tests = len(facts.finding.failed_tests)
    if tests > 1 or len(unflipped) > 1 or len(strikes) >= FLAKE_MAX_FAILURES:
        return (f"here it has struck {times(max(tests, len(strikes)))} in one run",)
    return ()
