"""An excuse covers only what it explains. Each veto is checked against every excuse."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from bot.models.facts import BaseHistory, BranchResult, JobAttempt, LogState, VerdictFacts
from bot.models.findings import Finding, Kind
from bot.models.paths import base_name
from bot.models.runs import Outcome
from bot.models.text import Code, Text, counted, times
from bot.models.verdicts import Marked, Muted, Verdict
from bot.triage import evidence
from bot.triage.branches import passes_despite
from bot.triage.diffs import edited_file
from bot.triage.excuses import (
    Excuse,
    Witness,
    failed_again,
    flipped_in_streak,
    is_on_the_base,
    most_failures_of_a_job,
)
from bot.triage.families import family, without_shard
from bot.triage.flakes import FLAKE_MAX_FAILURES
from bot.triage.passes import count_of_tests, failed_tests
from bot.triage.symptoms import WANDERING_FLIPS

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


def _mute_has_lapsed(facts: VerdictFacts, excuse: Excuse) -> Text:
    mute = _mute(facts, excuse)
    lapsed = mute and mute_has_lapsed(mute, now=facts.now)
    return (f"a mute lapses after {MUTE_LASTS.days} days",) if lapsed else ()


def _vague(facts: VerdictFacts, excuse: Excuse) -> Text:
    if not (facts.finding.vague and excuse.witnesses) or facts.finding.kind.is_machine:
        return ()
    shown_in = {(each.key.workflow, without_shard(each.key.name)) for each in excuse.witnesses}
    for hit in facts.hits:
        if (hit.workflow, without_shard(hit.name)) not in shown_in:
            return ("the log says too little to show that ", Code(hit.name), " has the same fault")
    return ()


def _more_tests(facts: VerdictFacts, excuse: Excuse) -> Text:
    most = max(len(facts.finding_in(hit).failed_tests) for hit in facts.streak)
    if override := _override(facts, excuse):
        explained = override.tests or most
    elif not (there := _findings_there(facts, excuse.witnesses)):
        return ()
    elif _tests_can_be_compared(facts, excuse, there):
        here = {test for hit in facts.streak for test in facts.finding_in(hit).failed_tests}
        others = here.difference(*map(failed_tests, there))
        if others or excuse.judgement.verdict is not Verdict.FLAKY:
            return evidence.more_tests(sorted(others)) if others else ()
        explained = max(map(count_of_tests, there))
    else:
        explained = max(map(count_of_tests, there))
    return (f"here it fails {most:,} tests, not {explained:,}",) if most > explained else ()


def _more_sites(facts: VerdictFacts, excuse: Excuse) -> Text:
    if mute := _mute(facts, excuse):
        sites = {site for hit in facts.streak for site in facts.finding_in(hit).sites}
        return _if_more_sites(len(sites), len(mute.sites))
    if _override(facts, excuse) or not (anywhere := _findings_there(facts, excuse.witnesses)):
        return ()
    for hit in facts.streak:
        same_job = [each for each in excuse.witnesses if each.key.name == hit.name]
        here, there = facts.finding_in(hit), _findings_there(facts, same_job) or anywhere
        if new_files := _faulting_files([here]) - _faulting_files(there):
            return ("here it is in another file, ", Code(min(new_files)))
        # Lines move with any edit above them, so only their number is compared.
        if why := _if_more_sites(len(here.sites), max(1, *(len(each.sites) for each in there))):
            return why
    return ()


def _more_jobs(facts: VerdictFacts, excuse: Excuse) -> Text:
    broken = [each.job for _, failures in excuse.base_results for each in failures]
    for base, failures in excuse.base_results:
        passes = passes_despite(base, min(job.position.landed_at for job in broken))
        for hit in base.hits:
            if all(_passes(facts, hit, base, each) for each in failures) if failures else passes:
                return ("it fails ", Code(hit.name), " here, and not on ", Code(base.branch))
    if not (excuse.proof and excuse.witnesses):
        return ()
    # Within a family, a flake can strike one job more than it has so far.
    families = {family(each.key.name) for each in excuse.witnesses}
    if excuse.judgement.verdict is Verdict.FLAKY and all(
        family(hit.name) in families for hit in facts.streak
    ):
        return ()
    explained = max(Counter(run for run, _ in {(w.run, w.key) for w in excuse.witnesses}).values())
    jobs = max(Counter(run for run, _ in {(hit.run, hit.key) for hit in facts.streak}).values())
    return (f"here it fails {jobs:,} jobs, not {explained:,}",) if jobs > explained else ()


def _flake_repeats(facts: VerdictFacts, excuse: Excuse) -> Text:
    match excuse.judgement.rule:
        case "known-flake" if _fails_too_often(facts):
            return evidence.failed_repeatedly(facts)
        case "wandering-flake":
            return _strikes_again(facts)
        case "fails-for-others" if failed_again(facts) and excuse.proof[0].flip_url:
            return ("a rerun cleared it there, and not here",)
    return ()


def _follows_the_change(facts: VerdictFacts, excuse: Excuse) -> Text:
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
    by_chance = bool(excuse.proof) and not excuse.judgement.confirmed
    left_out = any(base.next_pass and not base.mended for base, _ in excuse.base_results)
    if facts.pull is None or not (by_chance or left_out or _mute(facts, excuse)):
        return ()
    if facts.changed_files is None and _mute(facts, excuse) and facts.finding.file:
        return ("the files that this pull request changes could not be listed",)
    return ("this pull request edits ", Code(file)) if (file := edited_file(facts)) else ()


def _shared_code(facts: VerdictFacts, excuse: Excuse) -> Text:
    unchecked = commits_to_compare(facts, excuse)
    return ("that code could not be shown to be without this change",) if unchecked else ()


VETOES = (
    Veto("read-in-part", _read_in_part, blames=False),
    Veto("mute-lapsed", _mute_has_lapsed, blames=False),
    Veto("vague-fingerprint", _vague, blames=False),
    Veto("more-tests", _more_tests, blames=True),
    Veto("more-sites", _more_sites, blames=True),
    Veto("flake-fails-repeatedly", _flake_repeats, blames=True),
    Veto("more-jobs", _more_jobs, blames=True),
    Veto("machine-fault-repeats", _follows_the_change, blames=False),
    Veto("edits-the-file", _edits_the_file, blames=False),
    Veto("shared-code", _shared_code, blames=False),
)


def commits_to_compare(facts: VerdictFacts, excuse: Excuse) -> set[str]:
    """Return the commits that an excuse rests on, and that may yet contain the change."""
    others = {each.sha for each in excuse.proof if each.sha and not is_on_the_base(facts, each)}
    return others - facts.independent.keys()


def can_be_wider(facts: VerdictFacts) -> bool:
    """Say whether another failure with this fingerprint could cover less than this one does."""
    return any(
        len(each.sites) > 1
        or _faulting_files([each])
        or any(("test", test) not in each.parts for test in each.failed_tests)
        for each in map(facts.finding_in, facts.hits)
    )


def repeats_on_machines(facts: VerdictFacts) -> bool:
    # A pool with no free runner fails all of a run's jobs at once.
    taken = [hit for hit in facts.streak if hit.runner or hit.log is not LogState.MISSING]
    return failed_again(facts) or len(taken) >= MACHINE_JOBS


def mute_has_lapsed(muted: Muted, *, now: datetime) -> bool:
    return now - muted.at > MUTE_LASTS


def _mute(facts: VerdictFacts, excuse: Excuse) -> Muted | None:
    return facts.muted if excuse.judgement.verdict is Verdict.MUTED else None


def _override(facts: VerdictFacts, excuse: Excuse) -> Marked | Muted | None:
    return facts.marked if excuse.judgement.rule == "marked" else _mute(facts, excuse)


def _findings_there(facts: VerdictFacts, witnesses: Sequence[Witness]) -> list[Finding]:
    known = facts.findings_elsewhere
    return [known[each.id] for each in witnesses if each.id in known]


def _tests_can_be_compared(facts: VerdictFacts, excuse: Excuse, there: Sequence[Finding]) -> bool:
    """Say whether it matters which tests fail, and not only how many.

    A defect ends whichever test first reaches it, and some flakes strike any parameter of a test.
    An earlier release stored only the first test.
    """
    named = {each.test for each in there}
    if facts.finding.kind.is_defect or not any(named):
        return False
    if excuse.judgement.verdict is Verdict.FLAKY and len(named) >= WANDERING_FLIPS:
        return False
    return all(each.failed_tests or not each.other_tests for each in there)


def _if_more_sites(sites: int, explained: int) -> Text:
    return (f"here it has {counted(sites, 'site')}, not {explained}",) if sites > explained else ()


def _faulting_files(findings: Sequence[Finding]) -> set[str]:
    """Return the files that a tool found fault with. A test's traceback can end anywhere."""
    by_tools = (each for each in findings if each.kind in (Kind.CHECK, Kind.BUILD))
    return {base_name(each.file) for each in by_tools if each.file}


def _passes(facts: VerdictFacts, hit: JobAttempt, base: BaseHistory, result: BranchResult) -> bool:
    """Say whether a run of the base that has the failure still passed what this job fails."""
    finding, shards = facts.finding_in(hit), without_shard(hit.name)
    twins = [job for job in result.jobs if job.name == hit.name]
    showing = {job.name for job in result.hits if without_shard(job.name) == shards}
    passed_there = any(test in job.passed for job in twins for test in finding.failed_tests)
    if hit.name in showing:  # A test can pass in one of a job's sessions and fail in another.
        there = [
            facts.findings_elsewhere.get(job.id) for job in result.hits if job.name == hit.name
        ]
        failed_there = {test for each in there if each for test in failed_tests(each)}
        others = set(finding.failed_tests) - failed_there if failed_there else ()
        return any(test in job.passed for job in twins for test in others)
    if not (passed_there or (twins and all(job.outcome is Outcome.PASSED for job in twins))):
        return False
    # A shard that does not name the test may only have lost it to the shard that failed.
    failing = {job.name for job in base.hits if without_shard(job.name) == shards}
    return passed_there or len(failing) > len(showing)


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
