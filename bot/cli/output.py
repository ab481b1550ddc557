"""How a command prints its result: the format, and a terminal's colour and width."""

import os
import shutil
import sys
from enum import StrEnum
from io import TextIOWrapper
from typing import Annotated

import typer


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"


FormatOption = Annotated[
    Format, typer.Option("--format", case_sensitive=False, help="How to print the result.")
]


def use_utf8() -> None:
    """Let standard output take any character of a log, whatever the locale."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")


def has_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def terminal_width(*, otherwise: int) -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else otherwise
