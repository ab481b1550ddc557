"""Remembers GitHub's primary and secondary rate limits, so that later calls fail fast."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from http import HTTPStatus

from gidgethub.sansio import RateLimit

from bot.models.errors import ThrottledError

# GitHub asks for a minute or more, doubling, when a secondary limit names no time.
FIRST_BACKOFF_SECONDS = 60.0
# No limit lasts longer than the primary one, which resets every hour.
MAX_WAIT_SECONDS = 3600.0
# Our clock may be ahead of GitHub's, so a reset that seems to be past still gets a short wait.
MIN_WAIT_SECONDS = 1.0


@dataclass(frozen=True, kw_only=True)
class Quota:
    """The primary rate limit, as GitHub's last response reported it."""

    limit: int
    remaining: int
    resets_at: datetime


class Limits:
    """The limits of one installation, or of one token."""

    def __init__(self) -> None:
        self._quota: Quota | None = None
        self._blocked_until = 0.0
        self._backoff = FIRST_BACKOFF_SECONDS

    @property
    def quota(self) -> Quota | None:
        """The current quota. It is None before any response, after a reset, or with limits off."""
        if self._quota is None or self._quota.resets_at <= datetime.now(UTC):
            return None
        return self._quota

    def check(self) -> None:
        """Raise `ThrottledError` while a limit is known to hold."""
        seconds = self._blocked_until - time.time()
        if seconds > 0:
            raise ThrottledError("GitHub's rate limit has been reached", seconds=seconds)

    def observe(self, status: int, headers: Mapping[str, str], message: str) -> None:
        """Update the limits from a response, and raise `ThrottledError` if it hit one of them."""
        quota = _quota(headers)
        self._quota = quota or self._quota
        until_reset = None
        if quota is not None and quota.remaining <= 0:
            until_reset = quota.resets_at.timestamp() - time.time()
        retry_after = headers.get("retry-after", "")
        limited = status == HTTPStatus.TOO_MANY_REQUESTS or (
            status == HTTPStatus.FORBIDDEN
            and (bool(retry_after) or until_reset is not None or "rate limit" in message.lower())
        )
        if limited and retry_after.isdecimal():
            self._block(int(retry_after))
        elif until_reset is not None:
            self._block(until_reset)
        elif limited:
            self._back_off()
        else:
            self._backoff = FIRST_BACKOFF_SECONDS
        if limited:
            self.check()

    def _back_off(self) -> None:
        # Concurrent calls that hit the same limit must double the wait only once.
        if self._blocked_until <= time.time():
            self._block(self._backoff)
            self._backoff *= 2

    def _block(self, seconds: float) -> None:
        seconds = min(max(seconds, MIN_WAIT_SECONDS), MAX_WAIT_SECONDS)
        self._blocked_until = max(self._blocked_until, time.time() + seconds)


def _quota(headers: Mapping[str, str]) -> Quota | None:
    with suppress(ValueError):
        if (rate := RateLimit.from_http(headers)) is not None:
            return Quota(limit=rate.limit, remaining=rate.remaining, resets_at=rate.reset_datetime)
    return None
