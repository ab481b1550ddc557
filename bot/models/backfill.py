"""What a backfill has learnt."""

from dataclasses import dataclass
from datetime import date, datetime

from bot.models.findings import Finding


@dataclass(frozen=True, kw_only=True)
class Offender:
    finding: Finding
    jobs: int
    """The executions that showed it."""
    job_hours: float
    first_day: date


@dataclass(frozen=True, kw_only=True)
class Ranking:
    worst: tuple[Offender, ...]
    total: int


@dataclass(frozen=True, kw_only=True)
class BackfillSummary:
    since: datetime
    runs: int
    jobs: int
    failed_jobs: int
    missing_logs: int
    flakes: Ranking
    hidden: Ranking
    """Defects in jobs that passed."""
    repeated_jobs: int
    repeated_seconds: int
    unread_runs: int
    problems: tuple[str, ...]
