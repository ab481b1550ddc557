"""Which attempt gives each job's current status on a commit, and which jobs are bystanders."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bot.config import Config
from bot.models.facts import JobAttempt
from bot.models.runs import PASSED_OR_FAILED, RED, Outcome


@dataclass(frozen=True, kw_only=True)
class JobStatus:
    """How one job stands on a commit."""

    job: JobAttempt
    """The job's latest attempt with a result, if it has one, so causes stay during a rerun."""
    running: bool
    bystander: bool
    is_gate: bool

    @property
    def failed(self) -> bool:
        return self.job.outcome is Outcome.FAILED and not self.job.in_progress

    @property
    def fails_the_run(self) -> bool:
        return self.failed and not self.bystander


def has_ended(run: Outcome, jobs: Iterable[JobAttempt]) -> bool:
    """Say whether a run has ended and all the logs that we want of it are read."""
    return run is not Outcome.PENDING and not any(job.in_progress for job in jobs)


def job_statuses(attempts: Iterable[JobAttempt], config: Config) -> list[JobStatus]:
    """Return the status of each job of a workflow that ran or is running, unless it is ignored."""
    by_name = defaultdict(list)
    for attempt in attempts:
        if attempt.outcome is not Outcome.SKIPPED:
            by_name[attempt.name].append(attempt)
    latest = [(job, _is_running(jobs)) for jobs in by_name.values() for job in _latest_result(jobs)]
    another_is_to_blame = any(
        job.outcome in RED and not config.is_gate(job.name) for job, _ in latest
    )
    return [
        JobStatus(
            job=job,
            running=running,
            bystander=job.outcome is Outcome.CANCELLED
            or job.soft_failed
            or config.is_optional(job.name)
            or (config.is_gate(job.name) and another_is_to_blame),
            is_gate=config.is_gate(job.name),
        )
        for job, running in sorted(latest, key=lambda pair: (pair[0].name, pair[0].url))
        if not config.ignores(job.name)
    ]


def _latest_result(attempts: Sequence[JobAttempt]) -> list[JobAttempt]:
    """Return the latest attempt with a result. There are several if jobs share a name."""
    decided = [
        each for each in attempts if each.outcome in PASSED_OR_FAILED and not each.in_progress
    ]
    last = max(each.order for each in decided or attempts)
    return [each for each in attempts if each.order == last]


def _is_running(attempts: Sequence[JobAttempt]) -> bool:
    last = max(each.order for each in attempts)
    return any(each.in_progress for each in attempts if each.order == last)
