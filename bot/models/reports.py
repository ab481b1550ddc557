"""What a comment or a tracking issue says, before it is worded."""

from dataclasses import dataclass
from datetime import datetime

from bot.models.decisions import Decision
from bot.models.evidence import Execution, Result, Sighting
from bot.models.findings import Finding
from bot.models.runs import Outcome, Status
from bot.models.sanitizing import SanitizerRun
from bot.models.text import Link, Text
from bot.models.verdicts import Judgement, Marked, Ruling


@dataclass(frozen=True)
class Source:
    """A finding's file, placed in the repository."""

    link: Link | None = None
    owners: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Configurations:
    failing: Text
    passing: Text = ()


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One cause, however many jobs it hit."""

    finding: Finding
    judgement: Judgement
    jobs: tuple[Execution, ...]
    """Those that show it now. None for a warning about a failure that has since passed."""
    configurations: Configurations | None = None
    bystander: bool = False
    """Only jobs that need not pass show it."""
    issue: int | None = None
    source: Source = Source()

    @property
    def fails_jobs(self) -> bool:
        return any(job.outcome is Outcome.FAILED for job in self.jobs)


@dataclass(frozen=True, kw_only=True)
class Tally:
    passed: int = 0
    failed: int = 0
    cancelled: int = 0
    going: int = 0

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.cancelled + self.going


@dataclass(frozen=True, kw_only=True)
class Report:
    """The one comment on a pull request."""

    sha: str
    base: str
    tally: Tally
    runs_going: bool = False
    """A run has not ended, though none of its jobs may be listed yet."""
    entries: tuple[Entry, ...] = ()
    """This change's first."""
    reruns: tuple[tuple[str, Decision], ...] = ()
    """Each workflow's latest decision."""
    statuses: tuple[Status, ...] = ()
    """Failures on CI systems that we do not read."""
    sanitizer_runs: tuple[SanitizerRun, ...] = ()
    can_sanitize: bool = False
    """The repository has named its sanitize workflow."""
    config_error: str | None = None
    worth_a_comment: bool = False
    explain: bool = False
    """Someone asked for the evidence in full."""
    dashboard: str | None = None


@dataclass(frozen=True, kw_only=True)
class Place:
    """A job on a tracked branch that has shown a bug, and how it has fared since."""

    branch: str
    job: str
    results: tuple[Result, ...]
    """Its latest, oldest first; its family's if the job was renamed."""
    retired: bool = False
    """The job and its family no longer run there."""

    @property
    def clean_runs(self) -> int:
        latest_first = [result.present for result in reversed(self.results)]
        return latest_first.index(True) if True in latest_first else len(latest_first)


@dataclass(frozen=True, kw_only=True)
class Rate:
    """Runs that showed a bug, of those that could have."""

    hits: int
    runs: int


@dataclass(frozen=True, kw_only=True)
class Dossier:
    """What is known of one fingerprint, across branches and pull requests."""

    finding: Finding
    exhibit: Sighting
    """Where `finding` is from: its first sighting, on a tracked branch if it has had one."""
    first: Sighting
    sightings: tuple[Sighting, ...]
    """The latest, latest first."""
    ever_flipped: bool = False
    lone_failures: tuple[Sighting, ...] = ()
    twice_in_a_row: bool = False
    """Two runs in a row of a tracked branch have shown it."""
    came_back_at: datetime | None = None
    """When it last returned to a job of a tracked branch, after a clean run."""
    places: tuple[Place, ...] = ()
    passed_meanwhile: bool = False
    """A pull request ran its jobs clean while a tracked branch had it."""


@dataclass(frozen=True, kw_only=True)
class Onset:
    """Where on a tracked branch a bug began."""

    first_bad: str
    last_good: str | None = None


@dataclass(frozen=True, kw_only=True)
class IssueView:
    """A tracking issue."""

    dossier: Dossier
    latest: Sighting
    companions: tuple[Finding, ...] = ()
    """Other fingerprints that always fail with it."""
    flaky: bool = False
    marked: Marked | None = None
    linked: Ruling | None = None
    sanitizer_runs: tuple[SanitizerRun, ...] = ()
    can_sanitize: bool = False
    rate: Rate
    rate_since: datetime
    configurations: Configurations
    clean_branches: tuple[Link, ...] = ()
    onset: Onset | None = None
    source: Source = Source()
    mention_owners: bool = False
    status: Text
    """When it will close, or why it closed."""
    repo_url: str
    dashboard: str | None = None

    @property
    def in_green_job(self) -> bool:
        return self.latest.job_passed
