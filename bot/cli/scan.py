"""`warpwatch scan`."""

import asyncio
import signal
from contextlib import suppress
from functools import partial
from typing import Annotated

import typer

from bot.cli import startup, with_token
from bot.cli.backfill import show_coverage
from bot.cli.exit_codes import CANNOT_RUN
from bot.cli.output import Format, FormatOption, has_colour
from bot.cli.progress import Progress
from bot.history import repos
from bot.models.backfill import MAX_DAYS
from bot.models.errors import ServiceError, ThrottledError
from bot.models.scan import ScanReport
from bot.queue.scan import INTERRUPTED, Scan, rate_limited
from bot.render.controls import one_line
from bot.render.scan import gaps, render_markdown, render_text
from bot.render.scan_json import render_json
from bot.service.context import Context
from bot.service.privacy.posts import withheld_now
from bot.settings import TokenSettings
from bot.triage.privacy.views import for_the_public


def command(
    name: Annotated[str, typer.Argument(metavar="OWNER/REPO")],
    days: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=MAX_DAYS,
            metavar="N",
            help="How many days back. [default: the repository's backfill_days, or 14]",
        ),
    ] = None,
    serve: Annotated[
        bool, typer.Option("--serve", help="Then serve the dashboard on HOST and PORT.")
    ] = False,
    output: FormatOption = Format.TEXT,
) -> None:
    """Say what is broken, flaky or hidden in a repository's CI, writing nothing to GitHub.

    It needs only GITHUB_TOKEN. It reads the newest runs first, so after Ctrl-C or at the rate
    limit it still reports, and the next scan goes on from there. Exits 2 if it could do nothing.
    """
    settings = with_token.load_settings(name)
    try:
        problem = with_token.run(_scan(settings, name, days, output, serve=serve))
    except KeyboardInterrupt:
        problem = INTERRUPTED
    if problem:
        startup.fail(one_line(f"{name} was not scanned. {problem}"), status=CANNOT_RUN)


class _Signals:
    """Ctrl-C ends the step that is under way, and SIGTERM ends the command."""

    def __init__(self) -> None:
        self.stop, self.is_terminated = asyncio.Event(), False

    def listen(self) -> None:
        startup.on_signals(self._receive, signal.SIGINT, signal.SIGTERM)

    def _receive(self, number: int) -> None:
        self.is_terminated |= number == signal.SIGTERM or self.stop.is_set()
        self.stop.set()


async def _scan(
    settings: TokenSettings, name: str, days: int | None, output: Format, *, serve: bool
) -> str | None:
    """Print the report and serve it, or return why there is none."""
    signals = _Signals()
    async with with_token.open_history(settings, name, writes=False) as ctx:
        report = await _report(ctx, name, days, signals)
        if isinstance(report, str):
            return report
        if settings.github_workflow_ref:  # A job's log is as public as its repository.
            report = for_the_public(report, await _withheld(ctx, report))
        _print(report, output)
        if serve and not signals.is_terminated:
            signals.stop.clear()
            signals.listen()
            await _serve(settings, ctx, report, signals.stop)
    return None


async def _report(ctx: Context, name: str, days: int | None, signals: _Signals) -> ScanReport | str:
    try:
        repo = await with_token.find_repo(ctx, name)
    except ThrottledError as error:  # An earlier scan may have used the limit up.
        async with ctx.db.read() as session:
            row = await repos.repo_named(session, name)
        reason = rate_limited(error.seconds)
        return await Scan(ctx, repos.as_repo(row), days).report(reason) if row else reason
    signals.listen()
    typer.echo(
        "Reading the newest runs first. Press Ctrl-C for a report of those so far.", err=True
    )
    with Progress() as progress, progress.task("Listing runs") as task:
        return await Scan(ctx, repo, days).run(signals.stop, partial(show_coverage, task))


async def _withheld(ctx: Context, report: ScanReport) -> frozenset[str]:
    with suppress(ServiceError):
        return await withheld_now(ctx, report.repo)
    return ctx.unpublished


def _print(report: ScanReport, output: Format) -> None:
    if output is Format.TEXT:
        typer.echo(render_text(report, colour=has_colour()))
        return
    typer.echo(render_json(report) if output is Format.JSON else render_markdown(report))
    for warning in gaps(report):
        typer.echo(one_line(warning), err=True)


async def _serve(
    settings: TokenSettings, ctx: Context, report: ScanReport, stop: asyncio.Event
) -> None:
    from bot.web.scan import serving_scan  # The web server is slow to import.

    try:
        async with serving_scan(settings, ctx, report) as announcement:
            typer.echo(f"\n{announcement}\nPress Ctrl-C to stop.", err=True)
            await stop.wait()
    except OSError as error:
        place = f"{settings.host} port {settings.port}"
        raise ServiceError(f"Set another HOST or PORT: {place}: {error.strerror}") from None
