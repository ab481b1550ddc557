"""What `bisect` and `verify` share, beyond the options of every experiment."""

from typing import Annotated

import typer

from bot.lab.builds import COMMIT_VARIABLE
from bot.render.analysis_text import for_a_terminal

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
