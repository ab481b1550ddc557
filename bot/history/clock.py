"""The wall clock, past which no timestamp of a CI system is trusted."""

from datetime import UTC, datetime, timedelta

# Clocks drift, and one that is set to the wrong time zone is off by less than this. Within it, a
# system's own times order its runs better than their arrival does.
MAX_SKEW = timedelta(days=1)


def now() -> datetime:
    return datetime.now(UTC)


def horizon() -> datetime:
    """Return the latest time that may be true."""
    return now() + MAX_SKEW


def trusted(at: datetime, *, otherwise: datetime | None = None) -> datetime:
    """Return `at`, unless it is in the future. Then return `otherwise`, or the present."""
    return at if at <= horizon() else otherwise or now()
