"""The CI system, where each test job needs its build and runs under `warpwatch run`."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial

from benchmarks.simulation import project
from benchmarks.simulation.changes import HOUR
from benchmarks.simulation.farm import Farm, Trial, outcome_of
from benchmarks.simulation.merging.retries import Retried, retry
from benchmarks.simulation.world import World
from bot.models.quarantine import Quarantined
from bot.models.runs import Job, Outcome


class RetryingFarm(Farm):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.quarantined: Callable[[], Iterable[Quarantined]] = tuple
        """Gives the list that a job would read now."""
        self.retried: dict[tuple[str, int, str], Retried] = {}
        """By run, attempt and job."""

    def _start(self, trial: Trial, names: Sequence[str]) -> None:
        """As on GitHub, the rerun of a build also starts the jobs that need it."""
        following = [job for job in project.JOBS if project.build_of(job) in names]
        listed = {job.name for each in trial.attempts for job in each.jobs}
        wanted = {*names, *listed.intersection(following)}
        super()._start(trial, [job for job in project.JOBS if job in wanted])

    def _is_skipped(self, job: str, *, failed: Collection[str]) -> bool:
        return project.build_of(job) in failed

    def _await_end(self, trial: Trial) -> None:
        attempt = trial.attempts[-1]
        for job in attempt.jobs:
            if job.name in attempt.strikes and job.ended_at:
                self._at(job.ended_at, partial(self._retry, trial, job))
        super()._await_end(trial)

    async def _retry(self, trial: Trial, job: Job) -> None:
        """Retries are charged as job-hours, but do not move the job's end."""
        attempt, key = trial.attempts[-1], (trial.id, job.attempt, job.name)
        retried = retry(
            attempt.strikes[job.name],
            self.quarantined(),
            lambda fault, test, number: self.world.chance("retry", key, fault.name, test, number),
            job_hours=hours_of(job),
        )
        if retried is None:
            return
        self.retried[key] = retried
        strikes = {**attempt.strikes, job.name: retried.strike}
        if retried.passes:
            del strikes[job.name]
        attempt = replace(attempt, strikes=strikes)
        outcomes: dict[str, Outcome] = {
            job.name: outcome_of(not retried.passes),
            project.GATE: outcome_of(attempt.red),
        }
        jobs = (replace(j, outcome=outcomes.get(j.name, j.outcome)) for j in attempt.jobs)
        trial.attempts[-1] = replace(attempt, jobs=tuple(jobs))


def hours_of(job: Job) -> float:
    return (job.ended_at - job.started_at) / HOUR if job.started_at and job.ended_at else 0
