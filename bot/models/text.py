"""Sentences that keep our own words apart from untrusted text, so any medium can show them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Code:
    """Untrusted text, such as a job's or a branch's name."""

    code: str


@dataclass(frozen=True)
class Quoted(Code):
    """Text from a private log, with what the public is told instead."""

    private_to: str
    instead: Code | str


@dataclass(frozen=True)
class Link:
    label: str
    url: str


@dataclass(frozen=True)
class Number:
    """A pull request or an issue of this repository."""

    number: int


Piece = str | Quoted | Code | Link | Number
Text = tuple[Piece, ...]

WITHHELD = "(name withheld)"
"""What the public sees in place of a name from a private log."""


def plain(text: Text) -> str:
    """Return the words without links or formatting, for logs and JSON."""
    return "".join(map(_words, text))


def from_log(text: str, private_to: str | None, instead: Code | str = WITHHELD) -> Code:
    """Quote a log, or a name that only those who can read the log know."""
    return Quoted(text, private_to, instead) if private_to else Code(text)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def job_hours(hours: float) -> str:
    return f"{hours:,.1f} job-hours"


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def listed(pieces: Iterable[Piece], *, last: str = " and ") -> Text:
    """Join the pieces in the form `a, b and c`."""
    text = [part for piece in pieces for part in (", ", piece)][1:]
    if len(text) > 1:
        text[-2] = last
    return tuple(text)


def some_of(pieces: Sequence[Piece], *, most: int) -> Text:
    """List the first pieces and count the rest, in the form `a, b and 3 more`."""
    rest = len(pieces) - most
    return listed([*pieces[:most], f"{rest:,} more"] if rest > 0 else pieces)


def commit(sha: str | None) -> Piece:
    return Code(sha[:7]) if sha else "an unknown commit"


def _words(piece: Piece) -> str:
    match piece:
        case Code(code):
            return code
        case Link(label):
            return label
        case Number(number):
            return f"#{number}"
        case _:
            return piece
