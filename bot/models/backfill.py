"""What a backfill has learnt."""

from dataclasses import dataclass
from datetime import date, datetime

from bot.models.findings import Finding


@dataclass(frozen=True, kw_only=True)
class RankedFailure:
    finding: Finding
    jobs: int
    """The number of job attempts that showed the finding."""
    job_hours: float
    first_day: date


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
    missing_logs: int
    flakes: TopFailures
    hidden: TopFailures
    """Defects in jobs that passed."""
    repeated_jobs: int
    repeated_seconds: int
    unread_runs: int
    problems: tuple[str, ...]
