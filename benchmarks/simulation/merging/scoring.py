"""Compares what was written to the check with the planted truth."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from benchmarks.simulation.farm import Attempt, Trial
from benchmarks.simulation.faults import Fault
from benchmarks.simulation.merging.farm import RetryingFarm, hours_of
from benchmarks.simulation.project import GATE, TOLERATED
from benchmarks.simulation.stand_ins import Checks
from benchmarks.simulation.world import Strike
from bot.models.checks import CheckOutput
from bot.models.findings import Kind
from bot.models.runs import Outcome

Writes = Sequence[tuple[datetime, CheckOutput]]


class Count(StrEnum):
    STEADY = "steady"
    """Steady real faults, on pushes whose first attempt ended."""
    STEADY_PASSED = "steady passed"
    """Those with a push whose check passed, if only for a moment."""
    INTERMITTENT = "intermittent"
    INTERMITTENT_PASSED = "intermittent passed"
    SHOWED = "showed"
    """Intermittent real faults that struck a push of their own pull request."""
    SHOWED_PASSED = "showed passed"
    """Those whose check passed on a push that they had struck."""
    PASSED_EARLY = "passed early"
    """Pushes whose check passed before their last job had ended."""
    BLAMELESS = "blameless"
    """Pushes that were looked at, with no fault of their own and no build error in their base."""
    MERGEABLE = "mergeable"
    """Those whose check stood at success when their author came back."""
    STRUCK = "struck"
    """Blameless pushes in which any failure showed in a job that must pass, even if forgiven."""
    STRUCK_MERGEABLE = "struck mergeable"
    FORGIVEN = "forgiven"
    """Jobs that `warpwatch run` turned green."""
    ALWAYS_HOURS = "always hours"
    """Job-hours of reruns under "always rerun once", in the same world."""


class Blocked(StrEnum):
    """Why a blameless push could not merge. The first that fits is given."""

    RERUNNING = "its rerun was still going"
    BASE_CRASH = "a steady crash in the base cut a job short"
    BASE_AND_MORE = "the base was broken, and a flake or machine fault struck too"
    BASE = "another steady failure of the base was not let through"
    BASE_INTERMITTENT = "an intermittent fault of the base struck"
    FLAKE = "a flake struck, and was not forgiven"
    MACHINE = "a machine fault struck, and no rerun cleared it"
    GREEN = "every job that must pass had passed"


class Spent(StrEnum):
    """What job-hours beyond each job's first execution were spent on."""

    MACHINE_ON_PULLS = "reruns of machine faults on pull requests"
    MACHINE_ON_MAIN = "reruns of machine faults on main and in the nightly"
    FLAKES = "reruns of flakes"
    OTHER_FAULTS = "reruns of other faults"
    TOLERATED = "reruns of the tolerated job"
    RETRIES = "retries in `warpwatch run`"


@dataclass
class Score:
    """Counts and hours, so that the scores of several seeds add up."""

    of: defaultdict[Count | Blocked | Spent, float] = field(
        default_factory=lambda: defaultdict(float)
    )

    @property
    def hours(self) -> float:
        return sum(self.of[each] for each in Spent)


def score(farm: RetryingFarm, checks: Checks) -> Score:
    result = Score()
    faults: dict[Count, set[Fault]] = defaultdict(set)
    for trial in farm.trials.values():
        for what, hours in _rerun_hours(trial):
            result.of[what] += hours
        if not trial.commit.pull or trial.attempts[0].ended_at >= farm.world.end:
            continue
        writes = checks.written.get(trial.commit.sha, ())
        passes = [at for at, check in writes if check.outcome is Outcome.PASSED]
        result.of[Count.PASSED_EARLY] += any(at < trial.attempts[-1].ended_at for at in passes)
        for fault in (each for each in trial.commit.own if each.is_real):
            for count in _fault_counts(farm, trial, fault, passed=bool(passes)):
                faults[count].add(fault)
        for each in push_counts(farm, trial, writes):
            result.of[each] += 1
    result.of.update({count: len(found) for count, found in faults.items()})
    result.of[Spent.RETRIES] = sum(each.hours for each in farm.retried.values())
    result.of[Count.FORGIVEN] = sum(each.passes for each in farm.retried.values())
    return result


