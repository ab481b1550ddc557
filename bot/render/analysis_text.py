"""`analyze --format text`, for a terminal or a CI log."""

import re
import textwrap
from collections.abc import Iterator
from enum import StrEnum

from bot.models.findings import Finding
from bot.models.text import plain
from bot.render import analysis
from bot.render.analysis import Entry
from bot.render.controls import one_line, printable
from bot.render.triggers import BREAK

WIDTH = 100
"""Only prose is wrapped. Excerpts and commands keep their lines, so that they can be copied."""
LABEL_WIDTH = 7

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


def render_text(entries: list[Entry], *, colour: bool = False, width: int = WIDTH) -> str:
    shown: dict[str, str] = {}
    lines: list[Line] = []
    for entry in entries:
        body = list(_body(entry, shown, min(width, WIDTH)))
        tone = Style.YELLOW if entry.error else Style.BOLD if entry.reading.causes else Style.GREEN
        lines += [BLANK] if body and lines and lines[-1] != BLANK else []
        lines += [(f"{entry.source}: {analysis.headline(entry)}", tone)]
        where = plain(analysis.where_it_ran(entry.reading))
        lines += [(f"   {where}", Style.DIM), *body] if where else body
        lines += [BLANK] if body else []
    if len(entries) > 1:
        lines += [BLANK] if lines[-1] != BLANK else []
        lines.append((analysis.total(entries), Style.BOLD))
    return "\n".join(paint(text, style, colour) for text, style in lines).rstrip("\n")


def _body(entry: Entry, shown: dict[str, str], width: int) -> Iterator[Line]:
    """Render one entry. `shown` maps each fingerprint to the source that gave it in full."""
    for number, cause in enumerate(entry.reading.causes[: analysis.MAX_FULL_CAUSES], start=1):
        yield from (BLANK, (f"{number}. {cause.title}", Style.RED))
        if cause.fingerprint in shown:
            yield f"   The same as in {shown[cause.fingerprint]}.", Style.PLAIN
        else:
            shown[cause.fingerprint] = entry.source
            yield from _cause(cause, width)
    for heading, items in analysis.lists(entry.reading):
        yield from (BLANK, (heading, Style.BOLD))
        for item in items:
            yield from wrapped(plain(item), width, first=" - ")
    if notes := analysis.notes(entry.reading):
        yield BLANK
        for note in notes:
            yield from wrapped(note, width, first="Note: ")


def _cause(cause: Finding, width: int) -> Iterator[Line]:
    facts = analysis.facts(cause)
    column = max(LABEL_WIDTH, *(len(label) for label, _ in facts))
    for label, fact in facts:
        yield f"   {label:{column}} {plain(fact)}", Style.PLAIN
    if cause.excerpt:
        yield BLANK
        for line in printable(cause.excerpt).splitlines():
            yield f"   | {line}", Style.DIM
    if cause.advice:
        yield from (BLANK, *wrapped(cause.advice, width, first="   "))
    if cause.reproduce:
        yield from (BLANK, ("   To reproduce:", Style.PLAIN))
        for line in printable(cause.reproduce).splitlines():
            yield f"     {line}", Style.CYAN
        if cause.reproduce_note:
            yield from wrapped(cause.reproduce_note, width, first="   ")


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
