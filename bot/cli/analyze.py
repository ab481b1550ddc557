"""`warpwatch analyze`. Imports that only some sources need are deferred, for a quick start."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from bot.cli.analyze_sources import is_url, read_sources
from bot.cli.exit_codes import CANNOT_RUN
from bot.cli.output import Format, FormatOption, has_colour, terminal_width
from bot.models.text import counted
from bot.render.analysis import Entry
from bot.render.analysis_json import render_json
from bot.render.controls import for_a_job_log

CAUSE_FOUND = 1
MAX_SKIPPED_NAMES = 5


def command(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...",
            help="A log, an XML report, a folder, or a zip or tar file (any of them compressed); "
            "- for standard input; or the URL of a GitHub Actions run or job.",
        ),
    ],
    output: FormatOption = Format.TEXT,
    config_file: Annotated[
        Path | None,
        typer.Option("--config", metavar="FILE", help="A warpwatch.yml, for its signatures."),
    ] = None,
    status: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="The exit status of the command whose output this is. With 0, only what counts "
            "in a green job is a cause. With any other, there is always a cause.",
        ),
    ] = None,
) -> None:
    """Say what broke in logs, test reports or a GitHub Actions run.

    A URL needs GITHUB_TOKEN, and on GitHub Enterprise GITHUB_API_URL. Exits 0 if no cause is
    found, 1 if one is, and 2 if any source could not be read.
    """
    if status is not None and any(map(is_url, sources)):
        raise typer.BadParameter("GitHub gives the status of a URL's jobs", param_hint="--status")
    config = None
    if config_file:
        from bot.cli.check_config import load

        config = load(config_file, status_if_invalid=CANNOT_RUN)
    entries, skipped = read_sources(sources, config, status)
    _print(entries, skipped, output)
    if any(entry.error for entry in entries):
        raise typer.Exit(CANNOT_RUN)
    if any(entry.reading.causes for entry in entries):
        raise typer.Exit(CAUSE_FOUND)


def _print(entries: list[Entry], skipped: list[str], output: Format) -> None:
    if output is Format.JSON:
        typer.echo(render_json(entries, skipped=skipped))
    elif output is Format.MARKDOWN:
        from bot.render.analysis_markdown import render_markdown

        typer.echo(render_markdown(entries))
    else:
        from bot.render.analysis_text import render_text
        from bot.render.terminal import WIDTH

        colour, width = has_colour(), terminal_width(otherwise=WIDTH)
        typer.echo(render_text(entries, colour=colour, width=width))
    if skipped and output is not Format.JSON:
        more = ", ..." if len(skipped) > MAX_SKIPPED_NAMES else ""
        names = ", ".join(skipped[:MAX_SKIPPED_NAMES]) + more
        note = f"skipped {counted(len(skipped), 'file')} with no log or report: {names}"
        typer.echo(for_a_job_log(f"warpwatch: {note}"), err=True)
    if not (sys.stdout.isatty() and output is Format.TEXT):
        for entry in entries:
            if entry.error:
                typer.echo(for_a_job_log(f"warpwatch: {entry.source}: {entry.error}"), err=True)
