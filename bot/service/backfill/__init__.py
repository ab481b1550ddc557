"""Records past runs, newest first and a slice at a time, for the queue, `backfill` and `scan`."""

from datetime import datetime, timedelta

import structlog

from bot.history import backfill, backfill_hindsight, backfill_summary
from bot.history.restore import gaps
from bot.history.tables.backfills import BackfillRow
from bot.models.backfill import MAX_DAYS
from bot.models.errors import ThrottledError, UnavailableError
from bot.render.backfill import render
from bot.service.backfill.listing import list_next_span
from bot.service.backfill.recording import Batch
from bot.service.backfill.turns import spare_calls
from bot.service.comment.sync import SyncComment
from bot.service.context import Context, Project
from bot.service.verdicts.reassess import AssessBroken
from bot.service.work import QueueName, Work, declare

STEPS_PER_SLICE = 20  # Other repositories get their turn after this many batches or spans listed.
CLOCK_SKEW = timedelta(minutes=10)  # The CI's clock may be ahead of ours.
# A batch shrinks once each of its runs has fewer calls than this, so that none is left half read.
CALLS_PER_RUN = 30

log = structlog.get_logger()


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


async def correct_in_hindsight(project: Project, since: datetime) -> None:
    """Correct what the newer runs were recorded without. This makes no call."""
    async with project.db.write(lock=project.lock) as session:
        await backfill_hindsight.backdate_commits(session, project.repo.id)
        await backfill_hindsight.relink_stacked_pulls(session, project.repo, project.config)
        to_review = await backfill_hindsight.runs_to_review(session, project.repo.id, since)
    for run in to_review:
        async with project.db.write(lock=project.lock) as session:
            await backfill_hindsight.review_run(session, run, project.config)


async def _step(project: Project, *, tries: int) -> bool:
    """Record the newest listed runs, or else list more. Return False once nothing is left to do."""
    pace, repo = project.ctx.backfill_pace, project.repo.id
    size = int(max(1, min(pace.runs_at_once, spare_calls(project) / CALLS_PER_RUN)))
    async with project.db.read() as session:
        row = await session.get(BackfillRow, repo)
        if row is None or row.finished:
            return False
        floor = max(row.since, pace.back_to or row.since)
        is_last = row.listed_from <= floor == row.since
        since = None if is_last else max(row.listed_from, floor)
        listed = await backfill.next_runs(session, repo, since=since, limit=size)
    if listed:
        await Batch(project, listed, tries=tries).record()
    elif row.listed_from > floor:
        await list_next_span(project, row, tries=tries)
    elif is_last:
        await correct_in_hindsight(project, row.since)
        async with project.db.write(lock=project.lock) as session:
            await backfill.finish(session, repo)
    else:
        return False
    return True


async def _conclude(project: Project) -> list[Work]:
    async with project.db.read() as session:
        row = await session.get(BackfillRow, project.repo.id)
        if row is None or not row.finished:
            return []
        totals = await backfill_summary.of_backfill(session, project.repo.id)
    log.info("backfill ended", summary=render(project.repo.name, totals))
    return [RefreshComments(repo=project.repo.id)]
