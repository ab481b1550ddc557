"""Chooses which of a run's jobs have their logs read as soon as they end."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy.ext.asyncio import AsyncSession

from bot.config import Config
from bot.history import quarantine, runs
from bot.history.tables import RunRow
from bot.models.quarantine import Forgiving
from bot.models.runs import RED, Job, Outcome, Run
from bot.service.context import Project
from bot.triage.families import family


@dataclass(frozen=True, kw_only=True)
class WantedLogs:
    run: Run
    config: Config
    failed_before: Collection[str]
    """The names of the jobs that failed in an earlier attempt."""
    is_replaced: bool
    """The run was cancelled, and a newer one has taken its place."""
    has_a_check: bool
    forgiving: Forgiving

    @property
    def is_red(self) -> bool:
        return any(job.outcome is Outcome.FAILED for job in self.run.latest_jobs)

    def includes(self, job: Job) -> bool:
        if self.config.ignores(job.name):
            return False
        match job.outcome:
            case Outcome.PASSED:
                return self._includes_pass(job)
            case Outcome.CANCELLED:  # A job that timed out is also listed as cancelled.
                return job.started_at is not None and not self.is_replaced
            case _:
                return job.outcome is Outcome.FAILED

    def _includes_pass(self, job: Job) -> bool:
        config, forgiving = self.config, self.forgiving
        if config.is_gate(job.name) and not config.names_its_gates and self.is_red:
            return True  # Only its log shows whether it is a gate, which tolerates the failed jobs.
        if family(job.name) in forgiving.families or (self.has_a_check and forgiving.any_steady):
            return True  # Only its log shows whether `warpwatch run` forgave a failure.
        if job.attempt > 1 and job.name in self.failed_before:
            return True  # A pass after a failure gives a shuffle seed and sanitizer reports.
        return config.reads_passing(job.name, self.run.workflow, self.run.workflow_file)


async def wanted_logs(
    session: AsyncSession, project: Project, row: RunRow, run: Run, *, backfilled: bool
) -> WantedLogs:
    """Gather what the choice depends on. Call this before the run's jobs are stored."""
    failed = await runs.failed_names(session, row) if run.attempt > 1 else set()
    failed |= {job.name for job in run.jobs if job.attempt < run.attempt and job.outcome in RED}
    is_replaced = run.outcome is Outcome.CANCELLED and await runs.has_newer(
        session, row, as_it_ended=backfilled
    )
    return WantedLogs(
        run=run,
        config=project.config,
        failed_before=failed,
        is_replaced=is_replaced,
        has_a_check=project.config.check.enabled and row.pull is not None,
        forgiving=await quarantine.forgiving_since(session, project.repo.id, row.created_at),
    )
