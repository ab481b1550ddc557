"""The command line. Each command is the function `command` in the module of its name."""

import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from bot.cli.exit_codes import CANNOT_RUN
from bot.cli.output import use_utf8

COMMANDS = {
    "analyze": "Say what broke in logs, test reports or a GitHub Actions run.",
    "scan": "Say what is broken, flaky or hidden in a repository's CI, with only a token.",
    "explain": "Print what the comment on a pull request would say.",
    "sync": "Make one pass of the whole bot with a token, and no server.",
    "reproduce": "Find the shortest command that shows a failure, and its rate.",
    "bisect": "Find the commit that brought a failure, even a flaky one.",
    "verify": "Show whether a change fixed a failure.",
    "run": "Run a job's tests, and retry the failures that are quarantined.",
    "check-config": "Validate a repository's warpwatch.yml.",
    "serve": "Run the GitHub App.",
    "demo": "Play stories through the real service, against local stand-ins.",
    "setup": "Register the GitHub App, and write its settings.",
    "doctor": "Check an installation, and say how to mend it.",
    "backfill": "Learn from a repository's past runs, writing nothing to GitHub.",
    "retry": "Try again the work that failed for good.",
    "migrate": "Bring the database up to this release.",
}
OBJECTS_PER_COLLECTION = 20_000
"""Python's default of 700 spends a twentieth of the start-up on collecting no garbage."""
_NOT_INSTALLED = (
    "warpwatch {command}: this needs the package {package}, which is not installed. The light"
    " install has only what a job needs: `pip install .` in a clone of Warpwatch gives everything."
)


def main(args: Sequence[str] | None = None) -> None:
    """Run the command line, and exit with its status."""
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    args = sys.argv[1:] if args is None else args
    use_utf8()
    chosen = next((arg for arg in args if not arg.startswith("-")), None)
    try:
        _build_app(chosen)(args, prog_name="warpwatch")
    except ModuleNotFoundError as error:
        package = (error.name or "bot").partition(".")[0]
        if package == "bot":
            raise
        typer.echo(_NOT_INSTALLED.format(command=chosen, package=package), err=True)
        sys.exit(CANNOT_RUN)


def _build_app(chosen: str | None) -> typer.Typer:
    """Build the app, importing only the chosen command, as the server takes seconds to load."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,  # They can show local variables, and so secrets.
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_options)
    for name, summary in COMMANDS.items():
        module = f"{__name__}.{name.replace('-', '_')}"
        command = import_module(module).command if name == chosen else _only_listed
        app.command(name, short_help=summary)(command)
    return app


def _only_listed() -> None:
    """Stand in for a command that was not imported, in the help and in spelling suggestions."""


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"warpwatch {version('warpwatch')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    """What broke in GPU CI, whose fault it is, and whether a rerun is worth it."""
