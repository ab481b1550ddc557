"""`warpwatch doctor`."""

import textwrap
from collections import Counter

import typer

from bot.cli import startup
from bot.doctor import check_all
from bot.doctor.results import Health, Result
from bot.logs.secrets import safe
from bot.models.text import counted

LONGEST_FINDING = 2000  # a config file can have hundreds of faults
_INDENT = " " * 9
_COLOURS = {Health.OK: "green", Health.WARNING: "yellow", Health.FAILED: "red"}


def command() -> None:
    """Check the settings, the database, the App on GitHub and each optional service.

    It changes nothing. Exit status 1 means that a check failed; a warning does not count.
    """
    tally = startup.run(_report())
    failures, warnings = tally[Health.FAILED], tally[Health.WARNING]
    typer.echo(f"\n{counted(failures, 'failure')}, {counted(warnings, 'warning')}.")
    raise typer.Exit(1 if failures else 0)


async def _report() -> Counter[Health]:
    tally: Counter[Health] = Counter()
    async for result in check_all():
        tally[result.health] += 1
        _show(result)
    return tally


def _show(result: Result) -> None:
    text = safe(f"{result.subject}: {result.found}", LONGEST_FINDING)
    if result.mend:
        text += "\n" + safe(f"To mend: {result.mend}", LONGEST_FINDING)
    label = typer.style(result.health.ljust(len(_INDENT)), fg=_COLOURS[result.health])
    typer.echo(label + textwrap.indent(text, _INDENT).lstrip())
