"""`warpwatch reproduce`."""

from bot.cli import lab
from bot.cli.output import Format, FormatOption
from bot.lab.commands import Command
from bot.lab.reproduce import reproduce
from bot.models.lab import Reproducibility
from bot.render.reproduce import report


def command(
    words: lab.CommandArgument,
    test: lab.TestOption = None,
    fingerprint: lab.FingerprintOption = None,
    minutes: lab.MinutesOption = lab.DEFAULT_MINUTES,
    timeout: lab.TimeoutOption = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Find the shortest command that shows a failure, and how often it does.

    It runs the test alone, or else after the fewest earlier tests that it needs, and then under
    compute-sanitizer if that is on PATH. Exits 0 if the failure was reproduced, 1 if it was not,
    and 2 if the command could not be run.
    """
    opened = lab.open_bench(test=test, fingerprint=fingerprint, minutes=minutes, timeout=timeout)
    with opened as bench:
        result = reproduce(bench, Command.parse(words))
    lab.finish(report(result), output, shown=result.outcome is not Reproducibility.NOT_REPRODUCED)
