"""`warpwatch backfill`."""

import asyncio
import logging
import time
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer
from rich import console, progress

from bot.cli import startup
from bot.history import backfill_summary, repos
from bot.history.tables.backfills import BackfillRow
from bot.models.backfill import BackfillSummary
from bot.models.errors import NotFoundError
from bot.models.repos import Repo
from bot.render.backfill import render
from bot.service.backfill import MAX_DAYS, BackfillSlice, BeginBackfill
from bot.service.context import Context
from bot.service.dispatch import Done, Failed, Later, perform
from bot.service.wiring import open_context
from bot.service.work import Work
from bot.settings import Settings

REDRAW_SECONDS = 0.5
LINE_SECONDS = 10  # between lines of progress where there is no terminal
NOTABLE_WAIT_SECONDS = 10
INTERRUPTED = 130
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
        learnt = startup.run(_backfill(settings, name, days))
    except KeyboardInterrupt:
        startup.fail(f"Stopped. {TO_RESUME}", status=INTERRUPTED)
    if isinstance(learnt, str):
        startup.fail(learnt)
    typer.echo(render(name, learnt))
    if learnt.problems:
        raise typer.Exit(1)


async def _backfill(settings: Settings, name: str, days: int | None) -> BackfillSummary | str:
    """What it has learnt, or why it could not."""
    async with open_context(settings) as ctx:
        try:
            repo = await ctx.github.find_repo(name)
        except NotFoundError:
            return f"{name}: no such owner/repo, or the App is not installed on it."
        async with ctx.db.write() as session:
            await repos.save_repo(session, repo)
        if days is None and not (await ctx.project(repo.id, refresh=True)).config.backfill_days:
            return f"{name} has backfill_days: 0. Say how far back to go with --days."
        with _display() as display:
            showing = asyncio.create_task(_show_progress(ctx, repo, display))
            try:
                failure = await _work(ctx, BeginBackfill(repo=repo.id, days=days), display.console)
            finally:
                showing.cancel()
                await asyncio.wait([showing])
        if failure:
            return f"{failure}\n{TO_RESUME}"
        async with ctx.db.read() as session:
            return await backfill_summary.of_backfill(session, repo.id)


async def _work(ctx: Context, first: Work, out: console.Console) -> str | None:
    """Stands in for the queue. What would write to GitHub is left for a server."""
    work: Work | None = first
    while work is not None:
        match await perform(ctx, work):
            case Done(following):
                work = next((each for each in following if isinstance(each, BackfillSlice)), None)
            case Later(again, seconds):
                if seconds >= NOTABLE_WAIT_SECONDS:
                    until = datetime.now(UTC) + timedelta(seconds=seconds)
                    why = "a server is not answering" if again.tries else "the rate limit is low"
                    out.print(f"Waiting until {until:%H:%M:%S} UTC: {why}.")
                await asyncio.sleep(seconds)
                work = again
            case Failed(reason):
                return reason
    return None


def _display() -> progress.Progress:
    out = console.Console(stderr=True, markup=False, highlight=False)
    return progress.Progress(
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.TimeRemainingColumn(),
        console=out,
        transient=True,
        disable=not out.is_terminal,
    )


async def _show_progress(ctx: Context, repo: Repo, display: progress.Progress) -> None:
    task = display.add_task("Listing runs", total=None)
    last_line, next_line_at = "", 0.0
    while True:
        async with ctx.db.read() as session:
            row = await session.get(BackfillRow, repo.id)
        line, total = "Listing runs", None
        if row is not None and not row.finished:
            line = f"Listing runs: {row.listed:,} up to {row.listed_until.date()}"
            if row.listed_until >= row.until:
                line, total = f"Read {row.done:,} of {row.listed:,} runs", row.listed
            display.update(task, description=line, completed=row.done, total=total)
        if display.disable and line != last_line and time.monotonic() >= next_line_at:
            display.console.print(line)
            last_line, next_line_at = line, time.monotonic() + LINE_SECONDS
        await asyncio.sleep(REDRAW_SECONDS)
