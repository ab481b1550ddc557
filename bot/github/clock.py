"""GitHub's time, which decides whether a JWT or a token is valid and when a rate limit resets."""

import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

# `Date` counts whole seconds and takes a moment to reach us, so a smaller change is only noise.
NOISE_SECONDS = 3
# A proxy may drop `Date` or write its own. We then try these differences, in seconds: steps that
# are smaller than a JWT's life, and the hour of summer time.
GUESSES = (0, -480, 480, -960, 960, -3600, 3600)


class GitHubClock:
    """Our clock, corrected by the `Date` header of GitHub's latest response."""

    def __init__(self) -> None:
        self.ahead = 0.0
        """How many seconds GitHub's clock is ahead of ours. It is negative if ours is fast."""
        self._dated = 0.0
        self._untried: list[float] | None = None
        """The guesses that are left, or None while we go by `Date`."""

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
                self._dated = 0.0
            elif abs(ahead - self._dated) > NOISE_SECONDS:
                self._dated = ahead
        if self._untried is None:
            self.ahead = self._dated

    def guess_again(self) -> None:
        """Move on from a time that GitHub has refused. After the last guess, go by `Date` again."""
        if self._untried is None:
            self._untried = [each for each in GUESSES if each != self.ahead]
        if self._untried:
            self.ahead = self._untried.pop(0)
        else:
            self.ahead, self._untried = self._dated, None
