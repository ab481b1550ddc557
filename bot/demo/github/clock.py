"""The clock for commits, runs and comments, and the one for tokens, limits and deliveries."""

import time
from datetime import UTC, datetime, timedelta


class WallClock:
    """Real time, as GitHub's own clock shows it."""

    def __init__(self, ahead: float = 0) -> None:
        self.ahead = ahead
        """How many seconds this clock is ahead of the machine's."""

    def time(self) -> float:
        return time.time() + self.ahead

    def now(self) -> datetime:
        return datetime.fromtimestamp(self.time(), UTC)


class Clock:
    """A clock that starts at the present and gains a second per event. Set `now` to move it."""

    def __init__(self, wall: WallClock) -> None:
        self.now = wall.now().replace(microsecond=0)

    def advance(self, **span: float) -> datetime:
        """Move the clock by a span in `timedelta`'s keywords, as in `clock.advance(days=7)`."""
        self.now += timedelta(**span)
        return self.now

    def tick(self) -> datetime:
        return self.advance(seconds=1)


def stamp(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if moment else None
