"""`warpwatch verify`."""

from typing import Annotated

import typer

from bot.cli import lab
from bot.cli.output import Format, FormatOption
from bot.lab.commands import Command
from bot.lab.verify import verify
from bot.models.bisection import Verified
from bot.render.verify import report


def command(
    words: lab.CommandArgument,
    before: Annotated[str, typer.Option(metavar="REF", help="A commit without the fix.")],
    after: Annotated[str, typer.Option(metavar="REF", help="A commit with the fix.")] = "HEAD",
    build: lab.BuildOption = None,
    test: lab.TestOption = None,
    fingerprint: lab.FingerprintOption = None,
    minutes: lab.MinutesOption = lab.DEFAULT_MINUTES,
    timeout: lab.TimeoutOption = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Show whether a change fixed a failure, even a flaky one.

    It checks both commits out in this folder, and puts it back as it was. Exits 0 if the failure
    is fixed, 1 if it is not or that is unproven, and 2 if it could not start.
    """
    opened = lab.open_bench(test=test, fingerprint=fingerprint, minutes=minutes, timeout=timeout)
    with opened as bench:
        tests = Command.parse(words)
        result = verify(bench, tests, before=before, after=after, build=build, say=lab.say)
    lab.finish(report(result), output, shown=result.outcome is Verified.FIXED)
