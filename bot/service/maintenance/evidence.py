"""Asks again for what a verdict had to do without: a log, a comparison or an author's standing."""

from datetime import datetime

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import issues, pulls, sightings
from bot.history.maintenance import recovery
from bot.history.maintenance.recovery import COMPARISONS, PASSING_LOGS, STANDINGS, Schedule
from bot.history.tables import JobRow, PullRow, RunRow
from bot.models.facts import LogState
from bot.service.comment.sync import SyncComment
from bot.service.context import Context
from bot.service.ingest.late_logs import ReadLateLog
from bot.service.ingest.logs import job_of
from bot.service.ingest.strangers import check_author
from bot.service.ingest.targets import why_outdated
from bot.service.issues.sync import SyncIssues
from bot.service.reruns.decide import DecideRerun
from bot.service.verdicts.assess import assess_run, lacked_evidence
from bot.service.verdicts.reassess import reassess_after_flips, reassess_showing
from bot.service.work import QueueName, Work, declare


async def overdue_evidence(session: AsyncSession, repo: int, at: datetime) -> list[Work]:
    """Return the work that asks again for whatever is due, and count each of those tries."""
    work: list[Work] = []
    lost = JobRow.log.in_((LogState.UNAVAILABLE, LogState.MISSING))
    noted = JobRow.id.in_(await _noted(session, repo, PASSING_LOGS))
    jobs = {str(job.id): job for job in await session.scalars(select(JobRow).where(noted, lost))}
    for key in (await recovery.due_retries(session, repo, PASSING_LOGS, list(jobs), at)).due:
        job = jobs[key]
        ref = (await session.get_one(RunRow, job.run_id)).run.ref
        work.append(ReadLateLog(repo=repo, row=job.id, ref=ref, job=job_of(job)))
    unchecked = select(PullRow.number).filter_by(repo_id=repo, stranger=None)
    unchecked = unchecked.where(PullRow.number.in_(await _noted(session, repo, STANDINGS)))
    numbers = [str(number) for number in await session.scalars(unchecked)]
    for key in (await recovery.due_retries(session, repo, STANDINGS, numbers, at)).due:
        work.append(RecheckAuthor(repo=repo, pull=int(key)))
    uncompared = await recovery.still_to_ask(session, repo, COMPARISONS)
    for key in (await recovery.due_retries(session, repo, COMPARISONS, uncompared, at)).due:
        work.append(CompareAgain(repo=repo, run=int(key)))
    return work


async def _noted(session: AsyncSession, repo: int, schedule: Schedule) -> list[int]:
    return [int(key) for key in await recovery.still_to_ask(session, repo, schedule)]


@declare("recheck-author", key="upkeep:{repo}", queue=QueueName.PERIODIC)
class RecheckAuthor(Work):
    """Ask whether a fork's author is a stranger, and if not, let their failures count."""

    repo: int
    pull: int

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        await check_author(project, self.pull)
        async with ctx.db.write(lock=project.lock) as session:
            row = await session.get(PullRow, (self.repo, self.pull))
            if row is None or row.stranger is not False:
                return []
            shown = await sightings.of_pull_runs(session, self.repo, self.pull)
            flipped = set(await sightings.flips_on_pull(session, self.repo, self.pull))
            await issues.update_bugs(session, self.repo, flipped, ever_flipped=True)
            await issues.flag_changed(session, self.repo, shown)
        return [
            SyncIssues(repo=self.repo),
            *await reassess_after_flips(project, flipped),
            *await reassess_showing(project, shown - flipped),
        ]


@declare("compare-again", key="upkeep:{repo}", queue=QueueName.PERIODIC)
class CompareAgain(Work):
    """Assess a pull request's run whose verdicts were given without a comparison or its diff."""

    repo: int
    run: int

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        async with ctx.db.read() as session:
            run = await session.get(RunRow, self.run)
            pull = await pulls.get_pull(session, self.repo, run.pull) if run and run.pull else None
        work: list[Work] = []
        if run and pull and not await why_outdated(project, run, pull):
            await assess_run(project, run)
            work.append(SyncComment(repo=self.repo, pull=pull.number))
            if lacked_evidence(project):  # What did come may have changed a verdict.
                return work
            work.append(DecideRerun(repo=self.repo, run=self.run, again=True))
        async with ctx.db.write() as session:
            await recovery.stop_asking(session, self.repo, COMPARISONS, self.run)
        return work
