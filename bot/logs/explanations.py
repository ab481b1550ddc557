"""Decides whether an error in the log is the reason why a test failed."""

import re
from collections.abc import Sequence

from bot.logs.failures import NOT_RUN
from bot.logs.lazy import regex
from bot.logs.matches import PRECEDENCE, ErrorMatch, Strength
from bot.logs.records import LoggedError, TestExecution
from bot.models.findings import Kind, TestOutcome

_MENTIONS_GPU = regex(r"cuda|\bhip|cublas|cudnn|nccl|gpu|Accelerator", re.IGNORECASE)
_STILL_SET_UP = regex(
    r"(?i)(?:init|start)\w*\b.{0,40}\btwice|already (?:been )?(?:initiali[sz]ed|started|running)"
    r"|address already in use"
)
FOLLOW_STICKY_ERROR = frozenset({Kind.GPU_FATAL, Kind.GPU_ERROR, Kind.COLLECTIVE, Kind.API_ERROR})
# These kinds explain a test's failure even if the test only printed them.
_EXPLAIN_IF_PRINTED = FOLLOW_STICKY_ERROR | {Kind.DEVICE_ASSERT, Kind.GPU_OOM, Kind.CRASH}
# These kinds can be thrown as exceptions, which abort the process if nothing catches them.
_THROWN = frozenset({Kind.GPU_ERROR, Kind.GPU_OOM, Kind.GPU_UNAVAILABLE})


def explains(seen: LoggedError, test: TestExecution) -> bool:
    """Whether the error failed the test. A printed network error never explains a failed check."""
    match, failure = seen.match, test.failure
    if match.kind is Kind.UNKNOWN:
        return False
    if failure is None or failure.kind is not Kind.TEST_FAILURE:
        if match.kind.is_machine and match.strength is Strength.ERROR:
            return seen.raised or test.outcome is TestOutcome.FAILED
        died = test.outcome is not TestOutcome.FAILED
        return not (died and PRECEDENCE[match.kind] > PRECEDENCE[Kind.TIMEOUT])
    if failure.child_failed and ends_a_server(seen):
        return True
    if match.kind is Kind.TEST_FAILURE:
        return False
    if match.strength is Strength.SECONDARY and not seen.raised:
        return False
    if match.kind is Kind.INFRASTRUCTURE and failure.assertion:
        return False
    fatal = match.strength is Strength.FATAL and not (match.kind.is_machine and failure.assertion)
    return seen.raised or fatal or match.kind in _EXPLAIN_IF_PRINTED


def ends_a_server(seen: LoggedError) -> bool:
    """Whether the error can be why a worker or a server stopped answering."""
    match = seen.match
    if match.child_failed or match.kind.is_machine or match.strength >= Strength.SECONDARY:
        return False
    return seen.raised or match.kind in (*_EXPLAIN_IF_PRINTED, Kind.TIMEOUT)


def explains_missing_message(step_error: LoggedError, test: TestExecution) -> bool:
    """Whether an error outside any test explains a test whose own message is missing or cut."""
    match, failure = step_error.match, test.failure
    if step_error.first > test.line or (match.kind.is_machine and not step_error.raised):
        return False
    if failure is None or (failure.excerpt or "").endswith("..."):
        relevant = step_error.raised or match.kind in _EXPLAIN_IF_PRINTED
        return relevant and match.strength is not Strength.SECONDARY
    if NOT_RUN in failure.identity:
        return match.kind is Kind.BUILD
    if failure.kind is Kind.CRASH:
        aborted = ("signal", "SIGABRT") in failure.identity
        thrown = aborted and step_error.raised and match.kind in _THROWN
        return thrown or (match.kind.is_defect and match.strength is not Strength.SECONDARY)
    return False


def is_victim(
    test: TestExecution, best: LoggedError | None, first_failures: Sequence[TestExecution]
) -> bool:
    """Whether the test failed only because of the sticky error that `first_failures` hit."""
    if any(each.name == test.name for each in first_failures):
        return False
    if best is not None:
        match = best.match
        return match.kind in FOLLOW_STICKY_ERROR or match.kind is Kind.CRASH or _lost_context(match)
    message = test.failure.excerpt or "" if test.failure else ""
    return not message or message.endswith("...") or bool(_MENTIONS_GPU.search(message))


def finds_leftovers(test: TestExecution) -> bool:
    """Whether the test failed because something that a process has only once was still set up."""
    failure = test.failure
    return bool(failure and not failure.assertion and _STILL_SET_UP.search(failure.title))


def _lost_context(match: ErrorMatch) -> bool:
    """Whether the error is a failed allocation, as cuBLAS and RMM report a lost context."""
    return "ALLOC_FAILED" in (match.error or "") or "bad_alloc: CUDA error" in (match.excerpt or "")
