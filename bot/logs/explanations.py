"""Whether an error that a log shows is the reason why one test failed."""

import re
from collections.abc import Sequence

from bot.logs.clues import PRECEDENCE, Clue, Strength
from bot.logs.records import LoggedError, TestExecution
from bot.models.findings import Kind, TestOutcome

_MENTIONS_GPU = re.compile(r"cuda|\bhip|cublas|cudnn|nccl|gpu|Accelerator", re.IGNORECASE)
ECHOES_OF_POISON = frozenset({Kind.GPU_FATAL, Kind.GPU_ERROR, Kind.COLLECTIVE, Kind.API_ERROR})
# These explain a test's failure even if the test only printed them.
_TELLING = ECHOES_OF_POISON | {Kind.DEVICE_ASSERT, Kind.GPU_OOM, Kind.CRASH}
# An exception that nothing catches aborts its process.
_THROWN = frozenset({Kind.GPU_ERROR, Kind.GPU_OOM, Kind.GPU_UNAVAILABLE})


def explains(seen: LoggedError, test: TestExecution) -> bool:
    """A test that prints `connection reset` and then fails its own check has not been excused."""
    clue, failure = seen.clue, test.failure
    if clue.kind is Kind.UNKNOWN:
        return False
    if failure is None or failure.kind is not Kind.TEST_FAILURE:
        if clue.kind.is_machine and clue.strength is Strength.FIRM:
            return seen.raised or test.outcome is TestOutcome.FAILED
        died = test.outcome is not TestOutcome.FAILED
        return not (died and PRECEDENCE[clue.kind] > PRECEDENCE[Kind.TIMEOUT])
    if clue.kind is Kind.TEST_FAILURE:
        return failure.relays and seen.raised and clue.strength is Strength.FIRM and not clue.relays
    if clue.strength is Strength.ECHO and not seen.raised:
        return False
    if clue.kind is Kind.INFRASTRUCTURE and failure.assertion:
        return False
    sure = clue.strength is Strength.SURE and not (clue.kind.is_machine and failure.assertion)
    return seen.raised or sure or clue.kind in _TELLING


def fills_in(loose: LoggedError, test: TestExecution) -> bool:
    """Whether an error outside any test explains a test whose own message is missing or cut."""
    clue, failure = loose.clue, test.failure
    if loose.first > test.line or (clue.kind.is_machine and not loose.raised):
        return False
    if failure is None or (failure.excerpt or "").endswith("..."):
        return clue.strength is not Strength.ECHO and (loose.raised or clue.kind in _TELLING)
    if ("status", "not run") in failure.identity:
        return clue.kind is Kind.BUILD
    if failure.kind is Kind.CRASH:
        thrown = loose.raised and clue.kind in _THROWN and ("signal", "SIGABRT") in failure.identity
        return thrown or (clue.kind.is_defect and clue.strength is not Strength.ECHO)
    return False


def is_victim(
    test: TestExecution, best: LoggedError | None, poisoners: Sequence[TestExecution]
) -> bool:
    """Whether it failed only because those tests had poisoned its process."""
    if any(each.name == test.name for each in poisoners):
        return False
    if best is not None:
        clue = best.clue
        return clue.kind in ECHOES_OF_POISON or clue.kind is Kind.CRASH or _lost_context(clue)
    message = test.failure.excerpt or "" if test.failure else ""
    return not message or message.endswith("...") or bool(_MENTIONS_GPU.search(message))


def _lost_context(clue: Clue) -> bool:
    """cuBLAS and RMM report one as a failed allocation."""
    return "ALLOC_FAILED" in (clue.error or "") or "bad_alloc: CUDA error" in (clue.excerpt or "")
