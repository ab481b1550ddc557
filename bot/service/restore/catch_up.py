"""Looks into the gap before a start. After a restore, it learns the runs and replays the events."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import structlog

from bot.history import backfill, repos, runs
from bot.history.maintenance.recovery import NO_REPO
from bot.history.restore import gaps
from bot.history.tables import RepoRow
from bot.history.tables.maintenance import GapRow
from bot.models.errors import RefusedError, UnavailableError
from bot.models.repos import Repo
from bot.models.runs import LONGEST_RUN
from bot.service.backfill import CLOCK_SKEW, BackfillSlice
from bot.service.context import Context
from bot.service.repos import repo_lock
from bot.service.restore.deliveries import Forgotten, find_forgotten
from bot.service.restore.pulls import RecheckPulls
from bot.service.retries import retry_briefly
from bot.service.work import Work, declare

MAX_IDLE = timedelta(days=90)  # GitHub keeps logs for this long, so no earlier run is looked for.
REPLAYED_AT_ONCE = 20
# These count `Replay`'s steps of a second. The first few let replayed events be handled, and a
# backfill that waits for the rate limit is not waited for.
MIN_PAUSES, MAX_PAUSES = 3, 900

log = structlog.get_logger()


@declare("examine-gap")
class ExamineGap(Work):
    """Ask GitHub whether events were accepted that the database lacks, and if so, catch up."""

    async def handle(self, ctx: Context) -> list[Work]:
        async with ctx.db.read() as session:
            gap = await session.get(GapRow, NO_REPO)
        if gap is None:
            return []
        try:
            forgotten = await find_forgotten(ctx, gap.since, gap.until)
        except (RefusedError, UnavailableError) as error:
            retry_briefly(error, self.tries)
            forgotten = Forgotten()
        behind = await _installed(ctx) if forgotten.may_be_a_loss else []
        for repo in behind:
            await _begin(ctx, repo, gap, proven=bool(forgotten.events))
        async with ctx.db.write() as session:
            await gaps.close(session, NO_REPO, lost=forgotten.may_be_a_loss)
        if forgotten.events:
            log.warning("database restored", since=gap.since.isoformat())
        replay = Replay(
            start=gap.until,
            events=tuple(str(each.id) for each in reversed(forgotten.events.values())),
            comments=tuple(str(each.id) for each in reversed(forgotten.comments.values())),
        )
        slices = [BackfillSlice(repo=repo.id) for repo in behind]
        return [*slices, replay] if behind or replay.comments else []


@declare("replay", key="replay:{start}", debounce=1.0)
class Replay(Work):
    """Have forgotten webhooks sent again. Commands come last, as they name failures in the runs."""

    start: datetime
    events: tuple[str, ...]
    comments: tuple[str, ...]
    pauses: int = 0

    async def handle(self, ctx: Context) -> list[Work]:
        following = self.with_fresh_tries()
        if self.events:
            return [replace(following, events=await self._send_some(ctx, self.events))]
        async with ctx.db.read() as session:
            behind, is_busy = await gaps.open_repos(session), await gaps.is_backfilling(session)
        if behind and self.pauses < (MAX_PAUSES if is_busy else MIN_PAUSES):
            return [replace(following, pauses=self.pauses + 1)]
        if self.comments:
            return [replace(following, comments=await self._send_some(ctx, self.comments))]
        return [RecheckPulls(repo=repo) for repo in behind]

    async def _send_some(self, ctx: Context, attempts: tuple[str, ...]) -> tuple[str, ...]:
        """Ask for the first few deliveries, and return the rest."""
        for attempt in attempts[:REPLAYED_AT_ONCE]:
            with suppress(RefusedError):  # The delivery has become too old to send again.
                await ctx.app.deliveries.redeliver(int(attempt))
        return attempts[REPLAYED_AT_ONCE:]


async def _installed(ctx: Context) -> list[Repo]:
    """List the App's repositories, since it may have been given more after the backup."""
    found: list[Repo] = []
    async with ctx.db.read() as session:
        known = await gaps.served_repos(session)
    with suppress(RefusedError):
        for installation in await ctx.app.installations():
            with suppress(RefusedError):  # It is suspended.
                found += await ctx.app.repositories(installation.id)
    return list({repo.id: repo for repo in (*known, *found)}.values())


async def _begin(ctx: Context, repo: Repo, gap: GapRow, *, proven: bool) -> None:
    """Record that a repository may have lost history, and begin the backfill that recovers it."""
    now = datetime.now(UTC)
    async with ctx.db.write(lock=repo_lock(repo.id)) as session:
        if await session.get(RepoRow, repo.id) is None:
            await repos.save_repo(session, repo)
        # The latest run is by the CI's own clock, and a quiet repository loses nothing by it.
        latest = await runs.latest_activity(session, repo.id) or gap.since
        since = min(gap.since, max(latest, now - MAX_IDLE))
        await gaps.note_loss(session, repo.id, since, now, proven=proven)
        until = ctx.github.clock.theirs(now) + CLOCK_SKEW
        await backfill.begin(session, repo.id, since=since - LONGEST_RUN, until=until)
