"""Decides whose fault each cause is. The first of `RULES` that fits gives the verdict."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise, takewhile

from bot.models.facts import BranchResult, Sighting, VerdictFacts
from bot.models.findings import Finding, Kind
from bot.models.paths import base_name
from bot.models.patterns import matches_any
from bot.models.text import Text, counted
from bot.models.verdicts import Assessment, Judgement, MarkedAs, Muted, Verdict
from bot.triage import evidence
from bot.triage.flakes import FLAKY_WINDOW, one_per_author, why_flaky

WIDESPREAD_WINDOW = timedelta(days=2)  # A broken base can go unnoticed for about this long.
MUTE_LASTS = timedelta(days=90)  # After this long, an accepted finding gets looked at again.
FLAKE_MAX_FAILURES = 3  # Even a 20% flake fails three times in a row less than 1% of the time.
BASE_PASSES_JOBS = 3  # A base that passes this many of the jobs that fail here is not the cause.
MANY_JOBS = 3  # A failure that strikes single jobs elsewhere does not explain this many at once.
MACHINE_JOBS = 4  # This many faults on one commit, on healthy machines, are no coincidence.
# Once this many pull requests have shown a fingerprint, the first have been judged again and later
# ones knew of it from the start. Without a limit, a broken base would cost quadratic work.
MAX_REASSESSED_PULLS = 12
CI_FILES = (
    *(".github/*", ".buildkite/*", ".jenkins*", "*jenkinsfile*", "ci/*", ".ci/*"),
    *("*dockerfile*", "*containerfile*", "docker/*", ".devcontainer/*", "*compose*.y*ml"),
)


def assess(facts: VerdictFacts) -> Assessment:
    in_other_order = facts.other_order is not None
    return Assessment(
        finding=replace(facts.finding, order_dependent=True) if in_other_order else facts.finding,
        judgement=judge(facts),
        at=facts.now,
        failures=len(facts.hits),
        seen_elsewhere=bool(facts.elsewhere),
        passed_in_other_order=in_other_order,
    )


def judge(facts: VerdictFacts) -> Judgement:
    return next(filter(None, (rule(facts) for rule in RULES)), None) or _new(facts)


def _as_marked(facts: VerdictFacts) -> Judgement | None:
    """A cause that a maintainer marked `flaky` or `infrastructure` gets that verdict."""
    if facts.marked is None or facts.marked.mark is MarkedAs.REAL:
        return None
    return Judgement(
        Verdict(facts.marked.mark), "marked", evidence.marked(facts.marked), confirmed=True
    )


def _muted(facts: VerdictFacts) -> Judgement | None:
    """A cause that a maintainer muted is `muted`, as long as the mute still holds."""
    if facts.muted is None or _why_mute_fails(facts, facts.muted):
        return None
    return Judgement(Verdict.MUTED, "muted", evidence.muted(facts.muted), confirmed=True)


def _unknown(facts: VerdictFacts) -> Judgement | None:
    """A failure with no log, or with no cause in its log, is `unknown`."""
    if facts.finding.kind is not Kind.UNKNOWN:
        return None
    reason = evidence.unknown(facts.finding, facts.hits[-1])
    return Judgement(Verdict.UNKNOWN, "no-known-cause", reason)


def _infrastructure(facts: VerdictFacts) -> Judgement | None:
    """A machine fault is `infrastructure`, but `new` if it repeats on healthy machines.

    A driver, ECC or bus fault stays `infrastructure` unless the change edits CI or container files.
    """
    if not facts.finding.kind.is_machine or _marked_real(facts):
        return None
    if facts.on_sick_machines:
        return Judgement(
            Verdict.INFRASTRUCTURE, "sick-machines", evidence.sick_machines(facts.hits)
        )
    if not repeats_on_machines(facts) or _is_beyond_the_change(facts):
        return Judgement(Verdict.INFRASTRUCTURE, "machine-fault", evidence.machine(facts.hits))
    return Judgement(
        Verdict.NEW, "machine-fault-repeats", evidence.machine_fault_repeats(facts.streak)
    )


def _broken_base(facts: VerdictFacts) -> Judgement | None:
    """A cause that the base had at this run's start, or later, is `broken-base`."""
    if facts.base is None:
        return None
    before, after = facts.base.before, facts.base.after
    pairs = pairwise([*before[-2:], *after])
    proofs = [b for a, b in pairs if _stays_broken(a) and _stays_broken(b)]
    if not (_why_flaky(facts) or _flipped_here(facts)):
        # Once the base has run clean on newer code, one failure there may be chance.
        nearest = [*before[-1:], *takewhile(lambda result: result.present, after)]
        proofs = [*filter(_stays_broken, nearest), *proofs]
    # The base is not to blame for jobs that it passes.
    proofs = [each for each in proofs if len(facts.jobs & each.clean_jobs) < BASE_PASSES_JOBS]
    if not proofs:
        return None
    fixed = after[-1] if after and not after[-1].present else None
    reason = evidence.broken_base(facts.base, proofs[0], fixed)
    return Judgement(Verdict.BROKEN_BASE, "base-has-it", reason, base_fixed=fixed is not None)


