"""What a tracking issue rests on and what it says, before it is worded."""

from dataclasses import dataclass
from datetime import datetime

from bot.models.comment import Configurations, Source
from bot.models.experiments import SanitizerRun
from bot.models.facts import BranchResult, Sighting
from bot.models.findings import Finding
from bot.models.text import Link, Text
from bot.models.verdicts import Marked, Override


@dataclass(frozen=True, kw_only=True)
class AffectedJob:
    """A job on a tracked branch that has shown a bug, with its recent results."""

    branch: str
    job: str
    results: tuple[BranchResult, ...]
    """The job's latest results, oldest first. If the job was renamed, they are its family's."""
    retired: bool = False
    """Neither the job nor its family runs on the branch any more."""

    @property
    def clean_runs(self) -> int:
        latest_first = [result.present for result in reversed(self.results)]
        return latest_first.index(True) if True in latest_first else len(latest_first)


@dataclass(frozen=True, kw_only=True)
class Rate:
    """How many runs showed a bug, out of the runs that could have shown it."""

    hits: int
    runs: int


@dataclass(frozen=True, kw_only=True)
class IssueFacts:
    """What is known of one fingerprint, across branches and pull requests."""

    finding: Finding
    example: Sighting
    """The sighting that `finding` is from: the first on a tracked branch, or else the first."""
    first: Sighting
    sightings: tuple[Sighting, ...]
    """The most recent sightings, latest first."""
    ever_flipped: bool = False
    isolated_failures: tuple[Sighting, ...] = ()
    wanders: bool = False
    """The bug struck once, and its symptom is a flake that strikes whichever test is running."""
    twice_in_a_row: bool = False
    """Two runs in a row of a tracked branch have shown the bug."""
    came_back_at: datetime | None = None
    """When the bug last returned to a job of a tracked branch after a clean run."""
    affected_jobs: tuple[AffectedJob, ...] = ()
    passed_meanwhile: bool = False
    """A pull request passed the bug's jobs while a tracked branch failed them."""


@dataclass(frozen=True, kw_only=True)
class RegressionRange:
    """Where on a tracked branch a bug began."""

    first_bad: str
    last_good: str | None = None


@dataclass(frozen=True, kw_only=True)
class IssueView:
    """A tracking issue."""

    facts: IssueFacts
    latest: Sighting
    companions: tuple[Finding, ...] = ()
    """The other fingerprints that always fail together with the primary one."""
    kin: tuple[Finding, ...] = ()
    """The other fingerprints that an earlier release did not tell apart."""
    former_fingerprints: tuple[str, ...] = ()
    """What an earlier release called these bugs. Their markers stay, for scripts that seek them."""
    flaky: bool = False
    marked: Marked | None = None
    linked: Override | None = None
    sanitizer_runs: tuple[SanitizerRun, ...] = ()
    can_sanitize: bool = False
    rate: Rate
    rate_since: datetime
    configurations: Configurations
    clean_branches: tuple[Link, ...] = ()
    regression_range: RegressionRange | None = None
    source: Source
    mention_owners: bool = False
    status: Text
    """When the issue will close, or why it closed."""
    repo_url: str
    dashboard: str | None = None

    @property
    def in_green_job(self) -> bool:
        return self.latest.job_passed
