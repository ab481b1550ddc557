"""GitHub's time, which decides whether a JWT or a token is valid and when a rate limit resets."""

import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

# `Date` counts whole seconds and takes a moment to reach us, so a smaller change is only noise.
NOISE_SECONDS = 3


class GitHubClock:
    """Our clock, corrected by the `Date` header of GitHub's latest response."""

    def __init__(self) -> None:
        self.ahead = 0.0
        """How many seconds GitHub's clock is ahead of ours. It is negative if ours is fast."""

    def time(self) -> float:
        return time.time() + self.ahead

    def now(self) -> datetime:
        return self.theirs(datetime.now(UTC))

    def theirs(self, moment: datetime) -> datetime:
        """Return what GitHub's clock showed when ours showed `moment`."""
        return moment + timedelta(seconds=self.ahead)

    def ours(self, moment: datetime) -> datetime:
        return moment - timedelta(seconds=self.ahead)

    def observe(self, headers: Mapping[str, str]) -> None:
        with suppress(ValueError, OverflowError):
            date = parsedate_to_datetime(headers.get("date", ""))
            ahead = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time()
            if abs(ahead) <= NOISE_SECONDS:
                self.ahead = 0.0
            elif abs(ahead - self.ahead) > NOISE_SECONDS:
                self.ahead = ahead