def _flaky(facts: VerdictFacts) -> Judgement | None:
    """A known flake is `flaky`, but `new` if it keeps failing on this commit and never passes."""
    reason = _why_flaky(facts)
    if not reason or _marked_real(facts):
        return None
    if _failed_repeatedly(facts):
        return Judgement(
            Verdict.NEW,
            "flake-fails-repeatedly",
            (*reason, " ", *evidence.failed_repeatedly(facts)),
        )
    return Judgement(Verdict.FLAKY, "known-flake", reason, confirmed=_flipped_in_streak(facts))


def _intermittent(facts: VerdictFacts) -> Judgement | None:
    """A cause that flipped on any push to this pull request is `intermittent`."""
    if not (flips := _flipped_here(facts)):
        return None
    return Judgement(Verdict.INTERMITTENT, "flipped-here", evidence.intermittent(facts, flips[0]))


def _widespread(facts: VerdictFacts) -> Judgement | None:
    """A cause that also failed for two other authors within two days is `widespread`."""
    if facts.pull is None or not is_specific(facts.finding):
        return None
    others = [each for each in facts.elsewhere if each.author != facts.pull.author]
    if len(facts.jobs) >= MANY_JOBS:
        jobs = Counter(run for run, _ in {(each.run, each.job) for each in others})
        others = [each for each in others if jobs[each.run] > 1]
    pulls = widespread_pulls(others, now=facts.now)
    if not pulls:
        return None
    # Where a rerun clears it for others but not here, this change has made it steady.
    if any(each.flip_url for each in pulls) and failed_again(facts):
        return None
    return Judgement(Verdict.WIDESPREAD, "fails-for-others", evidence.widespread(pulls))


def _new(facts: VerdictFacts) -> Judgement:
    """A cause that no other rule explains is `new`."""
    reason = evidence.new(facts)
    if facts.muted and (why := _why_mute_fails(facts, facts.muted)):
        reason = (*reason, f" Its mute does not hold: {why}.")
    if facts.marked:
        reason = (*reason, " ", *evidence.marked(facts.marked))
    return Judgement(Verdict.NEW, "no-excuse", reason)


RULES: tuple[Callable[[VerdictFacts], Judgement | None], ...] = (
    _as_marked,
    _muted,
    _unknown,
    _infrastructure,
    _broken_base,
    _flaky,
    _intermittent,
    _widespread,
)


def widespread_pulls(sightings: Iterable[Sighting], *, now: datetime) -> list[Sighting]:
    """Return one recent sighting for each author who hit the cause, if there are two or more."""
    pulls = one_per_author(each for each in sightings if abs(each.at - now) <= WIDESPREAD_WINDOW)
    return pulls if len(pulls) >= 2 else []


