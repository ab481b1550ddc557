"""CI runs and their jobs, the same on every CI system."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class Outcome(StrEnum):
    PENDING = "pending"
    PASSED = "passed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"


class Trigger(StrEnum):
    BRANCH = "branch"
    """A push or a schedule: it tests `Run.sha` on `Run.branch`."""
    PULL = "pull"
    """A pull request, or a `pull-request/N` copy of one."""
    MERGE_QUEUE = "merge-queue"
    """`Run.sha` is a temporary commit, not the pull request's head."""
    DISPATCH = "dispatch"
    """Started by hand or by a program: it may test another commit than `Run.sha`."""
    OTHER = "other"
    """Runs on a branch but is about something else, such as a comment or another run."""


@dataclass(frozen=True, kw_only=True)
class RunRef:
    """Where to ask about a run."""

    system: str
    locator: str
    """Only that system's adapter reads it. Events about one run or build give one locator."""


@dataclass(frozen=True, kw_only=True)
class Job:
    """One execution of a job. Running it again makes another, with a higher `attempt`."""

    id: str
    """Unique within its run, across attempts."""
    name: str
    attempt: int = 1
    outcome: Outcome
    url: str
    started_at: datetime | None = None
    ended_at: datetime | None = None
    runner: str | None = None
    pool: str | None = None
    """The runner's sorted labels, or its queue."""
    soft_failed: bool = False
    cut_short: bool = False
    """It has ended, but a step of it never did."""
    check_run: str | None = None
    """Where GitHub Actions keeps its annotations; without it, `id` serves."""
    detail: str | None = None
    """How it ended, where the run's listing says. Its adapter makes `JobNotes` of it."""


@dataclass(frozen=True, kw_only=True)
class Run:
    """One workflow or pipeline on one commit, as of its latest attempt."""

    ref: RunRef
    id: str
    """The same for every attempt, and unique within the repository and the system."""
    attempt: int = 1
    """Grows with each rerun, though not always by one, nor from one."""
    is_rerun: bool = False
    """The system itself says that this attempt is not the first."""
    workflow: str
    workflow_file: str | None = None
    title: str = ""
    url: str
    trigger: Trigger
    sha: str
    branch: str
    fork: str | None = None
    """The owner of the fork that `branch` is in."""
    pull: int | None = None
    """The pull request, where the run itself says."""
    outcome: Outcome
    """`PENDING` until the attempt has ended."""
    created_at: datetime
    """When the first attempt began."""
    started_at: datetime
    """When this attempt began."""
    jobs: tuple[Job, ...] = ()
    """Executions of all known attempts, less those only carried over from an earlier one."""

    @property
    def latest_jobs(self) -> tuple[Job, ...]:
        """Each job's last execution, unless that was skipped."""
        last = {job.name: job.attempt for job in sorted(self.jobs, key=lambda job: job.attempt)}
        ran = (job for job in self.jobs if job.outcome is not Outcome.SKIPPED)
        return tuple(job for job in ran if job.attempt == last[job.name])


@dataclass(frozen=True, kw_only=True)
class JobNotes:
    """What the CI system says about a job outside its log."""

    lines: tuple[str, ...] = ()
    """Annotations or an exit status, read as the log's last lines."""
    failed: bool = False
    """The job failed, or was listed as cancelled only because it timed out or lost its runner."""
    cut_short: bool = False
    """A step of it never finished."""


@dataclass(frozen=True, kw_only=True)
class Status:
    """A commit status: how Jenkins, Buildkite and others report to GitHub."""

    sha: str
    context: str
    outcome: Outcome
    target_url: str | None
    """Anyone with push access can set it."""
    description: str = ""
    at: datetime