def push_counts(farm: RetryingFarm, trial: Trial, writes: Writes) -> Iterator[Count | Blocked]:
    held, looked_at = farm.world.faults_in(trial.commit), trial.looked_at
    builds = not any(each.is_real and each.findings[0].kind is Kind.BUILD for each in held)
    if looked_at is None or trial.commit.own or not builds:
        return
    said = [check.outcome for at, check in writes if at <= looked_at]
    is_mergeable = said[-1:] == [Outcome.PASSED]
    yield Count.BLAMELESS
    yield Count.MERGEABLE if is_mergeable else _why_blocked(trial.attempts[-1], looked_at)
    if _strikes(farm, trial):
        yield Count.STRUCK
        if is_mergeable:
            yield Count.STRUCK_MERGEABLE


def _fault_counts(
    farm: RetryingFarm, trial: Trial, fault: Fault, *, passed: bool
) -> Iterator[Count]:
    counts = [(Count.STEADY, Count.STEADY_PASSED)]
    if not fault.steady:
        counts = [(Count.INTERMITTENT, Count.INTERMITTENT_PASSED)]
        if any(fault in strike.faults for strike in _strikes(farm, trial)):
            counts.append((Count.SHOWED, Count.SHOWED_PASSED))
    for whole, part in counts:
        yield from (whole, part) if passed else (whole,)


def _strikes(farm: RetryingFarm, trial: Trial) -> list[Strike]:
    """Return all that befell the jobs that must pass, including what was forgiven."""
    found = []
    for attempt in trial.attempts:
        for job in (job for job in attempt.jobs if job.name != TOLERATED):
            retried = farm.retried.get((trial.id, job.attempt, job.name))
            found.append(retried.strike if retried else attempt.strikes.get(job.name))
    return list(filter(None, found))


def _why_blocked(last: Attempt, looked_at: datetime) -> Blocked:
    strikes = [strike for job, strike in last.failing.items() if job != TOLERATED]
    faults = {fault for strike in strikes for fault in strike.faults}
    steady = {fault for fault in faults if fault.steady}
    has_machine_fault = any(strike.machine for strike in strikes)
    fits = {
        Blocked.RERUNNING: last.ended_at > looked_at,
        Blocked.BASE_CRASH: any(fault.findings[0].kind is Kind.CRASH for fault in steady),
        Blocked.BASE_AND_MORE: steady and (has_machine_fault or faults - steady),
        Blocked.BASE: steady,
        Blocked.BASE_INTERMITTENT: any(fault.is_real for fault in faults),
        Blocked.FLAKE: faults,
        Blocked.MACHINE: has_machine_fault,
    }
    return next((why for why, it_fits in fits.items() if it_fits), Blocked.GREEN)


def _rerun_hours(trial: Trial) -> Iterator[tuple[Spent, float]]:
    """A job that was skipped for its build is not charged when it first runs."""
    for before, attempt in zip(trial.attempts, trial.attempts[1:], strict=False):
        for job in (job for job in attempt.jobs if job.name != GATE):
            if (strike := before.failing.get(job.name)) is None:
                continue
            if job.name == TOLERATED:
                what = Spent.TOLERATED
            elif strike.machine:
                what = Spent.MACHINE_ON_PULLS if trial.commit.pull else Spent.MACHINE_ON_MAIN
            else:
                are_flakes = all(fault.is_flake for fault in strike.faults)
                what = Spent.FLAKES if are_flakes else Spent.OTHER_FAULTS
            yield what, hours_of(job)