def may_change_other_verdicts(
    on_pulls: Iterable[Sighting], flips: Iterable[Sighting], *, run: int, now: datetime
) -> bool:
    """Say whether a pull request's run may have made a cause widespread or flaky for others."""
    recent = [each for each in on_pulls if abs(each.at - now) <= WIDESPREAD_WINDOW]
    if len({each.author for each in recent}) >= 3 and _few_pulls_have_seen_it(recent):
        return True
    flipped = [flip for flip in flips if flip.at >= now - FLAKY_WINDOW]
    return any(flip.run == run for flip in flipped) and _few_pulls_have_seen_it(flipped)


def is_specific(finding: Finding) -> bool:
    """Say whether a finding names a test, function or file. If not, two bugs may look alike."""
    return bool(finding.test or finding.function or finding.file)


def failed_again(facts: VerdictFacts) -> bool:
    attempts = Counter(name for name, _ in {(hit.name, hit.order) for hit in facts.streak})
    return max(attempts.values()) >= 2


def repeats_on_machines(facts: VerdictFacts) -> bool:
    return failed_again(facts) or len(facts.streak) >= MACHINE_JOBS


def needs_changed_files(facts: VerdictFacts) -> bool:
    """Say whether the verdict can depend on the changed files, which cost an API call to list."""
    gpu_fault = facts.finding.kind is Kind.GPU_UNAVAILABLE and repeats_on_machines(facts)
    return facts.pull is not None and (facts.muted is not None or gpu_fault)


def mute_has_lapsed(muted: Muted, *, now: datetime) -> bool:
    return now - muted.at > MUTE_LASTS


def _why_mute_fails(facts: VerdictFacts, muted: Muted) -> str | None:
    fingerprint = facts.finding.fingerprint
    sites = {site for hit in facts.hits for site in hit.causes[fingerprint].sites}
    files = {base_name(file) for file in (facts.finding.file, *(s.file for s in sites)) if file}
    if mute_has_lapsed(muted, now=facts.now):
        return f"it lapsed after {MUTE_LASTS.days} days"
    if len(sites) > len(muted.sites):
        return f"it has {counted(len(sites), 'site')} now, and {len(muted.sites)} when muted"
    if facts.pull and files and facts.changed_files is None:
        return "the files that this pull request changes could not be listed"
    if files & {base_name(path) for path in facts.changed_files or ()}:
        return "this pull request changes the faulting file"
    return None


def _is_beyond_the_change(facts: VerdictFacts) -> bool:
    """Say whether this is a driver, ECC or bus fault, and no CI or container file has changed."""
    if facts.finding.kind is not Kind.GPU_UNAVAILABLE:
        return False
    if facts.changed_files is None:
        return facts.pull is None
    return not any(matches_any(path, CI_FILES) for path in facts.changed_files)


def _why_flaky(facts: VerdictFacts) -> Text:
    pull = facts.pull.number if facts.pull else None
    return why_flaky(
        facts.finding.kind, facts.flips, facts.isolated_failures, now=facts.now, pull=pull
    )


def _flipped_here(facts: VerdictFacts) -> list[Sighting]:
    return [flip for flip in facts.flips if facts.pull and flip.pull == facts.pull.number]


def _flipped_in_streak(facts: VerdictFacts) -> bool:
    return any(facts.finding.fingerprint in hit.flipped for hit in facts.streak)


def _failed_repeatedly(facts: VerdictFacts) -> bool:
    # Another cause, such as a lost runner, can use up one of a job's tries.
    failures = max(len(facts.streak), facts.tries if failed_again(facts) else 0)
    # A probe is never rerun again, so later evidence of flakiness could not be put to the test.
    too_often = failures >= FLAKE_MAX_FAILURES or facts.failed_a_probe
    return too_often and not _flipped_in_streak(facts)


def _few_pulls_have_seen_it(sightings: Iterable[Sighting]) -> bool:
    return len({each.pull for each in sightings}) <= MAX_REASSESSED_PULLS


def _stays_broken(result: BranchResult) -> bool:
    return result.present and not result.flipped


def _marked_real(facts: VerdictFacts) -> bool:
    return facts.marked is not None and facts.marked.mark is MarkedAs.REAL
