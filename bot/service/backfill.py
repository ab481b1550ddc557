"""Records past runs, a slice at a time, for the queue and for `warpwatch backfill`."""

from datetime import UTC, datetime, timedelta
from typing import Protocol, runtime_checkable

import structlog

from bot.ci.protocol import CISystem, PartlyListedError
from bot.history import backfill, backfill_summary, gaps, runs
from bot.history.tables.backfills import BackfillRow, BackfillRunRow
from bot.logs.secrets import redact
from bot.models.errors import RefusedError, ThrottledError, UnavailableError
from bot.models.runs import Outcome, Run, RunRef
from bot.render.backfill import render
from bot.service.comment.sync import SyncComment
from bot.service.context import Context, Project
from bot.service.ingest.logs import record_job
from bot.service.ingest.results import save_results
from bot.service.ingest.runs import save_run
from bot.service.leads import ProjectLeads
from bot.service.retries import retry_briefly
from bot.service.verdicts.reassess import AssessBroken
from bot.service.work import QueueName, Work, declare

STEPS_PER_SLICE = 20  # Other repositories get their turn after this many runs read or days listed.
LISTED_AT_ONCE = timedelta(days=1)
MAX_DAYS = 400  # GitHub keeps no log for longer than this.
CLOCK_SKEW = timedelta(minutes=10)  # The CI's clock may be ahead of ours.
LOG_ARRIVES_WITHIN = timedelta(minutes=5)

log = structlog.get_logger()


@runtime_checkable
class Metered(Protocol):
    """A CI system with a rate limit of its own."""

    def require_spare_calls(self) -> None:
        """Raise `ThrottledError` once half of the limit is used."""


@declare("begin-backfill", key="repo:{repo}")
class BeginBackfill(Work):
    """Start a repository's backfill, or widen the one that is unfinished."""

    repo: int
    days: int | None = None
    """How many days to go back, or None for the repository's `backfill_days`."""

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo, refresh=True)
        days = min(self.days or project.config.backfill_days, MAX_DAYS)
        if not days:
            return []
        now = ctx.github.clock.now()
        async with ctx.db.write(lock=project.lock) as session:
            await backfill.begin(
                session, self.repo, since=now - timedelta(days=days), until=now + CLOCK_SKEW
            )
        return [BackfillSlice(repo=self.repo)]


@declare("backfill-slice", key="backfill", queue=QueueName.READS)
class BackfillSlice(Work):
    """Do the next few steps of a backfill. All backfills share one key, and so one reader."""

    repo: int

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        for step in range(STEPS_PER_SLICE):
            try:
                if not await _step(project, tries=0 if step else self.tries):
                    return await _conclude(project)
            except (ThrottledError, UnavailableError):
                if not step:
                    raise
                break  # The next slice retries this step, with a fresh count of tries.
        return [BackfillSlice(repo=self.repo)]


@declare("refresh-comments", key="repo:{repo}")
class RefreshComments(Work):
    """Reassess the comments and branch runs whose history a backfill has added to."""

    repo: int

    async def handle(self, ctx: Context) -> list[Work]:
        async with ctx.db.write() as session:
            # A catch-up ends with this work. Until then, every comment would only wait in its way.
            if await gaps.catching_up_for(session, self.repo) is not None:
                return []
            await backfill.mark_comments_fresh(session, self.repo)
        async with ctx.db.read() as session:
            numbers = await backfill.commented_pulls(session, self.repo)
        return [
            *(SyncComment(repo=self.repo, pull=number) for number in numbers),
            AssessBroken(repo=self.repo),
        ]


async def pending_refreshes(ctx: Context) -> list[Work]:
    """Return the refreshes that `warpwatch backfill` has left for a server to do."""
    async with ctx.db.read() as session:
        return [RefreshComments(repo=repo) for repo in await backfill.with_stale_comments(session)]


