"""Remembers GitHub's primary and secondary rate limits, so that later calls fail fast."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from http import HTTPStatus

from gidgethub.sansio import RateLimit

from bot.github.clock import GitHubClock
from bot.http import header_number
from bot.models.errors import ThrottledError

# GitHub asks for a minute or more, doubling, when a secondary limit names no time.
FIRST_BACKOFF_SECONDS = 60.0
# No limit lasts longer than the primary one, which resets every hour.
MAX_WAIT_SECONDS = 3600.0
# We know GitHub's time only roughly, so a reset that seems to be past still gets a short wait.
MIN_WAIT_SECONDS = 1.0

# Older Enterprise Servers call a secondary limit "abuse detection".
_RATE_LIMIT = re.compile("rate limit|abuse detection", re.IGNORECASE)
# GitHub answers 422 to an invalid write and to one that comes too soon. Only the words differ.
_TOO_QUICK = re.compile("submitted too quickly|been spammed|: abuse$", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Quota:
    """The primary rate limit, as GitHub's last response reported it."""

    limit: int
    remaining: int
    resets_at: datetime
    """When the limit resets, on our own clock."""


class _Pause:
    """A time during which GitHub would refuse us."""

    def __init__(self, reason: str) -> None:
        self._reason = reason
        self._until = 0.0
        self._backoff = FIRST_BACKOFF_SECONDS

    def check(self) -> None:
        if (seconds := self._until - time.time()) > 0:
            raise ThrottledError(self._reason, seconds=seconds)

    def begin(self, seconds: float | None) -> None:
        """Pause for `seconds`, or with None for twice as long as the last time."""
        if seconds is None:
            if self._until > time.time():
                return  # Concurrent calls that hit the same limit must double the wait only once.
            seconds, self._backoff = self._backoff, self._backoff * 2
        seconds = min(max(seconds, MIN_WAIT_SECONDS), MAX_WAIT_SECONDS)
        self._until = max(self._until, time.time() + seconds)

    def reset_backoff(self) -> None:
        self._backoff = FIRST_BACKOFF_SECONDS


class Limits:
    """The limits of one installation, or of one token."""

    def __init__(self, clock: GitHubClock | None = None) -> None:
        self._clock = clock or GitHubClock()
        self._quota: Quota | None = None
        self._calls = _Pause("GitHub's rate limit has been reached")
        self._writes = _Pause("GitHub says that we are posting too quickly")

    @property
    def quota(self) -> Quota | None:
        """The current quota. It is None before any response, after a reset, or with limits off."""
        if self._quota is None or self._quota.resets_at <= datetime.now(UTC):
            return None
        return self._quota

    def check(self, *, is_write: bool = False) -> None:
        """Raise `ThrottledError` while a limit is known to hold."""
        self._calls.check()
        if is_write:
            self._writes.check()

    def observe(
        self, status: int, headers: Mapping[str, str], message: str, *, is_write: bool = False
    ) -> None:
        """Update the limits from a response, and raise `ThrottledError` if it hit one of them."""
        quota = self._read_quota(headers)
        self._quota = quota or self._quota
        until_reset = None
        if quota is not None and quota.remaining <= 0:
            until_reset = quota.resets_at.timestamp() - time.time()
        retry_after = header_number(headers, "retry-after")
        limited = status == HTTPStatus.TOO_MANY_REQUESTS or (
            status == HTTPStatus.FORBIDDEN
            and ("retry-after" in headers or until_reset is not None or _RATE_LIMIT.search(message))
        )
        if limited:
            self._calls.begin(until_reset if retry_after is None else retry_after)
            self._calls.check()
        elif until_reset is not None:
            self._calls.begin(until_reset)
        else:
            self._calls.reset_backoff()
        if is_write and status == HTTPStatus.UNPROCESSABLE_ENTITY and _is_too_quick(message):
            self._writes.begin(retry_after)
            self._writes.check()
        elif is_write:
            self._writes.reset_backoff()

    def _read_quota(self, headers: Mapping[str, str]) -> Quota | None:
        with suppress(ValueError):
            if (rate := RateLimit.from_http(headers)) is not None:
                resets_at = self._clock.ours(rate.reset_datetime)
                return Quota(limit=rate.limit, remaining=rate.remaining, resets_at=resets_at)
        return None


def _is_too_quick(message: str) -> bool:
    return bool(_TOO_QUICK.search(message) or _RATE_LIMIT.search(message))
