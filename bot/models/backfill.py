"""How a backfill goes about its work, how far it has got, and what it has learnt."""

from dataclasses import dataclass
from datetime import date, datetime

from bot.models.findings import Finding
from bot.models.issues import Rate

MAX_DAYS = 400  # GitHub keeps no log for longer than this.


@dataclass(kw_only=True)
class BackfillPace:
    """The defaults suit a backfill that shares its process and its rate limit with live work."""

    calls_at_once: int = 1
    runs_at_once: int = 1
    share_kept: float = 0.5
    """The share of GitHub's rate limit that is left unused."""
    back_to: datetime | None = None
    """Go only this far, even if an earlier backfill that is unfinished was to go further."""
    updates_live_runs: bool = False
    """No server may be running to record the new attempts of the runs that it has heard of."""
    is_stopping: bool = False
    """Set this to let the calls that are under way end, and start no more."""


@dataclass(frozen=True, kw_only=True)
class Coverage:
    since: datetime
    """The start of the span that was asked for."""
    read_from: datetime
    """Every listed run from this time to `until` has been dealt with."""
    until: datetime
    is_listed: bool
    """The listing has reached `since`."""
    listed: int
    read: int
    unread: int
    """How many runs could not be fetched."""
    problems: tuple[str, ...]
    """Why some runs could not be listed."""

    @property
    def done(self) -> int:
        return self.read + self.unread


@dataclass(frozen=True, kw_only=True)
class RankedFailure:
    finding: Finding
    jobs: int
    """The number of job attempts that showed the finding."""
    job_hours: float
    first_day: date
    last_day: date
    url: str
    """The latest of those jobs."""
    rate: Rate | None = None
    """For a flake, the runs that showed it among those that ran its jobs."""
    muted: bool = False


@dataclass(frozen=True, kw_only=True)
class TopFailures:
    worst: tuple[RankedFailure, ...]
    total: int


@dataclass(frozen=True, kw_only=True)
class BackfillSummary:
    since: datetime
    runs: int
    jobs: int
    failed_jobs: int
    failed_seconds: int
    missing_logs: int
    flakes: TopFailures
    hidden: TopFailures
    """Defects in jobs that passed."""
    green_logs: int
    """How many passing jobs had their logs read."""
    repeated_jobs: int
    repeated_seconds: int
    unread_runs: int
    problems: tuple[str, ...]
