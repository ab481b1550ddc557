"""The work of reading one job."""

from bot.history.tables import JobRow
from bot.models.facts import LogState
from bot.models.runs import Job, RunRef
from bot.service.context import Context
from bot.service.ingest.logs import record_job
from bot.service.ingest.results import results_work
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
        work: list[Work] = []
        if row.log is LogState.WANTED and await record_job(
            project, self.ref, self.row, self.job, tries=self.tries
        ):
            work.append(AssessBroken(repo=self.repo))
        return [*work, *await results_work(project, self.run)]
