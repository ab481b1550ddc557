"""What `reproduce`, `bisect` and `verify` share: their options, their bench and their output."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, NoReturn

import typer

from bot.cli.exit_codes import CANNOT_RUN
from bot.cli.output import Format
from bot.cli.progress import Progress
from bot.lab.bench import Bench
from bot.lab.budget import Budget
from bot.lab.builds import COMMIT_VARIABLE
from bot.lab.errors import LabError
from bot.lab.judging import Target
from bot.render import lab
from bot.render.terminal import for_a_terminal

DEFAULT_MINUTES = 30.0
NOT_SHOWN = 1


def _positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("give a number above 0")
    return value


def _fingerprint(value: str | None) -> str | None:
    if value is not None and not re.fullmatch(r"v\d+-[0-9a-f]{12}", value):
        raise typer.BadParameter("a fingerprint looks like v1-3fa9c2d41b7e")
    return value


CommandArgument = Annotated[
    list[str],
    typer.Argument(
        metavar="-- COMMAND...",
        help="How the project runs its tests: a GoogleTest or Catch2 program, ctest, pytest, "
        "or any script.",
    ),
]
TestOption = Annotated[
    str | None, typer.Option("--test", metavar="NAME", help="Follow this test's failure.")
]
FingerprintOption = Annotated[
    str | None,
    typer.Option(
        "--fingerprint",
        metavar="FP",
        callback=_fingerprint,
        help="Follow this failure. With neither this nor --test, it is the first one seen.",
    ),
]
MinutesOption = Annotated[
    float,
    typer.Option(
        "--minutes",
        metavar="N",
        callback=_positive,
        help="Stop after this long, and report what is known. It may be a fraction.",
    ),
]
TimeoutOption = Annotated[
    float | None,
    typer.Option(
        "--timeout",
        metavar="SECONDS",
        callback=_positive,
        help="Kill a run of the tests as hung after this long. By default, one is hung when it "
        "prints nothing for a quarter of --minutes, or takes 20 times as long as when it passed.",
    ),
]
BuildOption = Annotated[
    str | None,
    typer.Option(
        "--build",
        metavar="CMD",
        help=f"A shell command to run after each checkout. ${COMMIT_VARIABLE} is the commit's id.",
    ),
]


def say(line: str) -> None:
    typer.echo(for_a_terminal(line), err=True)


@contextmanager
def open_bench(
    *, test: str | None, fingerprint: str | None, minutes: float, timeout: float | None = None
) -> Iterator[Bench]:
    """Show progress, have a signal end the budget, and exit with 2 on a `LabError`."""
    budget = Budget(minutes * 60)
    target = Target(test=test or None, fingerprint=fingerprint)
    try:
        with budget.ended_by_signals(), Progress() as progress, progress.task("") as task:
            yield Bench(
                budget,
                target,
                timeout=timeout,
                progress=lambda line: task.update(for_a_terminal(line)),
            )
    except LabError as error:
        for line in f"warpwatch: {error}".splitlines():
            say(line)
        raise typer.Exit(CANNOT_RUN) from error


def finish(report: lab.Report, output: Format, *, shown: bool) -> NoReturn:
    """Print the result. Exit with 0 if the experiment has shown what it set out to."""
    render = {Format.TEXT: lab.as_text, Format.MARKDOWN: lab.as_markdown, Format.JSON: lab.as_json}
    typer.echo(render[output](report))
    raise typer.Exit(0 if shown else NOT_SHOWN)
