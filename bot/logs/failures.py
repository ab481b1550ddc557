"""Describes assertions, exceptions, crashes and timeouts in the same way for every parser."""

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


def assertion(what: str, excerpt: Sequence[str], where: Frame) -> ErrorMatch:
    """Describe a failed check. `what` is the check as written, without the values that it met."""
    return replace(_failure("Failed assertion", what, excerpt, where), assertion=True, vague=True)


def exception(message: Sequence[str], where: Frame) -> ErrorMatch:
    """Describe an exception whose message begins `Type: text`, as Python and Java print it."""
    first = message[0].strip()
    name, _, text = first.partition(":")
    name = name.rpartition(".")[2]
    if name in _ASSERTION_TYPES or first.startswith("assert "):
        return assertion(first if first.startswith("assert ") else text, message, where)
    what = f"{name}:{text}" if name.isidentifier() else first
    title = what.rstrip(":") if name.isidentifier() else f"Error: {first}"
    match = _failure(title, what, message, where)
    vague = len(text) < MIN_SPECIFIC_MESSAGE
    return replace(match, vague=vague, child_failed=bool(_CHILD_FAILED.search(first)))


def as_reason(match: ErrorMatch) -> ErrorMatch:
    """Mark a message as the reason under a wrapper or a bare verdict, for the fingerprint."""
    identity = tuple(
        ("reason" if name == "message" else name, part) for name, part in match.identity
    )
    return replace(match, identity=identity)


def crash(signal: str | None = None, excerpt: str | None = None) -> ErrorMatch:
    return ErrorMatch(
        kind=Kind.CRASH,
        title=f"Crash ({signal})" if signal else "Crash",
        identity=(("signal", signal),) if signal else (),
        keyed_by_test=True,
        excerpt=excerpt,
    )


def timeout(excerpt: str | None = None) -> ErrorMatch:
    return ErrorMatch(kind=Kind.TIMEOUT, title="Timeout", keyed_by_test=True, excerpt=excerpt)


def _failure(title: str, what: str, excerpt: Sequence[str], where: Frame) -> ErrorMatch:
    return ErrorMatch(
        kind=Kind.TEST_FAILURE,
        title=title,
        identity=(("message", masked(what)),),
        keyed_by_test=True,
        function=where.function,
        file=where.file,
        line=where.line,
        excerpt="\n".join(text[:400] for text in excerpt[:14]),
    )
