"""Reads one job's log, and stores what it shows."""

import asyncio

from bot.history import readings
from bot.history.tables import JobRow
from bot.models.facts import LogState, PassedTests
from bot.models.runs import Job, RunRef
from bot.service.context import Context, Project
from bot.service.ingest.results import ProcessResults
from bot.service.retries import LATE_LOG_RETRIES, retry_briefly
from bot.service.verdicts.reassess import AssessBroken
from bot.service.work import QueueName, Work, declare

READS_PER_REPO = 2  # This cap keeps one repository's huge logs from taking every reader.


@declare("read-job", queue=QueueName.READS)
class ReadJob(Work):
    """Read one job's log, and record its causes and tests."""

    repo: int
    run: int
    row: int
    ref: RunRef
    job: Job

    @property
    def key(self) -> str:
        return f"read:{self.repo}:{self.row % READS_PER_REPO}"

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        async with ctx.db.read() as session:
            row = await session.get(JobRow, self.row)
        if row is None or self.ref.system not in ctx.systems:
            return []
        work: list[Work] = [ProcessResults(repo=self.repo, run=self.run)]
        if row.log is LogState.WANTED and await record_job(
            project, self.ref, self.row, self.job, tries=self.tries
        ):
            work.append(AssessBroken(repo=self.repo))
        return work


async def record_job(
    project: Project, ref: RunRef, row: int, job: Job, *, tries: int, wait_for_log: bool = True
) -> bool:
    """Read and store a job, and say whether earlier jobs' causes now have new fingerprints."""
    wait_for_log &= tries < LATE_LOG_RETRIES
    read = await project.job_reader(ref).read(job, skip_cancelled=True, wait_for_log=wait_for_log)
    retry_briefly(read.error, tries)
    passed = await asyncio.to_thread(PassedTests.of, read.reading.passed)
    async with project.db.write(lock=project.lock) as session:
        return await readings.save_reading(
            session, row, read.reading, log=read.log, failed=read.failed, passed=passed
        )