async def _step(project: Project, *, tries: int) -> bool:
    """List one day's runs, or else record one run. Return False once nothing is left to do."""
    async with project.db.read() as session:
        row = await session.get(BackfillRow, project.repo.id)
        past = await backfill.next_run(session, project.repo.id)
    if row is None or row.finished:
        return False
    if row.listed_until < row.until:
        span = row.listed_until, min(row.listed_until + LISTED_AT_ONCE, row.until)
        await _list_runs(project, row, span, tries=tries)
    elif past is not None:
        await _backfill_run(project, past, tries=tries)
    else:
        async with project.db.write(lock=project.lock) as session:
            await backfill.finish(session, project.repo.id)
    return True


async def _conclude(project: Project) -> list[Work]:
    async with project.db.read() as session:
        if await session.get(BackfillRow, project.repo.id) is None:
            return []
        totals = await backfill_summary.of_backfill(session, project.repo.id)
    log.info("backfill ended", summary=render(project.repo.name, totals))
    return [RefreshComments(repo=project.repo.id)]


async def _list_runs(
    project: Project, row: BackfillRow, span: tuple[datetime, datetime], *, tries: int
) -> None:
    """List a span's runs. A system that cannot list by date gives all its runs with the last."""
    refs: list[RunRef] = []
    problems = []
    leads = ProjectLeads(project)
    systems = [each for each in project.ctx.systems.values() if each.lists_by_date]
    if span[1] == row.until:
        systems += [each for each in project.ctx.systems.values() if not each.lists_by_date]
    for system in systems:
        _require_spare_calls(project, system)
        since = span[0] if system.lists_by_date else row.since
        try:
            refs += await system.past_runs(project.repo, since=since, until=span[1], leads=leads)
        except PartlyListedError as error:
            retry_briefly(error.cause, tries)
            refs += error.runs
            problems.append(redact(str(error)))
        except (RefusedError, UnavailableError) as error:
            retry_briefly(error, tries)
            problems.append(redact(str(error)))
    async with project.db.write(lock=project.lock) as session:
        await backfill.save_listing(session, project.repo.id, refs, span=span, problems=problems)


async def _backfill_run(project: Project, past: BackfillRunRow, *, tries: int) -> None:
    system, unread = project.ctx.systems.get(past.system), False
    try:
        if system is not None and not await _is_known(project, past.system, past.locator):
            _require_spare_calls(project, system)
            run = await system.fetch(project.repo, RunRef(system=past.system, locator=past.locator))
            if run is not None and not await _is_live(project, run):
                await _record(project, system, run, tries=tries)
    except (RefusedError, UnavailableError) as error:
        retry_briefly(error, tries)
        log.warning("past run not read", run=past.locator, reason=redact(str(error)))
        unread = True
    async with project.db.write(lock=project.lock) as session:
        await backfill.mark_done(session, past, unread=unread)


async def _is_live(project: Project, run: Run) -> bool:
    """Say whether webhooks already cover this run, so that the backfill must leave it alone."""
    return run.outcome is Outcome.PENDING or await _is_known(project, run.ref.system, run.id)


async def _is_known(project: Project, system: str, key: str) -> bool:
    """Say whether a webhook has told of a run. On Actions, its locator is its key."""
    async with project.db.read() as session:
        row = await runs.find_run(session, project.repo.id, system, key)
    return row is not None and not row.backfilled


async def _record(project: Project, system: CISystem, run: Run, *, tries: int) -> None:
    """Record a run and read its logs here, so that they are not queued ahead of live work."""
    row, unread = await save_run(project, run, backfilled=True)
    for job_row, job in unread.items():
        _require_spare_calls(project, system)
        age = project.ctx.github.clock.now() - (job.ended_at or run.started_at)
        recent = age <= LOG_ARRIVES_WITHIN
        await record_job(project, run.ref, job_row, job, tries=tries, wait_for_log=recent)
    if row is not None and (row.branch or row.pull):
        await save_results(project, row.id)


def _require_spare_calls(project: Project, system: CISystem) -> None:
    quota = project.ctx.github.quota(project.repo.installation)
    if quota is not None and quota.remaining <= quota.limit / 2:
        wait = (quota.resets_at - datetime.now(UTC)).total_seconds()
        raise ThrottledError("The rest of GitHub's rate limit is for live work", seconds=wait)
    if isinstance(system, Metered):
        system.require_spare_calls()
