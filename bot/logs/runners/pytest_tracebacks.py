"""Reads the traceback of one failure as pytest prints it, in any of its `--tb` styles."""

from collections.abc import Sequence
from dataclasses import replace
from textwrap import dedent

from bot.logs import failures
from bot.logs.chains import CHAINED, Raised, chain_in, innermost_reason
from bot.logs.frames import Frame
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.matches import ErrorMatch
from bot.logs.tracebacks import EXCEPTION_LINE, innermost, pytest_frame, python_frame

_UNEXPECTED_PASS = regex(r"\[XPASS\(strict\)\]|(?:Failed: )?Unexpected success:?")
_WORKER = regex(r"(?:\[gw\d++\] )?\w++ -- Python \d")
_EXAMPLE = regex(r"(?:\d{3,}+|\?{3}) ++>>> (.+)")


def failure_in(section: Sequence[Line]) -> ErrorMatch | None:
    parts: list[list[Line]] = [[]]
    for line in section:
        if line.text.startswith(CHAINED):
            parts.append([])
        parts[-1].append(line)
    read = [each for each in map(_read, parts) if each.message]
    if not read:  # pytest prints a group of exceptions as Python does.
        group = chain_in(line.whole for line in section if line.text.startswith(("|", "+")))
        if not group:
            return None
        return failures.as_reason(failures.exception(group[0].message, innermost(group[0].frames)))
    where = innermost([frame for each in read for frame in each.frames])
    outer = failures.exception(_from_the_exception(read[-1].message), where)
    return innermost_reason(outer, [each for one in read for each in _exceptions(one)])


def unexpected_pass(text: str) -> str | None:
    """Give the title of a test that failed by passing, if that is what its message says."""
    found = _UNEXPECTED_PASS.match(text)
    return f"Unexpected pass: {text[found.end() :].strip()}".rstrip(": ") if found else None


def title_without_traceback(section: Sequence[str]) -> str | None:
    """Name an unexpected pass, a failed doctest, or a `pytest.fail` with `pytrace=False`."""
    said = [text for text in section if text and not _WORKER.match(text)]
    if not said:
        return None
    if examples := [found[1] for found in map(_EXAMPLE.match, said) if found]:
        return f"Failed doctest: {examples[-1]}"  # pytest quotes the source up to the failure.
    return unexpected_pass(said[0]) or f"Test failure: {said[0]}"


def _read(part: Sequence[Line]) -> Raised:
    """Return the last message in the lines, with its indent, and the frames outside it."""
    frames: list[Frame] = []
    message: list[str] = []
    in_message = False
    for line in part:
        text = line.text
        if text == "E" or text.startswith("E "):
            message = message if in_message else []
            message.append(line.whole[1:])
            in_message = True
        elif not line.indented and EXCEPTION_LINE.match(text) and not (in_message and message):
            message = [line.whole]
        elif text:
            in_message = False
            if frame := pytest_frame(text) or python_frame(text):
                frames.append(frame)
    return Raised(message, frames, not (part and part[0].text.startswith(CHAINED[0])))


def _exceptions(printed: Raised) -> list[Raised]:
    """List the exceptions of one traceback. Its message can hold another process's traceback."""
    message, frames = printed.message, printed.frames
    if any("Traceback (most recent call last)" in text for text in message):
        inner = chain_in(dedent("\n".join(message)).split("\n"))
        if inner:
            return [replace(each, frames=[*frames, *each.frames]) for each in inner]
    return [replace(printed, message=_from_the_exception(message))]


def _from_the_exception(message: list[str]) -> list[str]:
    """Drop the source lines that a syntax error prints before its name."""
    message = [text.strip() for text in message]
    named = (n for n, text in enumerate(message) if EXCEPTION_LINE.match(text))
    return message[next(named, 0) :] if message[0].startswith("File ") else message
