"""CI runs and their jobs, the same on every CI system."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum


class Outcome(StrEnum):
    PENDING = "pending"
    PASSED = "passed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"


RED = (Outcome.FAILED, Outcome.CANCELLED)
PASSED_OR_FAILED = (Outcome.PASSED, Outcome.FAILED)
LONGEST_RUN = timedelta(days=1)  # A run that began this long before some moment may end after it.


class Trigger(StrEnum):
    BRANCH = "branch"
    """A push or a schedule, which tests `Run.sha` on `Run.branch`."""
    PULL = "pull"
    """A pull request, or a `pull-request/N` copy of one."""
    MERGE_QUEUE = "merge-queue"
    """A merge queue, where `Run.sha` is a temporary commit and not the pull request's head."""
    DISPATCH = "dispatch"
    """A run started by hand or by a program, which may test a commit other than `Run.sha`."""
    OTHER = "other"
    """A run on a branch that is about something else, such as a comment or another run."""


@dataclass(frozen=True, kw_only=True)
class RunRef:
    """Where to ask about a run."""

    system: str
    locator: str
    """An address that only the system's adapter reads. All events about a run give the same."""


@dataclass(frozen=True, kw_only=True)
class Steps:
    """The steps of a job that did not simply pass."""

    failed: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    """In a job with a failed step, only those after it are listed."""


@dataclass(frozen=True, kw_only=True)
class Job:
    """One attempt of a job. Running the job again makes another, with a higher `attempt`."""

    id: str
    """The id is unique within the run, across all its attempts."""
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
    """The job has ended, but one of its steps never did."""
    step_failed: bool = False
    """The job ran to its end and one of its steps failed, so its notes should repeat its log."""
    steps: Steps | None = None
    check_run: str | None = None
    """The check run that holds a GitHub Actions job's annotations. If None, `id` is used."""
    detail: str | None = None
    """How the job ended, if the run's listing says. The adapter turns this into `JobNotes`."""


@dataclass(frozen=True, kw_only=True)
class Run:
    """One workflow or pipeline on one commit, as of its latest attempt."""

    ref: RunRef
    id: str
    """The id is the same for every attempt, and unique within the repository and CI system."""
    attempt: int = 1
    """The number grows with each rerun, but need not start at one or grow by one."""
    is_rerun: bool = False
    """The system itself says that this attempt is not the first."""
    started_by: str | None = None
    """The login of whoever began this attempt, if the system says."""
    workflow: str
    workflow_file: str | None = None
    title: str = ""
    url: str
    trigger: Trigger
    event: str = ""
    """The GitHub event that started an Actions run. Several give the same `trigger`."""
    sha: str
    branch: str
    fork: str | None = None
    """The owner of the fork that `branch` is in."""
    pull: int | None = None
    """The pull request, if the run itself names one."""
    builds_head: bool = False
    """A pull request's run tests `sha` itself, and not a trial merge of it into the base."""
    merges_again: bool = False
    """Each attempt makes a new trial merge, so a rerun may test a newer base."""
    awaits_approval: bool = False
    """The attempt ran no job, because a maintainer must approve it first."""
    blocked_jobs: tuple[str, ...] = ()
    """The jobs that wait behind a Buildkite block step, which nobody may ever unblock."""
    has_public_logs: bool = False
    """A CI system outside GitHub says that anyone may read the run's logs."""
    outcome: Outcome
    """The outcome is `PENDING` until the attempt has ended."""
    created_at: datetime
    """When the first attempt began."""
    started_at: datetime
    """When this attempt began."""
    jobs: tuple[Job, ...] = ()
    """The jobs of all known attempts, except those only carried over from an earlier attempt."""

    @property
    def workflow_key(self) -> str:
        """What tells the run's workflow from others: its file, or its name where it has none."""
        return self.workflow_file or self.workflow

    @property
    def latest_jobs(self) -> tuple[Job, ...]:
        """Return each job's last attempt, unless that attempt was skipped."""
        last = {job.name: job.attempt for job in sorted(self.jobs, key=lambda job: job.attempt)}
        ran = (job for job in self.jobs if job.outcome is not Outcome.SKIPPED)
        return tuple(job for job in ran if job.attempt == last[job.name])


@dataclass(frozen=True, kw_only=True)
class PastRun:
    """A finished run, as a listing shows it."""

    ref: RunRef
    created_at: datetime
    version: str = ""
    """Changes when the run is rerun under the same `ref`."""
    run: Run | None = None
    """The run without its jobs, if the listing gives all of that."""


@dataclass(frozen=True, kw_only=True)
class TestedCommit:
    """The commit that a job on a tracked branch checked out."""

    __test__ = False  # Otherwise pytest would collect this class by its name.

    sha: str | None
    """The commit, or None for a dispatched run that has not shown it."""
    landed_at: datetime | None
    """When the commit reached the branch, or None if it is not on the branch."""


@dataclass(frozen=True, kw_only=True)
class JobNotes:
    """What the CI system says about a job outside its log."""

    lines: tuple[str, ...] = ()
    """Annotations or an exit status, read as the log's last lines."""
    failed: bool = False
    """The job failed, or was listed as cancelled only because it timed out or lost its runner."""
    cut_short: bool = False
    """One of the job's steps never finished."""


@dataclass(frozen=True, kw_only=True)
class Status:
    """A commit status: how Jenkins, Buildkite and others report to GitHub."""

    sha: str
    context: str
    outcome: Outcome
    target_url: str | None
    """The status's link, which is untrusted because anyone with push access can set it."""
    description: str = ""
    at: datetime
