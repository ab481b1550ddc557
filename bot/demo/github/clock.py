"""The time that commits, runs and comments bear. Tokens, limits and deliveries use real time."""

from datetime import UTC, datetime, timedelta


class Clock:
    """Starts at the present, and moves a second for each event. Set `now` to go elsewhere."""

    def __init__(self) -> None:
        self.now = datetime.now(UTC).replace(microsecond=0)

    def advance(self, **span: float) -> datetime:
        """Takes `timedelta`'s keywords: `clock.advance(days=7)`."""
        self.now += timedelta(**span)
        return self.now

    def tick(self) -> datetime:
        return self.advance(seconds=1)


def stamp(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if moment else None
