"""Describes assertions, exceptions, crashes and timeouts in the same way for every parser."""

from collections.abc import Sequence
from dataclasses import replace

from bot.logs.fingerprints import masked, message_parts, with_sets_in_order
from bot.logs.frames import Frame
from bot.logs.lazy import regex
from bot.logs.matches import ErrorMatch
from bot.logs.secrets import cut
from bot.models.findings import Kind, Parts

_ASSERTION_TYPES = ("AssertionError", "AssertionFailedError", "ComparisonFailure", "Failed")
MIN_SPECIFIC_MESSAGE = 30
"""An exception with a shorter message, such as `KeyError: 0`, can come from any number of bugs."""
MAX_LINES = 14
"""An excerpt keeps this many lines of a failure's message."""
NOT_RUN = ("status", "not run")
"""This part of a fingerprint marks the failure of a test that CTest could not start."""
_CHILD_FAILED = regex(
    r"See (?:root cause|stack trace \(above\))|EngineDeadError|ProcessRaisedException"
    r"|CalledProcessError"
    r"|Process(?:es)? [\d ]++exited with error code"
    # A client sees only that its server is gone or does not answer.
    r"|(?i:(?:server|engine|worker|scheduler)\b.{0,30}\b(?:exited|terminated|died|crashed"
    r"|(?:failed to|did not|didn't) (?:start|become|respond|come up)|not (?:ready|healthy))"
    r"|(?:timed? ?out|failed) (?:while )?waiting for .{0,30}(?:server|engine|worker|health))"
    r"|^[\w.]*(?:Timeout(?:Error)?|Connect(?:ion)?(?:Refused|Reset|Aborted)?Error|RemoteDisconnected"
    r"|RemoteProtocolError|ServerDisconnectedError|ChunkedEncodingError|URLError|EOFError)(?::|$)"
)


def assertion(
    what: str, excerpt: Sequence[str], where: Frame, *, shown: str | None = None
) -> ErrorMatch:
    """Describe a failed check. `what` is the check as written, without the values that it met.

    The title gives `shown` in its place, if there is one. The fingerprint never holds that.
    """
    title = f"Failed assertion: {(what if shown is None else shown).strip()}".rstrip(": ")
    match = _failure(title, (("message", masked(what)),), excerpt, where)
    return replace(match, assertion=True, per_test=True)


def is_assertion(exception_line: str) -> bool:
    name = exception_line.partition(":")[0].rpartition(".")[2]
    return name in _ASSERTION_TYPES or exception_line.startswith("assert ")


def exception(message: Sequence[str], where: Frame) -> ErrorMatch:
    """Describe an exception whose message begins `Type: text`, as Python and Java print it."""
    first = message[0].strip()
    name, _, text = first.partition(":")
    name = name.rpartition(".")[2]
    if is_assertion(first):
        what = first if first.startswith("assert ") else text
        said = next((line.strip() for line in (what, *message[1:]) if line.strip()), "")
        title = f"Failed assertion: {said.removeprefix('assert ')}" if said else "Failed assertion"
        match = _failure(title, message_parts(what), message, where)
        return replace(match, assertion=True, per_test=True)
    what = f"{name}:{text}" if name.isidentifier() else first
    title = what.rstrip(":") if name.isidentifier() else f"Error: {first}"
    match = _failure(title, message_parts(what), message, where)
    per_test = len(text) < MIN_SPECIFIC_MESSAGE
    return replace(match, per_test=per_test, child_failed=bool(_CHILD_FAILED.search(first[:400])))


def as_reason(match: ErrorMatch) -> ErrorMatch:
    """Mark a message as the reason under a wrapper or a bare verdict, for the fingerprint."""
    identity = tuple(
        ("reason" if name == "message" else name, part) for name, part in match.identity
    )
    return replace(match, identity=identity)


def uncaught(match: ErrorMatch) -> ErrorMatch:
    """Describe an exception that ended a program outside any test."""
    title, outer = match.title.replace("Failed assertion", "AssertionError"), match.outer
    return replace(
        match,
        kind=Kind.CRASH,
        title=f"Uncaught {title}",
        advice=match.advice or "Nothing caught this exception. Its traceback shows what led to it.",
        outer=outer if outer is None or outer.kind is not Kind.TEST_FAILURE else uncaught(outer),
    )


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


def _failure(title: str, identity: Parts, excerpt: Sequence[str], where: Frame) -> ErrorMatch:
    return ErrorMatch(
        kind=Kind.TEST_FAILURE,
        title=with_sets_in_order(title),
        identity=identity,
        keyed_by_test=True,
        function=where.function,
        file=where.file,
        line=where.line,
        excerpt="\n".join(cut(text, 400) for text in excerpt[:MAX_LINES]),
    )
