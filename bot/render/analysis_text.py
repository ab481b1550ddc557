"""`analyze --format text`, for a terminal or a CI log."""

from collections.abc import Iterator

from bot.models.findings import Finding
from bot.models.text import plain
from bot.render import analysis
from bot.render.analysis import Entry
from bot.render.controls import printable
from bot.render.terminal import BLANK, WIDTH, Line, Style, paint, wrapped

LABEL_WIDTH = 7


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
