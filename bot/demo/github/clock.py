"""The clock for commits, runs and comments. Tokens, limits and deliveries use real time."""

from datetime import UTC, datetime, timedelta


class Clock:
    """A clock that starts at the present and gains a second per event. Set `now` to move it."""

    def __init__(self) -> None:
        self.now = datetime.now(UTC).replace(microsecond=0)

    def advance(self, **span: float) -> datetime:
        """Move the clock by a span in `timedelta`'s keywords, as in `clock.advance(days=7)`."""
        self.now += timedelta(**span)
        return self.now

    def tick(self) -> datetime:
        return self.advance(seconds=1)


def stamp(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if moment else None
