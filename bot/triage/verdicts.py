"""Whose fault is it? For each cause, the first row of `ROWS` that fits."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from itertools import pairwise, takewhile

from bot.logs.fingerprints import base_name
from bot.models.evidence import Case, Result, Sighting
from bot.models.findings import Finding, Kind
from bot.models.patterns import matches_any
from bot.models.text import Text, counted
from bot.models.verdicts import Judgement, Mark, Muted, Verdict
from bot.triage import grounds
from bot.triage.flips import can_flip

FLAKY_WINDOW = timedelta(days=30)  # a flake that has been quiet for longer is taken as mended
WIDESPREAD_WINDOW = timedelta(days=2)  # about as long as a broken base goes unnoticed
MUTE_LASTS = timedelta(days=90)  # so that an accepted finding gets looked at again
STRIKES = 3  # even a 20% flake fails three executions in a row less than 1% of the time
MACHINE_JOBS = 4  # so many jobs of one commit on healthy machines are no coincidence
# By then the first to meet a fingerprint have been judged again, and later ones knew from the
# start. To go on would cost a broken base the square of its pull requests.
NEWS_FOR_PULLS = 12
CI_FILES = (
    *(".github/*", ".buildkite/*", ".jenkins*", "*jenkinsfile*", "ci/*", ".ci/*"),
    *("*dockerfile*", "*containerfile*", "docker/*", ".devcontainer/*", "*compose*.y*ml"),
)


def judge(case: Case) -> Judgement:
    return next(filter(None, (row(case) for row in ROWS)), None) or _new(case)


def _as_marked(case: Case) -> Judgement | None:
    if case.marked is None or case.marked.mark is Mark.REAL:
        return None
    return Judgement(Verdict(case.marked.mark), grounds.marked(case.marked), confirmed=True)


def _muted(case: Case) -> Judgement | None:
    if case.muted is None or _why_mute_fails(case, case.muted):
        return None
    return Judgement(Verdict.MUTED, grounds.muted(case.muted), confirmed=True)


def _unknown(case: Case) -> Judgement | None:
    if case.finding.kind is not Kind.UNKNOWN:
        return None
    return Judgement(Verdict.UNKNOWN, grounds.unknown(case.hits[-1]))


def _infrastructure(case: Case) -> Judgement | None:
    if not case.finding.kind.is_machine or _marked_real(case):
        return None
    if case.on_sick_machines:
        return Judgement(Verdict.INFRASTRUCTURE, grounds.sick_machines(case.hits))
    if not repeats_on_machines(case) or _is_beyond_the_change(case):
        return Judgement(Verdict.INFRASTRUCTURE, grounds.machine(case.hits))
    return Judgement(Verdict.NEW, grounds.machine_fault_repeats(case.hits))


def _broken_base(case: Case) -> Judgement | None:
    if case.base is None:
        return None
    before, after = case.base.before, case.base.after
    pairs = pairwise([*before[-2:], *after])
    proofs = [b for a, b in pairs if _stays_broken(a) and _stays_broken(b)]
    if not (_flaky_grounds(case) or _flipped_here(case)):
        # Once the base has run clean on newer code, one failure there may be chance.
        nearest = [*before[-1:], *takewhile(lambda result: result.present, after)]
        proofs = [*filter(_stays_broken, nearest), *proofs]
    # The base is not to blame for jobs that it passes.
    proofs = [each for each in proofs if len(case.jobs & each.clean_jobs) < STRIKES]
    if not proofs:
        return None
    mended = after[-1] if after and not after[-1].present else None
    evidence = grounds.broken_base(case.base, proofs[0], mended)
    return Judgement(Verdict.BROKEN_BASE, evidence, base_mended=mended is not None)


def _flaky(case: Case) -> Judgement | None:
    evidence = _flaky_grounds(case)
    if not evidence or _marked_real(case):
        return None
    if _struck_out(case):
        return Judgement(Verdict.NEW, (*evidence, " ", *grounds.struck_out(case.hits)))
    return Judgement(Verdict.FLAKY, evidence, confirmed=_flipped_on_this_commit(case))


def _intermittent(case: Case) -> Judgement | None:
    if not (flips := _flipped_here(case)):
        return None
    return Judgement(Verdict.INTERMITTENT, grounds.intermittent(case, flips[0]))


def _widespread(case: Case) -> Judgement | None:
    if case.pull is None or not is_specific(case.finding):
        return None
    others = [each for each in case.elsewhere if each.author != case.pull.author]
    if len(case.jobs) >= STRIKES:
        # What strikes one job here and there does not explain so many at once.
        jobs = Counter(run for run, _ in {(each.run, each.job) for each in others})
        others = [each for each in others if jobs[each.run] > 1]
    pulls = widespread_pulls(others, now=case.now)
    if not pulls:
        return None
    # Where a rerun clears it for others but not here, this change has made it steady.
    if any(each.flip_url for each in pulls) and failed_again(case):
        return None
    return Judgement(Verdict.WIDESPREAD, grounds.widespread(pulls))


def _new(case: Case) -> Judgement:
    evidence = grounds.new(case)
    if case.muted and (why := _why_mute_fails(case, case.muted)):
        evidence = (*evidence, f" Its mute does not hold: {why}.")
    if case.marked:
        evidence = (*evidence, " ", *grounds.marked(case.marked))
    return Judgement(Verdict.NEW, evidence)


ROWS: tuple[Callable[[Case], Judgement | None], ...] = (
    _as_marked,
    _muted,
    _unknown,
    _infrastructure,
    _broken_base,
    _flaky,
    _intermittent,
    _widespread,
)


def flaky_grounds(
    flips: Iterable[Sighting], lone_failures: Sequence[Sighting], *, now: datetime, pull: int | None
) -> Text:
    """Why a fingerprint counts as flaky, seen from `pull`; empty if it does not."""
    recent = [flip for flip in flips if flip.at >= now - FLAKY_WINDOW]
    others = [flip for flip in recent if flip.pull is None or flip.pull != pull]
    if tracked := [flip for flip in others if flip.branch or flip.merged_into]:
        return grounds.flipped_on_branch(tracked, FLAKY_WINDOW)
    lone = [each for each in lone_failures if each.at >= now - FLAKY_WINDOW]
    if len(lone) >= 2:  # once may be a bug and its revert
        return grounds.comes_and_goes(lone, FLAKY_WINDOW)
    if len(pulls := _one_an_author(others)) >= 2:
        return grounds.flipped_on_pulls(pulls, FLAKY_WINDOW)
    return ()


def widespread_pulls(sightings: Iterable[Sighting], *, now: datetime) -> list[Sighting]:
    """One recent sighting for each author who met it, if there are two or more."""
    pulls = _one_an_author(each for each in sightings if abs(each.at - now) <= WIDESPREAD_WINDOW)
    return pulls if len(pulls) >= 2 else []


def may_sway_others(
    on_pulls: Iterable[Sighting], flips: Iterable[Sighting], *, run: int, now: datetime
) -> bool:
    """Whether a pull request's run can have made a fingerprint widespread or flaky for others."""
    recent = [each for each in on_pulls if abs(each.at - now) <= WIDESPREAD_WINDOW]
    if len({each.author for each in recent}) >= 3 and _is_still_news(recent):
        return True
    flipped = [flip for flip in flips if flip.at >= now - FLAKY_WINDOW]
    return any(flip.run == run for flip in flipped) and _is_still_news(flipped)


