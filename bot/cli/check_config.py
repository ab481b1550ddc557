"""`warpwatch check-config`."""

from pathlib import Path
from typing import Annotated

import typer

from bot.cli.exit_codes import CANNOT_RUN
from bot.config import CONFIG_PATH, Config
from bot.config_file import MAX_BYTES, ConfigError, parse_config
from bot.models.text import counted
from bot.render.controls import one_line


def command(
    file: Annotated[Path, typer.Argument(help="The file to check.")] = Path(CONFIG_PATH),
) -> None:
    """Validate a repository's config file.

    Exits 0 if it is valid, 1 if it is not, and 2 if it cannot be read.
    """
    config = load(file, status_if_invalid=1)
    summary = f"mode {config.mode}, {counted(len(config.signatures), 'signature')}"
    if workflow := config.experiments.workflow:
        minutes = counted(config.experiments.minutes_per_day, "minute")
        summary += f", experiments in {workflow} for {minutes} a day"
    typer.echo(one_line(f"{file} is valid: {summary}."))


def read_config(file: Path) -> Config:
    with file.open("rb") as opened:
        return parse_config(opened.read(MAX_BYTES + 1))


def load(file: Path, *, status_if_invalid: int) -> Config:
    """Read a config file, or print what is wrong with it and exit."""
    try:
        return read_config(file)
    except OSError as error:
        typer.echo(one_line(f"{file}: {error.strerror}"), err=True)
        raise typer.Exit(CANNOT_RUN) from None
    except ConfigError as error:
        for problem in error.problems:
            typer.echo(one_line(f"{file}: {problem}"), err=True)
        raise typer.Exit(status_if_invalid) from None
