"""Records which failed jobs their run does not need to pass, and learns them from branches."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.config import Config
from bot.history.branches import STALE_AFTER
from bot.history.database import upsert
from bot.history.tables import JobRow, RunRow, ToleratedJobRow
from bot.models.facts import JobAttempt
from bot.models.runs import Outcome
from bot.triage.job_status import has_ended, job_statuses, shown_to_be_tolerated, tolerated_jobs


async def mark_tolerated(
    session: AsyncSession, run: RunRow, jobs: Sequence[JobAttempt], config: Config
) -> list[JobAttempt]:
    """Store which of a run's failed jobs are tolerated, and return all its jobs as they now are."""
    if not any(job.outcome is Outcome.FAILED for job in jobs):
        return list(jobs)
    current = job_statuses(jobs, config)
    workflow = {"repo_id": run.repo_id, "workflow": run.workflow}
    if run.branch and has_ended(run.outcome, jobs):  # A pull request can edit the workflow.
        for name, shown in shown_to_be_tolerated(run.outcome, current, config).items():
            newer = ToleratedJobRow.at <= run.at
            values = {"name": name, "tolerated": shown, "at": run.at, **workflow}
            await upsert(session, ToleratedJobRow, only_if=newer, **values)
    names = select(ToleratedJobRow.name).filter_by(**workflow, tolerated=True)
    names = names.where(ToleratedJobRow.at >= run.at - STALE_AFTER)
    tolerated = tolerated_jobs(
        run.outcome, current, config, learned=set(await session.scalars(names))
    )
    changes = {
        each.job.id: not each.job.tolerated
        for each in current
        if each.job.tolerated != (each.job.id in tolerated)
    }
    if changes:
        rows = [{"id": job, "tolerated": value} for job, value in changes.items()]
        await session.execute(update(JobRow), rows)
    return [replace(job, tolerated=changes[job.id]) if job.id in changes else job for job in jobs]
