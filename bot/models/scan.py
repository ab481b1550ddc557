"""What `warpwatch scan` reports."""

from dataclasses import dataclass

from bot.models.backfill import BackfillSummary, Coverage, RankedFailure
from bot.models.repos import Repo
from bot.models.runs import Outcome
from bot.models.verdicts import Verdict


@dataclass(frozen=True, kw_only=True)
class BranchRun:
    """A workflow's latest run on a tracked branch."""

    branch: str
    workflow: str
    outcome: Outcome
    url: str
    broken: bool


@dataclass(frozen=True, kw_only=True)
class FailingJob:
    branch: str
    job: str
    url: str
    verdict: Verdict | None
    in_latest_run: bool


@dataclass(frozen=True, kw_only=True)
class BrokenNow:
    failure: RankedFailure
    jobs: tuple[FailingJob, ...]


@dataclass(frozen=True, kw_only=True)
class ScanReport:
    repo: Repo
    days: int
    coverage: Coverage
    stopped: str | None
    """Why the scan was cut short, as a sentence."""
    config_error: str | None
    latest_runs: tuple[BranchRun, ...]
    broken: tuple[BrokenNow, ...]
    summary: BackfillSummary

    @property
    def is_complete(self) -> bool:
        return not (self.stopped or self.coverage.problems or self.coverage.unread)
