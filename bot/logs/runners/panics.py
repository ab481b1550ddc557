"""Reads why a Rust test failed: its panic, the error that it returned, or a missing panic."""

import re
from dataclasses import replace
from itertools import takewhile

from bot.logs.frames import Frame, is_outside
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.matches import ErrorMatch
from bot.logs.runners import results

MAX_MESSAGE = 30
MAX_BACKTRACE = 200

PANIC = r"thread '([^']*)' (?:\(\d+\) )?panicked at (.+)"
_PLACE = regex(r"(?:^|', )(\S+\.rs):(\d{1,9}):\d+:?$")
_AFTER_MESSAGE = regex(
    r"note: (?:run with|Some details|panic did not)|stack backtrace:|---- |failures:$|FAILED$|ok$"
    r"|test \S+ .*\.\.\. |thread '|[-─]{3,}|std(?:out|err) ─|.{0,14} \[[ >\d.]{8,}s?\] |error: test"
)
_UNWRAPPED = regex(r"called `\w+::unwrap\(\)` on an `Err` value: ")
_DEPENDENCY = regex(r"/\.cargo/|\\\.cargo\\|^/rustc/|^library/")


def read(line: Line, rest: str) -> tuple[ErrorMatch, list[str], Line]:
    """Return a panic's description, its message and its last line. `rest` follows `panicked at`."""
    message, last = [], line
    place = _PLACE.search(rest)
    if rest.startswith("'"):  # Before Rust 1.73 the message came first, and then its place.
        message.append(rest[1 : place.start() if place else None])
    for each in [] if message and place else message_below(line):
        ending = None if place else _PLACE.search(each.text)
        text = each.text[: ending.start()] if ending else each.text
        if text:
            message.append(text)
            last = each
        if ending:
            place = ending
            break
    where = Frame(file=place[1], line=int(place[2])) if place else Frame()
    if _DEPENDENCY.search(where.file or ""):
        where = _own_frame(last) or where
    message = message or ["explicit panic"]
    return describe(message, where), message, last


def message_below(line: Line) -> list[Line]:
    below = line.following(MAX_MESSAGE)
    lines = takewhile(lambda each: not _AFTER_MESSAGE.match(each.text), below)
    return [each for each in lines if each.text]


def describe(message: list[str], where: Frame, label: str = "Panic") -> ErrorMatch:
    if message[0].startswith("assertion "):
        return results.assertion(message, where)
    reason = _UNWRAPPED.sub("", message[0])
    if "Caused by:" in message[:-1]:
        reason = f"{reason}: {_last_cause(message)}"
    match = results.exception([f"{label}: {reason}"], where)
    return replace(match, excerpt="\n".join(message))


def _last_cause(message: list[str]) -> str:
    """Return the innermost error of a chain, which `anyhow` numbers and others only indent."""
    causes = message[message.index("Caused by:") + 1 :]
    numbered = [found[1] for text in causes if (found := re.match(r"\d+: (.+)", text))]
    return numbered[-1] if numbered else " ".join(causes[:2])


def _own_frame(message_end: Line) -> Frame | None:
    """Find the project's own frame in the backtrace of a panic inside a dependency."""
    for each in message_end.following(MAX_BACKTRACE):
        if each.text.startswith(("note: ", "---- ", "thread '")):
            break
        found = re.match(r"at (\S+\.rs):(\d{1,9})", each.text)
        if found and not _DEPENDENCY.search(found[1]) and not is_outside(found[1]):
            return Frame(file=found[1], line=int(found[2]))
    return None
