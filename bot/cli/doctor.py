"""`warpwatch doctor`."""

import textwrap
from collections import Counter

import typer

from bot.cli import startup
from bot.doctor import check_all
from bot.doctor.results import CheckResult, Severity
from bot.logs.secrets import safe
from bot.models.text import counted

MAX_RESULT_CHARS = 2000  # A config file can have hundreds of errors.
_INDENT = " " * 9
_COLOURS = {Severity.OK: "green", Severity.WARNING: "yellow", Severity.FAILED: "red"}


def command() -> None:
    """Check the settings, the database, the App on GitHub and each optional service.

    It changes nothing. Exit status 1 means that a check failed; a warning does not count.
    """
    counts = startup.run(_report())
    failures, warnings = counts[Severity.FAILED], counts[Severity.WARNING]
    typer.echo(f"\n{counted(failures, 'failure')}, {counted(warnings, 'warning')}.")
    raise typer.Exit(1 if failures else 0)


async def _report() -> Counter[Severity]:
    counts: Counter[Severity] = Counter()
    async for result in check_all():
        counts[result.severity] += 1
        _show(result)
    return counts


def _show(result: CheckResult) -> None:
    text = safe(f"{result.subject}: {result.found}", MAX_RESULT_CHARS)
    if result.fix:
        text += "\n" + safe(f"To mend: {result.fix}", MAX_RESULT_CHARS)
    label = typer.style(result.severity.ljust(len(_INDENT)), fg=_COLOURS[result.severity])
    typer.echo(label + textwrap.indent(text, _INDENT).lstrip())
