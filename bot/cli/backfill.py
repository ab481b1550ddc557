"""`warpwatch backfill`."""

import asyncio
import logging
import sys
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from bot.cli import startup
from bot.cli.exit_codes import INTERRUPTED
from bot.cli.progress import Progress, Task
from bot.history import backfill, backfill_summary
from bot.history.tables.backfills import BackfillRow
from bot.models.backfill import MAX_DAYS, BackfillSummary, Coverage
from bot.models.errors import NotFoundError
from bot.models.repos import Repo
from bot.queue.inline import InlineRunner
from bot.render.backfill import render
from bot.service.backfill import BackfillSlice, BeginBackfill
from bot.service.context import Context
from bot.service.repos import save_named
from bot.service.wiring import open_context
from bot.service.work import Work
from bot.settings import Settings

REDRAW_SECONDS = 0.5
NOTABLE_WAIT_SECONDS = 10
BACKFILL_WORK = (BeginBackfill, BackfillSlice)
TO_RESUME = "Run the command again to go on from here."


def command(
    name: Annotated[str, typer.Argument(metavar="OWNER/REPO", help="The App must be installed.")],
    days: Annotated[
        int | None,
        typer.Option(
            min=1, max=MAX_DAYS, help="How far back. [default: the repository's backfill_days]"
        ),
    ] = None,
) -> None:
    """Learn from a repository's past runs, writing nothing to GitHub.

    It can run beside a server, leaves half of the rate limit to live work, and resumes.
    """
    settings = startup.load_settings(Settings)
    startup.configure_logs(logging.ERROR)
    try:
        result = startup.run(_backfill(settings, name, days))
    except KeyboardInterrupt:
        startup.fail(f"Stopped. {TO_RESUME}", status=INTERRUPTED)
    if isinstance(result, str):
        startup.fail(result)
    typer.echo(render(name, result))
    if result.problems:
        raise typer.Exit(1)


async def _backfill(settings: Settings, name: str, days: int | None) -> BackfillSummary | str:
    """Run the backfill, and return its summary or the reason that it failed."""
    async with open_context(settings, is_live=False) as ctx:
        try:
            repo = await save_named(ctx.db, ctx.github, name)
        except NotFoundError:
            return f"{name}: no such owner/repo, or the App is not installed on it."
        if days is None and not (await ctx.project(repo.id, refresh=True)).config.backfill_days:
            return f"{name} has backfill_days: 0. Say how far back to go with --days."
        # The work that would write to GitHub is left for a server.
        runner = InlineRunner(ctx, accepts=lambda work: isinstance(work, BACKFILL_WORK), wait=_wait)
        runner.put(BeginBackfill(repo=repo.id, days=days))
        with Progress() as progress, progress.task("Listing runs") as task:
            showing = asyncio.create_task(_show_progress(ctx, repo, task))
            try:
                await runner.drain()
            finally:
                showing.cancel()
                await asyncio.wait([showing])
        if runner.failures:
            _, reason = runner.failures[0]
            return f"{reason}\n{TO_RESUME}"
        async with ctx.db.read() as session:
            return await backfill_summary.of_backfill(session, repo.id)


async def _wait(work: Work, seconds: float) -> None:
    if seconds >= NOTABLE_WAIT_SECONDS:
        until = datetime.now(UTC) + timedelta(seconds=seconds)
        why = "a server is not answering" if work.tries else "the rate limit is low"
        print(f"Waiting until {until:%H:%M:%S} UTC: {why}.", file=sys.stderr)
    await asyncio.sleep(seconds)


async def _show_progress(ctx: Context, repo: Repo, task: Task) -> None:
    while True:
        async with ctx.db.read() as session:
            row = await session.get(BackfillRow, repo.id)
            is_begun = row is not None and not row.finished
            show_coverage(task, await backfill.coverage(session, repo.id) if is_begun else None)
        await asyncio.sleep(REDRAW_SECONDS)


def show_coverage(task: Task, coverage: Coverage | None, waiting: str | None = None) -> None:
    """Show how far back a backfill or a scan has read."""
    line, done, total = "Listing runs", 0, None
    if coverage and coverage.listed:
        done, total = coverage.done, coverage.listed if coverage.is_listed else None
        runs = f"{done:,} of {coverage.listed:,}{'' if coverage.is_listed else '+'} runs"
        line = f"Read {runs}, back to {coverage.read_from:%Y-%m-%d %H:%M}"
    task.update(f"{line}; waiting for {waiting}" if waiting else line, done=done, total=total)
