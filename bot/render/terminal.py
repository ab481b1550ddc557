"""Wraps, escapes and colours lines for a terminal or a CI log."""

import re
import textwrap
from enum import StrEnum

from bot.render.controls import one_line
from bot.render.triggers import BREAK

WIDTH = 100
"""Only prose is wrapped. Excerpts and commands keep their lines, so that they can be copied."""

# A GitHub Actions runner obeys these workflow commands when a step prints them.
_WORKFLOW_COMMAND = re.compile(r"^\s*:(?=:)|##(?=\[)")


class Style(StrEnum):
    """ANSI codes."""

    PLAIN = ""
    BOLD = "1"
    DIM = "2"
    RED = "1;31"
    GREEN = "32"
    YELLOW = "33"
    CYAN = "36"


Line = tuple[str, Style]
BLANK: Line = ("", Style.PLAIN)


def wrapped(prose: str, width: int, *, first: str) -> list[Line]:
    lines = textwrap.wrap(
        one_line(prose),
        width,
        initial_indent=first,
        subsequent_indent=" " * len(first),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [(line, Style.PLAIN) for line in lines]


def for_a_terminal(line: str) -> str:
    """Escape a line, so that neither a terminal nor an Actions runner obeys any of it."""
    return _WORKFLOW_COMMAND.sub(rf"\g<0>{BREAK}", one_line(line)).rstrip()


def paint(text: str, style: Style, colour: bool) -> str:
    """Escape and colour a line. All output passes through here, so every escape code is ours."""
    text = for_a_terminal(text)
    return f"\x1b[{style}m{text}\x1b[0m" if colour and style else text
