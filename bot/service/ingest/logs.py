"""Reads a job's log, and stores what it shows."""

from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta

import structlog
from sqlalchemy import select

from bot.ci.job_reader import JobReading
from bot.history import readings
from bot.history.maintenance import recovery
from bot.history.tables import JobRow, RunRow
from bot.models.errors import TooSlowError
from bot.models.facts import LogState
from bot.models.runs import Job, Outcome, Run, RunRef
from bot.service.commits import tested_commit
from bot.service.context import Project
from bot.service.ingest.strangers import check_for_strangers
from bot.service.privacy.logs import to_store
from bot.service.retries import retry_job_briefly

MAX_PASSING_LOGS = 6  # A verdict waits for these, so only a few are read at a time.
LOG_ARRIVES_WITHIN = timedelta(minutes=5)  # A log that is missing for longer will never come.

log = structlog.get_logger()


async def record_job(project: Project, run: Run, row: int, job: Job, *, tries: int) -> None:
    """Read and store a job outside the queue, where no later work asks again for its log."""
    age = project.ctx.github.clock.now() - (job.ended_at or run.started_at)
    is_recent = age <= LOG_ARRIVES_WITHIN
    read = await fetch_job(project, run.ref, job, hurry=False)
    retry_job_briefly(read, tries, wait_for_log=is_recent)
    if read.is_late and is_recent:  # A log that is stored as missing is not asked for again.
        read = replace(read, log=LogState.UNAVAILABLE)
    await store_job(project, row, read)


async def fetch_job(project: Project, ref: RunRef, job: Job, *, hurry: bool) -> JobReading:
    read = await project.job_reader(ref).read(job, skip_cancelled=True, hurry=hurry)
    if hurry and isinstance(read.error, TooSlowError):
        stalls, run = project.ctx.stalls, (project.repo.id, ref)
        stalls[run] = stalls.get(run, 0) + 1
    if read.error:
        log.warning(
            "job not read whole", repo=project.repo.name, url=job.url, reason=str(read.error)
        )
    return read


async def store_job(project: Project, row: int, read: JobReading) -> bool:
    """Store a job's reading, and say whether earlier jobs' causes now have new fingerprints."""
    async with project.db.read() as session:
        stored = await session.get_one(JobRow, row)
        run = await session.get_one(RunRow, stored.run_id)
    reading, passed = await to_store(project, run, stored, read.reading, failed=read.failed)
    await check_for_strangers(project, stored, reading.causes)
    tested = await tested_commit(project, run, reading.commit)
    async with project.db.write(lock=project.lock) as session:
        return await readings.save_reading(
            session, row, reading, log=read.log, failed=read.failed, passed=passed, tested=tested
        )


async def record_passing_jobs(project: Project, rows: Collection[int]) -> bool:
    """Read the passing jobs that a verdict turns on, and say whether any was read."""
    was_read = False
    for row_id in sorted(rows)[:MAX_PASSING_LOGS]:
        async with project.db.read() as session:
            if (row := await session.get(JobRow, row_id)) is None:  # It has just been pruned.
                continue
            ref = (await session.get_one(RunRow, row.run_id)).run.ref
        if row.log is LogState.NOT_NEEDED and ref.system in project.ctx.systems:
            read = await fetch_job(project, ref, job_of(row), hurry=True)
            if read.is_late or read.log is LogState.UNAVAILABLE:
                async with project.db.write() as session:
                    await recovery.ask_later(session, row.repo_id, recovery.PASSING_LOGS, row_id)
            await store_job(project, row_id, read)
            was_read = True
    return was_read


def job_of(row: JobRow) -> Job:
    """Return as much of a stored job as it takes to ask for its log."""
    return Job(id=row.key, name=row.name, attempt=row.attempt, outcome=row.outcome, url=row.url)


async def record_checkout(project: Project, row: RunRow) -> RunRow:
    """Learn which commit a green dispatched run tested, from its last job's log."""
    passed = select(JobRow).filter_by(run_id=row.id, outcome=Outcome.PASSED)
    async with project.db.read() as session:
        jobs = await session.scalars(passed.order_by(JobRow.at.desc(), JobRow.id))
        watched = [job.id for job in jobs if not project.config.ignores(job.name)]
    await record_passing_jobs(project, watched[:1])
    async with project.db.read() as session:
        return await session.get_one(RunRow, row.id)
