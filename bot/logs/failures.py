"""The clue for a test's own assertion or exception, the same from every runner."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bot.logs.fingerprints import masked
from bot.logs.frames import Frame
from bot.logs.matches import ErrorMatch
from bot.models.findings import Kind

_ASSERTION_TYPES = ("AssertionError", "AssertionFailedError", "ComparisonFailure", "Failed")
MIN_SPECIFIC_MESSAGE = 30
"""An exception with a shorter message, such as `KeyError: 0`, can come from any number of bugs."""
_CHILD_FAILED = re.compile(
    r"See (?:root cause|stack trace \(above\))|EngineDeadError|ProcessRaisedException"
    r"|Server (?:process )?(?:exited|terminated)|Process(?:es)? [\d ]++exited with error code"
)


def assertion(what: str, excerpt: Sequence[str], where: Frame, *, title: str = "") -> ErrorMatch:
    """`what` is the check as written, without the values that it met."""
    return _match(title or "Failed assertion", what, excerpt, where, is_assertion=True)


def exception(message: Sequence[str], where: Frame) -> ErrorMatch:
    """`message` begins with `Type: text`, as Python and Java print it."""
    first = message[0].strip()
    name, _, text = first.partition(":")
    name = name.rpartition(".")[2]
    if name in _ASSERTION_TYPES or first.startswith("assert "):
        return assertion(first if first.startswith("assert ") else text, message, where)
    what = f"{name}:{text}" if name.isidentifier() else first
    title = what.rstrip(":") if name.isidentifier() else f"Error: {first}"
    vague = len(text) < MIN_SPECIFIC_MESSAGE
    match = _match(title, what, message, where, is_assertion=False, vague=vague)
    return replace(match, child_failed=True) if _CHILD_FAILED.search(first) else match


def _match(
    title: str,
    what: str,
    excerpt: Sequence[str],
    where: Frame,
    *,
    is_assertion: bool,
    vague: bool = True,
) -> ErrorMatch:
    return ErrorMatch(
        kind=Kind.TEST_FAILURE,
        title=title,
        identity=(("message", masked(what)),),
        keyed_by_test=True,
        function=where.function,
        file=where.file,
        line=where.line,
        excerpt="\n".join(text[:400] for text in excerpt[:14]),
        assertion=is_assertion,
        vague=vague,
    )
