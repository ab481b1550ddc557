"""Remembers what a CI server has said about its rate limit, so that calls fail fast."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from bot.http import header_number
from bot.models.errors import ThrottledError

# Buildkite has two limits: one for the organisation and one for the token's user.
# https://buildkite.com/docs/apis/rest-api/limits
_SCOPES = ("RateLimit", "RateLimit-User")
# The project's other tools draw on the same limit, so we leave them one call in this many.
_LEAVE_ONE_CALL_IN = 10
# A 429 that does not say how long to wait gets the length of Buildkite's window.
_DEFAULT_WAIT_SECONDS = 60
# A mistaken header must not silence a CI system for days.
_MAX_WAIT_SECONDS = 900


@dataclass
class _Window:
    calls_left: int
    ends: float


class RateLimit:
    """Follows the server's own count, which includes every other user of the token."""

    def __init__(self, server: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._server = server
        self._clock = clock
        self._windows: dict[str, _Window] = {}

    def require(self, calls: int) -> None:
        """Raise `ThrottledError` unless there is room for that many calls now."""
        ends = [window.ends for window in self._windows.values() if window.calls_left < calls]
        if ends and (wait := max(ends) - self._clock()) > 0:
            raise self._throttled(wait)

    def spend(self) -> None:
        self.require(1)
        for window in self._windows.values():
            window.calls_left -= 1

    def learn(self, headers: Mapping[str, str]) -> None:
        now = self._clock()
        for scope in _SCOPES:
            left = header_number(headers, f"{scope}-Remaining")
            reset = header_number(headers, f"{scope}-Reset")
            if left is None or reset is None:
                continue
            left -= (header_number(headers, f"{scope}-Limit") or 0) // _LEAVE_ONE_CALL_IN
            known = self._windows.get(scope)
            if known and now < known.ends:
                # The server's count leaves out our calls that are still in flight.
                known.calls_left = min(known.calls_left, left)
            else:
                self._windows[scope] = _Window(left, now + min(reset, _MAX_WAIT_SECONDS))

    def refusal(self, headers: Mapping[str, str]) -> ThrottledError:
        """Remember a 429, and return the error to raise for it."""
        spent = [scope for scope in _SCOPES if not header_number(headers, f"{scope}-Remaining")]
        names = ["Retry-After", *(f"{scope}-Reset" for scope in spent)]
        waits = [wait for name in names if (wait := header_number(headers, name)) is not None]
        wait = min(max(1, max(waits, default=_DEFAULT_WAIT_SECONDS)), _MAX_WAIT_SECONDS)
        self._windows = {"refusal": _Window(0, self._clock() + wait)}
        return self._throttled(wait)

    def _throttled(self, seconds: float) -> ThrottledError:
        return ThrottledError(f"{self._server}'s rate limit is used up.", seconds=seconds)
