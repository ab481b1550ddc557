"""`warpwatch analyze`. Imports that only some sources need are deferred, for a quick start."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.progress import Progress
from bot.models.findings import Reading
from bot.reading.errors import ReadError
from bot.reading.files import Content, contents
from bot.reading.perform import perform
from bot.reading.wire import Request
from bot.render.analysis import Entry
from bot.render.analysis_json import render_json
from bot.render.controls import one_line

if TYPE_CHECKING:
    from bot.config import Config

CAUSE_FOUND = 1
UNREADABLE = 2

_Perform = Callable[[Request, Iterator[bytes]], Reading]


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"


def command(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...",
            help="A log (plain or .gz), a run's .zip, JUnit or compute-sanitizer XML, "
            "- for standard input, or the URL of a GitHub Actions run or job.",
        ),
    ],
    output: Annotated[
        Format, typer.Option("--format", case_sensitive=False, help="How to print the findings.")
    ] = Format.TEXT,
    config_file: Annotated[
        Path | None,
        typer.Option("--config", metavar="FILE", help="A warpwatch.yml, for its signatures."),
    ] = None,
) -> None:
    """Say what broke in logs, test reports or a GitHub Actions run.

    A URL needs GITHUB_TOKEN, and on GitHub Enterprise GITHUB_API_URL. Exits 0 if no cause is
    found, 1 if one is, and 2 if any source could not be read.
    """
    config = None
    if config_file:
        from bot.cli.check_config import load

        config = load(config_file, status_if_invalid=UNREADABLE)
    entries = _read_all(sources, config)
    _print(entries, output)
    if any(entry.error for entry in entries):
        raise typer.Exit(UNREADABLE)
    if any(entry.reading.causes for entry in entries):
        raise typer.Exit(CAUSE_FOUND)


def _read_all(sources: list[str], config: "Config | None") -> list[Entry]:
    request = Request(signatures=config.signatures if config else ())
    entries: list[Entry] = []
    with ExitStack() as stack:
        progress = stack.enter_context(Progress())
        read: _Perform = perform
        if request.signatures:  # Custom signatures need a deadline, and so a child process.
            from bot.reading.blocking import blocking_reader

            read = stack.enter_context(blocking_reader())
        for source in sources:
            if source.lower().startswith(("https://", "http://")):
                from bot.cli.analyze_url import read_url

                entries += read_url(source, config, progress)
            else:
                entries += _read_file(source, request, read, progress)
    return entries


def _read_file(source: str, request: Request, read: _Perform, progress: Progress) -> list[Entry]:
    entries = []
    try:
        for content in contents(source):
            entries.append(_read_content(content, request, read, progress))
    except ReadError as error:
        entries.append(Entry(source, error=str(error)))
    return entries


def _read_content(content: Content, request: Request, read: _Perform, progress: Progress) -> Entry:
    try:
        with progress.task(content.name) as task:
            reading = read(
                replace(request, is_report=content.is_report), map(task.count, content.chunks)
            )
    except ReadError as error:
        return Entry(content.name, error=str(error))
    if not content.damage:
        return Entry(content.name, reading)
    if not reading.causes:  # The cause may be in the part that was lost.
        return Entry(content.name, reading, error=content.damage[0])
    note = f"Only the start could be read: {content.damage[0]}."
    return Entry(content.name, replace(reading, partial=True, notes=(*reading.notes, note)))


def _print(entries: list[Entry], output: Format) -> None:
    on_terminal = sys.stdout.isatty()
    if output is Format.JSON:
        typer.echo(render_json(entries))
    elif output is Format.MARKDOWN:
        from bot.render.analysis_markdown import render_markdown

        typer.echo(render_markdown(entries))
    else:
        from bot.render.analysis_text import WIDTH, render_text

        colour = on_terminal and not os.environ.get("NO_COLOR")
        width = shutil.get_terminal_size().columns if on_terminal else WIDTH
        typer.echo(render_text(entries, colour=colour, width=width))
    if not (on_terminal and output is Format.TEXT):
        for entry in entries:
            if entry.error:
                typer.echo(one_line(f"warpwatch: {entry.source}: {entry.error}"), err=True)
