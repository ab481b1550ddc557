"""Runs a backfill for a person who is waiting, and stops where a server would wait for long."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

from bot.config import Config
from bot.history import backfill, clock
from bot.history import scan as history
from bot.history.config import state_of
from bot.history.tables import RepoRow
from bot.models.backfill import MAX_DAYS, BackfillPace, Coverage
from bot.models.errors import ThrottledError, UnavailableError
from bot.models.repos import Repo
from bot.models.scan import ScanReport
from bot.queue.inline import InlineRunner
from bot.service.backfill import BackfillSlice, correct_in_hindsight
from bot.service.config.files import config_in_force
from bot.service.context import Context, Project
from bot.service.retries import BACKOFF, PATIENCE_SECONDS, patiently
from bot.service.verdicts.reassess import AssessBranch, AssessBroken
from bot.service.work import Work

DEFAULT_DAYS = 14
# GitHub allows 900 calls a minute to one endpoint, and these are spread over two or more.
CALLS_AT_ONCE = 8
RUNS_AT_ONCE = 48  # Each batch waits for its slowest log, so it has many more runs than calls.
GRACE_SECONDS = 3  # After Ctrl-C, the logs that are on their way get this long.
REDRAW_SECONDS = 1

INTERRUPTED = "It was interrupted."


class _GaveUpError(Exception):
    """The scan will not wait any longer."""


class Scan:
    def __init__(self, ctx: Context, repo: Repo, days: int | None) -> None:
        """Scan `days` back, or else the repository's `backfill_days`, or else `DEFAULT_DAYS`."""
        self._pace = BackfillPace(
            calls_at_once=CALLS_AT_ONCE,
            runs_at_once=RUNS_AT_ONCE,
            share_kept=0,
            updates_live_runs=True,
        )
        self._ctx, self._repo = replace(ctx, backfill_pace=self._pace), repo
        self._days, self._now = days, ctx.github.clock.now()
        self._progress: tuple[int, int] | None = None
        """How many runs had been listed and read when the last wait began."""
        self._waited = 0.0
        """The seconds that have been waited since there was any progress."""
        self._throttles = 0
        """How often a rate limit had put the work off by the last wait."""
        self._waiting: str | None = None
        """What is being waited for, if anything."""
        self._has_read_all = False

    async def run(
        self, stop: asyncio.Event, show: Callable[[Coverage | None, str | None], None]
    ) -> ScanReport | str:
        """Learn until done or told to `stop`. Return the report, or why there can be none.

        `show` is given the progress, and the reason for any wait.
        """
        learning, stopping = asyncio.create_task(self._learn()), asyncio.create_task(stop.wait())
        try:
            while not (learning.done() or stop.is_set()):
                show(await self._coverage(), self._waiting)
                await asyncio.wait(
                    [learning, stopping],
                    timeout=REDRAW_SECONDS,
                    return_when=asyncio.FIRST_COMPLETED,
                )
            self._pace.is_stopping = True
            await asyncio.wait([learning], timeout=0 if self._waiting else GRACE_SECONDS)
        finally:
            stopping.cancel()
            learning.cancel()
            await asyncio.wait([learning])
        stopped = INTERRUPTED if learning.cancelled() else learning.result()
        return await self.report(None if self._has_read_all else stopped)

    async def report(self, stopped: str | None) -> ScanReport | str:
        """Report what the history holds, with no call. `stopped` is why that may not be all."""
        ctx, repo = self._ctx, self._repo
        async with ctx.db.read() as session:
            config = config_in_force(state_of(await session.get_one(RepoRow, repo.id)), repo)
        days, since = self._span(config)
        if stopped:
            await correct_in_hindsight(Project(ctx=ctx, repo=repo, config=config), since)
        async with ctx.db.read() as session:
            found = await history.report(
                session, repo.id, config, days=days, since=since, stopped=stopped
            )
        if found and (found.summary.runs or found.is_complete):
            return found
        problems = found.coverage.problems if found else ()
        return stopped or " ".join(problems) or "The jobs of its runs could not be fetched."

    async def _learn(self) -> str | None:
        """Return why the scan was cut short, or None if it was not."""
        try:
            await self._begin()
            runner = InlineRunner(self._ctx, accepts=_only_reads, wait=self._wait)
            runner.put(BackfillSlice(repo=self._repo.id))
            await runner.drain()
        except ThrottledError as error:
            return rate_limited(error.seconds)
        except UnavailableError as error:
            return f"{error}."
        except _GaveUpError as error:
            return str(error)
        if runner.failures:
            _, reason = runner.failures[0]
            return f"{reason}."
        self._has_read_all = True
        # The report can do without verdicts, so a call that fails for them is not waited for.
        runner = InlineRunner(self._ctx, accepts=_only_reads, max_wait=BACKOFF[0])
        runner.put(AssessBroken(repo=self._repo.id))
        await runner.drain()
        return None

    async def _begin(self) -> None:
        project = await patiently(partial(self._ctx.project, self._repo.id, refresh=True))
        _, since = self._span(project.config)
        async with project.db.write(lock=project.lock) as session:
            # No live work may come for a run that seems to be in the future, so take it now.
            until = self._now + clock.MAX_SKEW
            await backfill.begin(session, self._repo.id, since=since, until=until)
        self._pace.back_to = since

    async def _wait(self, work: Work, seconds: float) -> None:
        """Wait out a rate limit or an outage, unless that has gone on too long with no progress."""
        is_limited = work.waits > self._throttles or not work.tries
        self._throttles = work.waits
        if self._pace.is_stopping:
            raise _GaveUpError(INTERRUPTED)
        coverage = await self._coverage()
        progress = (coverage.listed, coverage.read) if coverage else None
        self._waited = seconds + (self._waited if progress == self._progress else 0)
        self._progress = progress
        if self._waited > PATIENCE_SECONDS:
            raise _GaveUpError(rate_limited(seconds) if is_limited else "A server keeps failing.")
        self._waiting = "a rate limit" if is_limited else "a server that is failing"
        await asyncio.sleep(seconds)
        self._waiting = None

    async def _coverage(self) -> Coverage | None:
        if self._pace.back_to is None:
            return None
        async with self._ctx.db.read() as session:
            return await backfill.coverage(session, self._repo.id, since=self._pace.back_to)

    def _span(self, config: Config) -> tuple[int, datetime]:
        days = min(self._days or config.backfill_days or DEFAULT_DAYS, MAX_DAYS)
        return days, self._now - timedelta(days=days)


def _only_reads(work: Work) -> bool:
    return isinstance(work, BackfillSlice | AssessBroken | AssessBranch)


def rate_limited(seconds: float) -> str:
    until = datetime.now(UTC) + timedelta(seconds=seconds, minutes=1)
    return f"The rate limit is used up until {until:%H:%M} UTC."