def is_specific(finding: Finding) -> bool:
    """Without a test, function or file, two people's different mistakes can look alike."""
    return bool(finding.test or finding.function or finding.file)


def failed_again(case: Case) -> bool:
    attempts = Counter(name for name, _ in {(hit.name, hit.order) for hit in case.hits})
    return max(attempts.values()) >= 2


def repeats_on_machines(case: Case) -> bool:
    return failed_again(case) or len(case.hits) >= MACHINE_JOBS


def needs_changed_files(case: Case) -> bool:
    """Whether the verdict can turn on them. They cost a call, so are fetched only then."""
    gpu_fault = case.finding.kind is Kind.GPU_UNAVAILABLE and repeats_on_machines(case)
    return case.pull is not None and (case.muted is not None or gpu_fault)


def mute_has_lapsed(muted: Muted, *, now: datetime) -> bool:
    return now - muted.at > MUTE_LASTS


def _why_mute_fails(case: Case, muted: Muted) -> str | None:
    fingerprint = case.finding.fingerprint
    sites = {site for hit in case.hits for site in hit.causes[fingerprint].sites}
    files = {base_name(file) for file in (case.finding.file, *(s.file for s in sites)) if file}
    if mute_has_lapsed(muted, now=case.now):
        return f"it lapsed after {MUTE_LASTS.days} days"
    if len(sites) > len(muted.sites):
        return f"it has {counted(len(sites), 'site')} now, and {len(muted.sites)} when muted"
    if case.pull and files and case.changed_files is None:
        return "the files that this pull request changes could not be listed"
    if files & {base_name(path) for path in case.changed_files or ()}:
        return "this pull request changes the faulting file"
    return None


def _is_beyond_the_change(case: Case) -> bool:
    """A driver, ECC or bus fault: only a change to CI or container files can bring one."""
    if case.finding.kind is not Kind.GPU_UNAVAILABLE:
        return False
    if case.changed_files is None:
        return case.pull is None
    return not any(matches_any(path, CI_FILES) for path in case.changed_files)


def _flaky_grounds(case: Case) -> Text:
    if not can_flip(case.finding.kind):
        return ()
    pull = case.pull.number if case.pull else None
    return flaky_grounds(case.flips, case.lone_failures, now=case.now, pull=pull)


def _flipped_here(case: Case) -> list[Sighting]:
    return [flip for flip in case.flips if case.pull and flip.pull == case.pull.number]


def _flipped_on_this_commit(case: Case) -> bool:
    return any(case.finding.fingerprint in hit.flipped for hit in case.hits)


def _struck_out(case: Case) -> bool:
    # Another cause, such as a lost runner, can use up one of a job's tries.
    strikes = max(len(case.hits), case.tries if failed_again(case) else 0)
    # A probe gets no second rerun, so news that comes after it could never be put to the test.
    return (strikes >= STRIKES or case.failed_a_probe) and not _flipped_on_this_commit(case)


def _is_still_news(sightings: Iterable[Sighting]) -> bool:
    return len({each.pull for each in sightings}) <= NEWS_FOR_PULLS


def _stays_broken(result: Result) -> bool:
    return result.present and not result.flipped


def _marked_real(case: Case) -> bool:
    return case.marked is not None and case.marked.mark is Mark.REAL


def _one_an_author(sightings: Iterable[Sighting]) -> list[Sighting]:
    """Each author's earliest, a flip if there is one."""
    ordered = sorted(sightings, key=lambda each: (each.flip_url is None, each.at, each.url))
    by_author = {each.author: each for each in reversed(ordered) if each.pull and each.author}
    return sorted(by_author.values(), key=lambda each: each.pull or 0)
