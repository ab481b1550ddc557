"""Records runs and reads their logs at once, for work that must not hand them on to the queue."""

from collections.abc import Callable

from bot.history import commit_statuses
from bot.history.tables import RunRow
from bot.models.runs import Job, Run, RunRef, Status
from bot.service.context import Project
from bot.service.ingest.logs import record_job
from bot.service.ingest.results import save_results
from bot.service.ingest.runs import save_run


async def record_and_read(
    project: Project,
    run: Run,
    *,
    tries: int,
    backfilled: bool = False,
    reads: Callable[[Job], bool] = lambda _job: True,
) -> RunRow | None:
    """Record a run and read its logs. `reads` is asked just before each log, and may raise.

    A job whose log it turns down says nothing, and is read the next time that the run is recorded.
    """
    row, unread = await save_run(project, run, backfilled=backfilled)
    for job_row, job in unread.items():
        if reads(job):
            await record_job(project, run, job_row, job, tries=tries)
    if row is not None and (row.branch or row.pull):
        await save_results(project, row.id)
    return row


async def record_statuses(project: Project, sha: str) -> list[RunRef]:
    """Store a commit's statuses, and return all the builds that they tell of, oldest first."""
    claimed = await claimed_statuses(project, sha)
    latest = {status.context: (status, ref) for status, ref in claimed}
    async with project.db.write() as session:
        for status, ref in latest.values():
            locator = ref.locator if ref else None
            await commit_statuses.save_status(session, project.repo.id, status, locator=locator)
    return list(dict.fromkeys(ref for _, ref in claimed if ref))


async def claimed_statuses(project: Project, sha: str) -> list[tuple[Status, RunRef | None]]:
    """Return a commit's statuses, oldest first, each with its build if we can read its system."""
    return [(status, project.claim(status)) for status in await project.github.pulls.statuses(sha)]
