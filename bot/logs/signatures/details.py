"""Finds, in the lines around a signature's own, what tells this failure from others of its kind."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from typing import Any

import re2

from bot.logs.fingerprints import masked
from bot.logs.frames import Frame, is_outside
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.secrets import redact
from bot.logs.symbols import demangled, folded
from bot.models.findings import Parts
from bot.models.paths import base_name

MAX_SHOWN = 12
"""This many lines and the signature's own fit in an excerpt."""
DETAILS = ("target", "program", "package", "reason")
"""These groups join the title and the fingerprint, in this order."""

_PYTEST_MARK = regex(r"^E(?: ++|$)")
_VERSION = regex(r"\b[0-9a-f]{8,}+\b|(?<![A-Za-z\d])\d[\d.]*+")
_SUFFIX = regex(r"(?<=_)\d++\b")
"""Compilers number the names that they generate, as in `__hiprtc_16`."""
_EDGES = (
    "##[", "Process completed with exit code", "Error: Process completed with exit code",
    "Cleaning up project directory", "ERROR: Job failed: ", "ERROR: script returned exit code",
    "FAILED ", "_____", "[ RUN ", "[  FAILED  ]",
)  # fmt: skip
"""A passage stops at these lines, which begin or end a step or a test."""


@dataclass(frozen=True)
class Details:
    """What a pattern's named groups captured, and the lines that it matched."""

    groups: dict[str, str]
    lines: range


class Passage:
    """A line and its neighbours as one text, without prefixes, indents or blank lines."""

    def __init__(self, line: Line, *, above: int, below: int) -> None:
        before = _texts(line.preceding(above))[::-1]
        self._own = len(before)
        self._lines = [*before, _plain(line.text), *_texts(line.following(below))]
        self._text = "\n".join(self._lines)

    def details(self, patterns: Sequence[str]) -> Details | None:
        """Return the nearest match of the first pattern that has one."""
        return next((found for pattern in patterns for found in self._matches(pattern)), None)

    def adds_below(self, details: Details | None) -> bool:
        """Whether the details captured something, on the signature's own line or under it."""
        return bool(details and details.groups and details.lines[-1] >= self._own)

    def place(self, pattern: str) -> dict[str, str]:
        """Return the nearest place that the pattern finds, preferring the project's own files."""
        places = [found.groups for found in self._matches(pattern)]
        own = (place for place in places if not is_outside(place["file"]))
        return next(own, places[0] if places else {})

    def excerpt(self, details: Details | None) -> str:
        shown = sorted({self._own, *(details.lines[:MAX_SHOWN] if details else ())})
        return "\n".join(self._lines[n] for n in shown)

    def _matches(self, pattern: str) -> list[Details]:
        matches: list[Details] = []
        for found in _compiled(pattern).finditer(self._text):
            first = self._text.count("\n", 0, found.start())
            lines = range(first, first + found.group().rstrip("\n").count("\n") + 1)
            matches.append(Details({k: v for k, v in found.groupdict().items() if v}, lines))
        own = self._own
        return sorted(matches, key=lambda each: max(each.lines[0] - own, own - each.lines[-1]))


def with_place(groups: dict[str, str], place: dict[str, str]) -> dict[str, str]:
    """Add a file and line. If nothing else tells this failure from others, the file does."""
    lone = {"in": base_name(place["file"])} if place and not detail_parts(groups) else {}
    return groups | place | lone


def detail_parts(groups: dict[str, str]) -> Parts:
    parts = [(name, _masked(name, groups[name])) for name in DETAILS if name in groups]
    return (*parts, ("target", groups["in"])) if "in" in groups else tuple(parts)


def _masked(name: str, text: str) -> str:
    """Mask a detail. A target keeps its folders, which are most of an address or a Bazel label."""
    if name == "target":
        return _VERSION.sub("#", redact(text))
    return _SUFFIX.sub("#", masked(folded(demangled(text))))


def frame_of(groups: dict[str, str]) -> Frame:
    number = int(groups["line"][:9]) if "line" in groups else None
    return Frame(groups.get("function", ""), groups.get("file"), number)


def _texts(lines: Iterable[Line]) -> list[str]:
    texts = takewhile(lambda text: not text.startswith(_EDGES), (each.text for each in lines))
    return list(filter(None, map(_plain, texts)))


def _plain(text: str) -> str:
    """Redact a line now, since a group could capture a secret without its label."""
    return redact(_PYTEST_MARK.sub("", text))


@cache
def _compiled(pattern: str) -> Any:
    """Compile a pattern that, unlike a `Pattern`, can span lines."""
    return re2.compile(f"(?m){pattern}")
