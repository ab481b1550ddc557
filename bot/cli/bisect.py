"""`warpwatch bisect`."""

from pathlib import Path
from typing import Annotated

import typer

from bot.cli import lab
from bot.cli.output import Format, FormatOption
from bot.lab.bisect import bisect
from bot.lab.commands import Command
from bot.models.bisection import Bisected
from bot.render.bisect import report


def command(
    words: lab.CommandArgument,
    good: Annotated[str, typer.Option(metavar="REF", help="A commit without the failure.")],
    bad: Annotated[str, typer.Option(metavar="REF", help="A commit with the failure.")] = "HEAD",
    build: lab.BuildOption = None,
    commits: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Between --good and --bad, try only these commits, one a line."
        ),
    ] = None,
    test: lab.TestOption = None,
    fingerprint: lab.FingerprintOption = None,
    minutes: lab.MinutesOption = lab.DEFAULT_MINUTES,
    timeout: lab.TimeoutOption = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Find the commit that brought a failure, even a flaky one, in few builds.

    It checks commits out in this folder, and puts it back as it was. Exits 0 if it found the
    culprit, 1 if it did not, and 2 if it could not start, as with unsaved changes.
    """
    opened = lab.open_bench(test=test, fingerprint=fingerprint, minutes=minutes, timeout=timeout)
    with opened as bench:
        tests = Command.parse(words)
        result = bisect(bench, tests, good=good, bad=bad, build=build, commits=commits, say=lab.say)
    lab.finish(report(result), output, shown=result.outcome is Bisected.FOUND)
