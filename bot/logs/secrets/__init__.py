"""Takes credentials out of text before it is stored or shown."""

from collections.abc import Iterable
from functools import lru_cache

from bot.logs.lazy import regex
from bot.logs.secrets import commands, labelled, shapes
from bot.logs.secrets.values import REDACTED, Needs, Span, could_be_secret
from bot.models.text import shortened

__all__ = ["REDACTED", "cut", "generated_in", "redact", "safe", "taken_from"]

REACH = 400
"""A secret that a cut could divide, or part from its label, lies within this many characters."""

_UNPRINTABLE = regex("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def redact(text: str) -> str:
    spans = _find(text)
    return _without(spans, text, 0, len(text)) if spans else text


def safe(text: str, limit: int) -> str:
    """Redact text and then cut it to `limit`, so that a cut never leaves half a secret."""
    return shortened(redact(_UNPRINTABLE.sub("", text)), limit)


def cut(text: str, stop: int, *, start: int = 0) -> str:
    """Return `text[start:stop]` without the secrets near a cut, which `redact` could then miss."""
    spans: list[Span] = []
    for edge in (start, stop):
        if 0 < edge < len(text):
            offset = max(edge - REACH, 0)
            near = _find_near_cut(text[offset : edge + REACH])
            spans += ((offset + first, offset + last) for first, last in near)
    return _without(spans, text, start, stop) if spans else text[start:stop]


def taken_from(text: str, piece: str) -> str:
    """Return a piece of the text without the secrets whose labels are in the rest of it."""
    start = text.rfind(piece)
    return piece if start < 0 else cut(text, start + len(piece), start=start)


def generated_in(text: str) -> list[str]:
    """List the labelled secrets that look generated, so that they cannot also be plain text."""
    values = (text[start:end] for start, end in labelled.find(text))
    return [value for value in values if could_be_secret(value, Needs.RANDOM)]


def _find(text: str) -> list[Span]:
    return [*shapes.find(text), *labelled.find(text), *commands.find(text)]


_find_near_cut = lru_cache(_find)
"""Most long lines are stack frames, which repeat."""


def _without(spans: Iterable[Span], text: str, start: int, stop: int) -> str:
    """Return `text[start:stop]` with one mark for each run of spans that overlap."""
    pieces: list[str] = []
    done = start
    for first, last in sorted(spans):
        if last > done and first < stop:
            if first > done or not pieces:
                pieces += (text[done:first], REDACTED)
            done = last
    return "".join([*pieces, text[done:stop]])
