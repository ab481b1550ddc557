"""Reads one job's log from the queue, and hands on what follows from it."""

from dataclasses import replace

from bot.history.tables import JobRow
from bot.models.facts import LogState
from bot.models.runs import Job, RunRef
from bot.service.context import Context
from bot.service.ingest.late_logs import ReadLateLog, reading_key
from bot.service.ingest.logs import fetch_job, store_job
from bot.service.ingest.results import results_work
from bot.service.retries import retry_job_briefly
from bot.service.verdicts.reassess import AssessBroken
from bot.service.work import QueueName, Work, declare


@declare("read-job", queue=QueueName.READS)
class ReadJob(Work):
    """Read one job's log and record its causes and tests, or leave a late or slow one for later."""

    repo: int
    run: int
    row: int
    ref: RunRef
    job: Job
    claim: str | None = None
    """The claim under which the log was queued."""

    @property
    def key(self) -> str:
        return reading_key(self.repo, self.row)

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        async with ctx.db.read() as session:
            row = await session.get(JobRow, self.row)
        if row is None or self.ref.system not in ctx.systems:
            return []
        work: list[Work] = []
        again = ReadLateLog(
            repo=self.repo, row=self.row, ref=self.ref, job=self.job, claim=self.claim
        )
        if row.log is LogState.WANTED:
            read = await fetch_job(project, self.ref, self.job, hurry=True)
            retry_job_briefly(read, self.tries)
            if await store_job(project, self.row, read):
                work.append(AssessBroken(repo=self.repo))
            work += replace(again, hurry=True).next_ask(read)
        elif row.log in (LogState.MISSING, LogState.UNAVAILABLE):
            work.append(again)
        return [*work, *await results_work(project, self.run)]
