"""Learning from past runs, a slice at a time, for the queue and for `warpwatch backfill`."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Protocol, runtime_checkable

import structlog

from bot.ci.protocol import CISystem
from bot.history import backfill_summary, backfills, runs
from bot.history.tables.backfills import BackfillRow, BackfillRunRow
from bot.logs.secrets import redact
from bot.models.errors import RefusedError, ThrottledError, UnavailableError
from bot.models.runs import Outcome, Run, RunRef
from bot.render.backfill import render
from bot.service.context import Context, Project, UseCases
from bot.service.ingest.jobs import read_job
from bot.service.ingest.results import process_results
from bot.service.ingest.runs import record_run
from bot.service.work import SHORT_RETRIES, ProcessResults, QueueName, ReadJob, SyncComment, Work

STEPS_PER_SLICE = 20  # runs read or days listed, before other repositories get their turn
LISTED_AT_ONCE = timedelta(days=1)
MAX_DAYS = 400  # GitHub keeps no log for longer
CLOCK_SKEW = timedelta(minutes=10)  # the CI's clock may be ahead of ours
LOG_ARRIVES_WITHIN = timedelta(minutes=5)
# By this try `read_job` has stopped waiting for a missing log, though not yet for a sick server.
_PAST_WAITING = SHORT_RETRIES - 1

log = structlog.get_logger()


@dataclass(frozen=True, kw_only=True)
class BeginBackfill(Work):
    kind = "begin-backfill"
    repo: int
    days: int | None = None
    """None for the repository's `backfill_days`."""

    @property
    def key(self) -> str:
        return f"repo:{self.repo}"


@dataclass(frozen=True, kw_only=True)
class BackfillSlice(Work):
    kind = "backfill-slice"
    queue = QueueName.READS
    repo: int

    @property
    def key(self) -> str:
        """One for all repositories, so that backfills never hold more than one reader."""
        return "backfill"


@dataclass(frozen=True, kw_only=True)
class RefreshComments(Work):
    """Live work: comments that were written without the new history are judged again."""

    kind = "refresh-comments"
    repo: int

    @property
    def key(self) -> str:
        return f"repo:{self.repo}"


@runtime_checkable
class Metered(Protocol):
    """A CI system with a rate limit of its own."""

    def require_spare_calls(self) -> None:
        """Raise `ThrottledError` once half of the limit is used."""


async def begin_backfill(ctx: Context, work: BeginBackfill) -> list[Work]:
    project = await ctx.project(work.repo, refresh=True)
    days = min(work.days or project.config.backfill_days, MAX_DAYS)
    if not days:
        return []
    now = datetime.now(UTC)
    async with ctx.db.write(lock=project.lock) as session:
        await backfills.begin(
            session, work.repo, since=now - timedelta(days=days), until=now + CLOCK_SKEW
        )
    return [BackfillSlice(repo=work.repo)]


async def backfill_slice(ctx: Context, work: BackfillSlice) -> list[Work]:
    project = await ctx.project(work.repo)
    for step in range(STEPS_PER_SLICE):
        try:
            if not await _step(project, tries=0 if step else work.tries):
                return await _conclude(project)
        except (ThrottledError, UnavailableError):
            if not step:
                raise
            break  # the next slice begins with it, so that its tries are counted from none
    return [BackfillSlice(repo=work.repo)]


async def refresh_comments(ctx: Context, work: RefreshComments) -> list[Work]:
    async with ctx.db.write() as session:
        await backfills.mark_comments_fresh(session, work.repo)
        numbers = await backfills.commented_pulls(session, work.repo)
    return [SyncComment(repo=work.repo, pull=number) for number in numbers]


async def pending_refreshes(ctx: Context) -> list[Work]:
    """What backfills by the command, which has no queue, have left for a server."""
    async with ctx.db.read() as session:
        return [RefreshComments(repo=repo) for repo in await backfills.with_stale_comments(session)]


