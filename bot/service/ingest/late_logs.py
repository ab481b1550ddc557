"""Reads a log that was late, slow or out of reach when its job was judged, and corrects that."""

from dataclasses import replace

from bot.ci.job_reader import JobReading
from bot.history import backfill
from bot.history.tables import JobRow, RunRow
from bot.models.errors import TooSlowError
from bot.models.facts import LogState
from bot.models.runs import Job, Outcome, RunRef
from bot.service.comment.sync import SyncComment
from bot.service.context import Context, Project
from bot.service.ingest.logs import fetch_job, store_job
from bot.service.ingest.results import ProcessResults
from bot.service.reminders import after
from bot.service.reruns.decide import DecideRerun
from bot.service.retries import late_log_wait
from bot.service.verdicts.reassess import AssessBroken
from bot.service.work import QueueName, Work, declare

READS_PER_REPO = 2  # This cap keeps one repository's huge logs from taking every reader.

# How much a stored job shows. A new reading replaces only one that shows less.
_DETAIL = {LogState.UNAVAILABLE: 0, LogState.MISSING: 1, LogState.UNREADABLE: 2}
_WHOLE = 3


def reading_key(repo: int, row: int) -> str:
    return f"read:{repo}:{row % READS_PER_REPO}"


@declare("read-late-log", queue=QueueName.READS)
class ReadLateLog(Work):
    """Ask again for the log of a job that has had its verdict."""

    repo: int
    row: int
    ref: RunRef
    job: Job
    claim: str | None = None
    """The job's claim when the asking began. A later event takes the asking over with its own.

    Maintenance has no claim, and asks only once each time.
    """
    asks: int = 0
    """How many waits have come before this."""
    hurry: bool = False
    """The log was only missing. Any other gets all the time that it needs, under its own key."""

    @property
    def key(self) -> str:
        return reading_key(self.repo, self.row) if self.hurry else f"read-slow:{self.repo}"

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        async with ctx.db.read() as session:
            row = await session.get(JobRow, self.row)
        if row is None or self.ref.system not in ctx.systems:
            return []
        # Maintenance clears a waiting job's claim, but does not go on with the asking itself.
        if self.claim and row.claim not in (None, self.claim):
            return []
        read = await fetch_job(project, self.ref, self.job, hurry=self.hurry)
        is_whole = read.log not in _DETAIL and read.error is None
        work = self.next_ask(read)
        if is_whole or _DETAIL.get(read.log, _WHOLE) > _DETAIL.get(row.log, _WHOLE):
            if await store_job(project, self.row, read):
                work.append(AssessBroken(repo=self.repo))
            work += await _corrections(project, row)
        return work

    def next_ask(self, read: JobReading) -> list[Work]:
        """Return the work that asks once more, unless that is of no use after this reading."""
        if isinstance(read.error, TooSlowError) and self.hurry:
            return [replace(self, hurry=False)]  # It may only be large.
        if self.claim is None or (wait := late_log_wait(read, self.asks)) is None:
            return []
        again = replace(self.with_fresh_tries(), asks=self.asks + 1, hurry=read.is_late)
        return [after(wait, again)]


async def _corrections(project: Project, job: JobRow) -> list[Work]:
    """Return the work that revises whatever was decided without this job's log."""
    repo = project.repo.id
    work: list[Work] = [ProcessResults(repo=repo, run=job.run_id)]
    async with project.db.read() as session:
        if not (await session.get_one(RunRow, job.run_id)).backfilled:
            work.append(DecideRerun(repo=repo, run=job.run_id, again=True))
        if job.branch and job.outcome is Outcome.PASSED:  # Any verdict may have trusted this pass.
            pulls = await backfill.commented_pulls(session, repo)
            work += [AssessBroken(repo=repo), *(SyncComment(repo=repo, pull=n) for n in pulls)]
    return work
