"""How many of the day's minutes an experiment may take, and how many it took."""

import math
from collections.abc import Iterable
from datetime import timedelta

from bot.models.experiments import ExperimentKind
from bot.models.runs import Job, Outcome

DAY = timedelta(days=1)
MIN_MINUTES = 10  # A checkout and a build would leave a shorter run no time for its test.
USUAL_MINUTES = 60  # This is a build and the commands' own default of half an hour.
EXPERIMENTS_AT_ONCE = 4  # A larger budget is shared among this many, so that each gets longer.
BISECT_SHARES = 2  # A bisection makes about eight builds, where the others make one or two.
MAX_MINUTES = 360  # GitHub's own runners stop a job after this.


def minutes_for(kind: ExperimentKind, *, per_day: int, spent: int) -> int:
    """Return the minutes to reserve, or 0 if too few are left."""
    share = max(USUAL_MINUTES, per_day // EXPERIMENTS_AT_ONCE)
    wanted = share * (BISECT_SHARES if kind is ExperimentKind.BISECT else 1)
    minutes = min(wanted, MAX_MINUTES, per_day - spent)
    return minutes if minutes >= MIN_MINUTES else 0


def minutes_taken(jobs: Iterable[Job]) -> int:
    """Add up the time for which jobs held a runner, in whole minutes as GitHub bills them."""
    return sum(
        max(0, math.ceil((job.ended_at - job.started_at) / timedelta(minutes=1)))
        for job in jobs
        if job.started_at and job.ended_at and had_a_runner(job)
    )


def had_a_runner(job: Job) -> bool:
    """Say whether a runner took a job. GitHub gives a start time even to one that only queued."""
    ran_its_steps = job.outcome in (Outcome.PASSED, Outcome.FAILED) and not job.cut_short
    return job.runner is not None or ran_its_steps