async def _step(project: Project, *, tries: int) -> bool:
    """List a day, or else learn from a run. False once there is nothing left to do."""
    async with project.db.read() as session:
        row = await session.get(BackfillRow, project.repo.id)
        past = await backfills.next_run(session, project.repo.id)
    if row is None or row.finished:
        return False
    if row.listed_until < row.until:
        span = row.listed_until, min(row.listed_until + LISTED_AT_ONCE, row.until)
        await _list_runs(project, span, tries=tries)
    elif past is not None:
        await _learn(project, past, tries=tries)
    else:
        async with project.db.write(lock=project.lock) as session:
            await backfills.finish(session, project.repo.id)
    return True


async def _conclude(project: Project) -> list[Work]:
    async with project.db.read() as session:
        if await session.get(BackfillRow, project.repo.id) is None:
            return []
        learnt = await backfill_summary.of_backfill(session, project.repo.id)
    log.info("backfill ended", summary=render(project.repo.name, learnt))
    return [RefreshComments(repo=project.repo.id)]


async def _list_runs(project: Project, span: tuple[datetime, datetime], *, tries: int) -> None:
    refs: list[RunRef] = []
    problems = []
    for system in project.ctx.systems.values():
        _require_spare_calls(project, system)
        try:
            refs += await system.past_runs(project.repo, since=span[0], until=span[1])
        except (RefusedError, UnavailableError) as error:
            if _may_pass(error, tries):
                raise
            problems.append(redact(str(error)))
    async with project.db.write(lock=project.lock) as session:
        await backfills.save_listing(session, project.repo.id, refs, span=span, problems=problems)


async def _learn(project: Project, past: BackfillRunRow, *, tries: int) -> None:
    system, unread = project.ctx.systems.get(past.system), False
    try:
        if system is not None:
            _require_spare_calls(project, system)
            run = await system.fetch(project.repo, RunRef(system=past.system, locator=past.locator))
            if run is not None and not await _is_live(project, run):
                await _record(project, system, run, tries=tries)
    except (RefusedError, UnavailableError) as error:
        if _may_pass(error, tries):
            raise
        log.warning("past run not read", run=past.locator, reason=redact(str(error)))
        unread = True
    async with project.db.write(lock=project.lock) as session:
        await backfills.mark_done(session, past, unread=unread)


async def _is_live(project: Project, run: Run) -> bool:
    """Then its own events see to it, and to all that follows from it."""
    async with project.db.read() as session:
        row = await runs.find_run(session, project.repo.id, run.ref.system, run.id)
    return run.outcome is Outcome.PENDING or (row is not None and not row.backfilled)


async def _record(project: Project, system: CISystem, run: Run, *, tries: int) -> None:
    """Its follow-ups are done here, one at a time, and not queued ahead of live work."""
    settling: set[Work] = set()
    for work in await record_run(project, run, backfilled=True):
        if isinstance(work, ReadJob):
            _require_spare_calls(project, system)
            ended = work.job.ended_at or run.started_at
            is_old = datetime.now(UTC) - ended > LOG_ARRIVES_WITHIN
            patience = max(tries, _PAST_WAITING) if is_old else tries
            settling.update(await read_job(project.ctx, replace(work, tries=patience)))
        else:
            settling.add(work)
    for work in settling:
        if isinstance(work, ProcessResults):
            await process_results(project.ctx, work)


def _require_spare_calls(project: Project, system: CISystem) -> None:
    quota = project.ctx.github.quota(project.repo.installation)
    if quota is not None and quota.remaining <= quota.limit / 2:
        wait = (quota.resets_at - datetime.now(UTC)).total_seconds()
        raise ThrottledError("The rest of GitHub's rate limit is for live work", seconds=wait)
    if isinstance(system, Metered):
        system.require_spare_calls()


def _may_pass(error: Exception, tries: int) -> bool:
    """One run that cannot be had must not stop the rest."""
    return isinstance(error, UnavailableError) and tries < SHORT_RETRIES


USE_CASES: UseCases = {
    BeginBackfill: begin_backfill,
    BackfillSlice: backfill_slice,
    RefreshComments: refresh_comments,
}
