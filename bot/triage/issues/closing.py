"""When the evidence shows that a bug is fixed, and when it shows that the bug is back."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from bot.models.facts import Sighting
from bot.models.issues import AffectedJob, AffectedTest, IssueFacts, Rate
from bot.models.rates import interval, runs_to_see
from bot.models.text import Text, counted
from bot.triage.flakes import FLAKY_WINDOW, one_per_author

STEADY_JOBS = 3  # A flake hardly strikes this many jobs of one run.
STEADY_CLEAN_RUNS = 3
SURELY_STEADY_FAILURES = 4  # A bug that fails half its runs often fails two or three in a row.
DOUBTFUL_CLEAN_RUNS = 40  # A bug that fails one run in nine passes this many only 1% of the time.
QUIET_PERIOD = timedelta(days=7)  # A week covers the nightly and weekend jobs.
# A rarely run job would need years to prove a rare bug gone, so a long silence is enough too.
LONG_SILENCE = timedelta(days=90)
LONG_SILENCE_IF_SEEN_ONCE = timedelta(days=30)
CLEAN_RUNS_IN_A_LONG_SILENCE = 10
RATE_LEAD = timedelta(days=30)  # Without earlier runs, a rare bug's rate would look too high.
CHANCE_OF_SILENCE = 0.01
FAR_FROM_CLOSING = 100  # With this many clean runs still needed, checking after each is a waste.
RECHECK_AFTER = timedelta(hours=6)  # This is short beside the week that such an issue has waited.


@dataclass(frozen=True)
class CloseDecision:
    fixed: bool
    rule: str
    status: Text
    check_at: datetime | None = None
    """When to decide again. With None, that is at the next run of a tracked branch."""
    needed: int = 0
    """The clean runs that a bug which comes and goes needs."""


def is_steady(facts: IssueFacts) -> bool:
    """Say whether a bug failed every time, so that a few clean runs show that it is fixed."""
    tracked = facts.tracked
    if facts.ever_flipped or len(facts.isolated_failures) >= 2 or not tracked:
        return False
    if facts.finding.kind.is_build:
        return True
    if facts.keeps_returning or facts.came_and_went:
        return False
    if facts.is_busy and _outlived_its_few_failures(facts):
        return False
    if facts.returns:
        return sum(each.run_at >= facts.returns[-1] for each in tracked) >= SURELY_STEADY_FAILURES
    return (
        facts.twice_in_a_row
        or max(Counter(each.run for each in tracked).values()) >= STEADY_JOBS
        or max(Counter((each.run, each.job) for each in tracked).values()) >= 2
    )


def keeps_returning(facts: IssueFacts, tests: Iterable[AffectedTest]) -> bool:
    """Say whether a bug comes and goes with no rerun to show it. One return may be a revert."""
    returns = {*facts.returns, *(test.came_back_at for test in tests if test.came_back_at)}
    recent = [at for at in returns if at >= facts.sightings[0].at - FLAKY_WINDOW]
    return not facts.finding.kind.is_build and (facts.keeps_returning or len(recent) >= 2)


def still_shows_it(job: AffectedJob) -> bool:
    return not (job.retired or job.clean_runs or job.silent_runs >= STEADY_CLEAN_RUNS)


def may_be_intermittent(facts: IssueFacts) -> bool:
    """Say whether a bug looks steady on so few failures that it could still be intermittent."""
    few = len(facts.tracked) < SURELY_STEADY_FAILURES
    return few and is_steady(facts) and not facts.finding.kind.is_build


def is_doubtful(facts: IssueFacts) -> bool:
    """Say whether a bug that may only look steady must wait for many more clean runs."""
    return (facts.passed_meanwhile or facts.is_busy) and may_be_intermittent(facts)


def close_decision(
    facts: IssueFacts, *, rate: Rate, clean_runs: int, quiet_since: datetime, now: datetime
) -> CloseDecision:
    """Decide whether a bug is fixed. `clean_runs` counts the runs since `quiet_since`."""
    jobs = [job for job in facts.affected_jobs if not job.retired]
    if facts.affected_jobs and not jobs:
        status = (
            "Its branches no longer run any job that showed it, so only a person can close this.",
        )
        return CloseDecision(False, "no-job-left", status, now + RECHECK_AFTER)
    if is_steady(facts):
        return _for_a_steady_bug(facts, jobs, clean_runs, now)
    needed, quiet = clean_runs_needed(rate), now - quiet_since
    long = _long_silence(rate)
    usual = f"{QUIET_PERIOD.days} quiet days and about {counted(needed, 'clean run')}"
    slow = f"{long.days} quiet days and {CLEAN_RUNS_IN_A_LONG_SILENCE} clean runs"
    luck = (
        f"It failed {rate.hits:,} of {counted(rate.runs, 'run')}, counted from {RATE_LEAD.days}"
        " days before its first failure. At that rate, so many would pass less than 1% of the time."
    )
    is_proved = quiet >= QUIET_PERIOD and clean_runs >= needed
    is_silent = quiet >= long and clean_runs >= CLEAN_RUNS_IN_A_LONG_SILENCE
    if (is_proved or is_silent) and all(job.clean_runs for job in jobs):
        unproved = f"Closed after {slow}. No fix is proved, and this reopens if it comes back."
        return CloseDecision(
            True, "gone", (f"Closed after {usual}. {luck}" if is_proved else unproved,)
        )
    status = (f"This issue closes after {usual}. {luck}",)
    if needed > CLEAN_RUNS_IN_A_LONG_SILENCE:
        status = (f"{status[0]} If its jobs run too seldom for that, {slow} will do.",)
    is_near = 0 < needed - clean_runs <= FAR_FROM_CLOSING
    check_at = max(now if is_near else now + RECHECK_AFTER, quiet_since + QUIET_PERIOD)
    rule = "comes-and-goes" if rate.hits > 1 else "seen-once"
    return CloseDecision(False, rule, status, None if is_proved else check_at, needed)


def clean_runs_wanted(facts: IssueFacts, rate: Rate, *, quiet: timedelta) -> int:
    """Return the most clean runs that `close_decision` can ask for, so no more are counted."""
    if is_steady(facts):
        return DOUBTFUL_CLEAN_RUNS
    return CLEAN_RUNS_IN_A_LONG_SILENCE if quiet >= _long_silence(rate) else clean_runs_needed(rate)


def clean_runs_needed(rate: Rate) -> int:
    """Return how many clean runs an unfixed bug would pass less than 1% of the time.

    This assumes the lowest rate that its sightings allow, which is the Wilson lower bound.
    """
    lowest, _ = interval(max(rate.hits, 1), max(rate.runs, rate.hits, 1))
    return runs_to_see(lowest, miss=CHANCE_OF_SILENCE)


def count_failed_runs(runs: Sequence[tuple[datetime, bool]]) -> int:
    """Count a bug's failed runs, each given as its time and whether it flipped.

    A steady fault can share a flake's fingerprint for some hours, and make the flake look common.
    So a flake's failures that did not flip count once a day.
    """
    flips = sum(flipped for _, flipped in runs)
    return flips + len({at.date() for at, flipped in runs if not flipped}) if flips else len(runs)


def sightings_that_reopen(sightings: Iterable[Sighting], *, closed_at: datetime) -> list[Sighting]:
    """Return the sightings that reopen an issue, provided their code is newer than its closing.

    One pull request that fails may have brought the bug back by itself, so it takes two authors.
    """
    later = [each for each in sightings if each.run_at > closed_at and not each.backfilled]
    on_new_code = [each for each in later if (each.base_landed_at or closed_at) > closed_at]
    several = one_per_author(on_new_code)
    found = [each for each in later if each.branch or each.flip_url]
    return found or (several if len(several) >= 2 else [])


def _outlived_its_few_failures(facts: IssueFacts) -> bool:
    """Say whether a pull request showed it on a base newer than its few failures on a branch."""
    last_bad = max(each.position.landed_at for each in facts.tracked)
    is_few = len(facts.tracked) < SURELY_STEADY_FAILURES
    return is_few and any((each.base_landed_at or last_bad) > last_bad for each in facts.sightings)


def _long_silence(rate: Rate) -> timedelta:
    return LONG_SILENCE if rate.hits > 1 else LONG_SILENCE_IF_SEEN_ONCE


def _for_a_steady_bug(
    facts: IssueFacts, jobs: Sequence[AffectedJob], clean_runs: int, now: datetime
) -> CloseDecision:
    condition = f"{STEADY_CLEAN_RUNS} clean runs of each job that showed it"
    despite = _seen_despite_the_fix(facts, jobs)
    since = max((each.run_at for each in despite), default=None)
    fixed = all(job.clean_runs_since(since) >= STEADY_CLEAN_RUNS for job in jobs)
    rule, check_at = "steady", None
    # The branch's clean runs say nothing of a job that only pull requests still run.
    covered = {job.job for job in jobs if not job.renamed}
    if elsewhere := [each.at for each in despite if each.job not in covered]:
        rule = "steady-on-pulls"
        condition += f", and {QUIET_PERIOD.days} days in which no pull request shows it"
        fixed &= now - max(elsewhere) >= QUIET_PERIOD
    if is_doubtful(facts):
        rule, check_at = "doubtful", now if fixed else None
        condition += f", and {DOUBTFUL_CLEAN_RUNS} counting pull requests, as it may come and go"
        fixed &= clean_runs >= DOUBTFUL_CLEAN_RUNS
    status = f"{'Closed' if fixed else 'This issue closes'} after {condition}."
    if any(job.silent_runs >= STEADY_CLEAN_RUNS > job.clean_runs for job in jobs):
        rule = "silent"
        status += (
            " The latest runs say nothing of it, since what failed was skipped, is gone or fails"
            " another way. If that stays so, only a person can close this."
        )
    elif facts.finding.test and not fixed:
        status += " A run is clean if the tests ran without this error, even in a red job."
    return CloseDecision(fixed, rule, (status,), check_at)


def _seen_despite_the_fix(facts: IssueFacts, jobs: Sequence[AffectedJob]) -> list[Sighting]:
    """Return the sightings on pull requests whose base is newer than the bug's last on a branch.

    If the bug may be intermittent, its last failure on the branch marks no fix, so all count.
    """
    on_pulls = [each for each in facts.sightings if each.pull]
    last_bad = max(each.position.landed_at for each in facts.tracked)
    first_clean = [job.results[-job.clean_runs].job.position for job in jobs if job.clean_runs]
    fixed_at = max([last_bad, *(each.landed_at for each in first_clean)])
    newer = [e for e in on_pulls if e.base_landed_at and last_bad < e.base_landed_at >= fixed_at]
    if may_be_intermittent(facts):
        covered = {job.job for job in jobs}
        return [each for each in on_pulls if each in newer or each.job in covered]
    return newer
