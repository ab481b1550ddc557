"""Counts one task's calls to GitHub, and stops the optional ones once it has made enough."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from bot.models.errors import ThrottledError


class OutOfCallsError(ThrottledError):
    """Our own limit stopped a call. It counts as a rate limit, which every caller allows for."""


class CallBudget:
    def __init__(self) -> None:
        self.spent = 0
        self._limit: int | None = None

    @contextmanager
    def up_to(self, limit: int) -> Iterator[None]:
        """Leave the block at the first call that would take the task past `limit` calls in all."""
        outer, self._limit = self._limit, limit
        try:
            yield
        except OutOfCallsError:
            pass
        finally:
            self._limit = outer

    def spend(self) -> None:
        if self._limit is not None and self.spent >= self._limit:
            raise OutOfCallsError("The calls for optional evidence are used up", seconds=0)
        self.spent += 1


_CURRENT: ContextVar[CallBudget | None] = ContextVar("call_budget", default=None)


@contextmanager
def counting_calls(*, afresh: bool = False) -> Iterator[CallBudget]:
    """Count the calls made in the block. Unless `afresh`, it goes on with an outer one's count."""
    budget = CallBudget() if afresh else _CURRENT.get() or CallBudget()
    token = _CURRENT.set(budget)
    try:
        yield budget
    finally:
        _CURRENT.reset(token)


def count_call() -> None:
    if budget := _CURRENT.get():
        budget.spend()


def calls_made() -> int:
    """Return how many calls the task has made, if they are being counted."""
    return budget.spent if (budget := _CURRENT.get()) else 0
