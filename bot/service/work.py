"""The pieces of work that use cases hand on.

They are stored as JSON and outlive releases: never rename a `kind` or a field, and give each new
field a default.
"""

import zlib
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

from bot.models.repos import Pull, Repo
from bot.models.runs import Job, Run, RunRef, Status

# Seconds before each further try. The first five fit in the 30 s that a missing log may take.
BACKOFF = (1, 2, 3, 5, 8, 15, 30, 60, 120, 300, 600, 900)
SHORT_RETRIES = 5
READS_PER_REPO = 2  # at once, so that one repository's huge logs leave readers for the others
WORKERS_PER_OWNER = 6  # likewise, for a flood of events or a CI server that hangs


class QueueName(StrEnum):
    QUICK = "quick"
    READS = "reads"
    PERIODIC = "periodic"
    """Upkeep, which no event is waiting for."""


@dataclass(frozen=True, kw_only=True)
class Work:
    kind: ClassVar[str]
    queue: ClassVar[QueueName] = QueueName.QUICK
    debounce: ClassVar[float] = 0
    """Seconds to wait for more of this kind and key, of which only the last is then done."""

    tries: int = 0
    """How often it has failed."""
    waits: int = 0
    """How often a rate limit has put it off."""

    @property
    def key(self) -> str:
        """Work that shares a key is done one piece at a time, in no set order."""
        raise NotImplementedError

    @property
    def owner(self) -> str:
        """Whose share of the workers it uses. Work that shares a key must share its owner."""
        match getattr(self, "repo", None):
            case Repo(id=repo) | int(repo):
                return f"repo:{repo}"
        return self.key

    @property
    def partition(self) -> str:
        """The queue picks among partitions at random, and does one piece of each at a time.

        With a partition for each key, the owner with the most keys would get all the workers.
        """
        if self.queue is not QueueName.QUICK:
            return self.key
        return f"{self.owner}:{zlib.crc32(self.key.encode()) % WORKERS_PER_OWNER}"


@dataclass(frozen=True, kw_only=True)
class Event(Work):
    """A webhook, which also says how its repository stands."""

    repo: Repo


@dataclass(frozen=True, kw_only=True)
class RunSeen(Event):
    kind = "run-seen"
    run: Run

    @property
    def key(self) -> str:
        return f"seen:{self.repo.id}:{self.run.id}"


@dataclass(frozen=True, kw_only=True)
class JobEnded(Event):
    kind = "job-ended"
    ref: RunRef
    job: Job

    @property
    def key(self) -> str:
        return f"job:{self.repo.id}:{self.job.id}"


@dataclass(frozen=True, kw_only=True)
class StatusSeen(Event):
    kind = "status-seen"
    status: Status

    @property
    def key(self) -> str:
        return f"status:{self.repo.id}:{self.status.sha}:{self.status.context[:100]}"


@dataclass(frozen=True, kw_only=True)
class PullSeen(Event):
    kind = "pull-seen"
    pull: Pull

    @property
    def key(self) -> str:
        return f"pull:{self.repo.id}:{self.pull.number}"


@dataclass(frozen=True, kw_only=True)
class IssueChanged(Event):
    kind = "issue-changed"
    number: int

    @property
    def key(self) -> str:
        return f"issues:{self.repo.id}"


@dataclass(frozen=True, kw_only=True)
class RepoChanged(Event):
    kind = "repo-changed"

    @property
    def key(self) -> str:
        return f"repo:{self.repo.id}"


@dataclass(frozen=True, kw_only=True)
class InstallationChanged(Work):
    kind = "installation-changed"
    installation: int
    added: tuple[str, ...] | None = ()
    """Repositories' names; None for all that it has."""
    removed: tuple[int, ...] | None = ()
    """Repositories' ids; None for all."""

    @property
    def key(self) -> str:
        return f"installation:{self.installation}"


@dataclass(frozen=True, kw_only=True)
class SyncRun(Work):
    """Ask a CI system how a run stands, and record it."""

    kind = "sync-run"
    debounce = 0.2  # a matrix fails all at once
    repo: int
    ref: RunRef
    status_sha: str | None = None
    """The commit of the status that led here, to which a failure to ask is reported."""

    @property
    def key(self) -> str:
        return f"sync:{self.repo}:{self.ref.system}:{self.ref.locator}"

    @property
    def owner(self) -> str:
        """A CI server that hangs then leaves its repository's other work alone, too."""
        return f"{self.ref.system}:{self.repo}"


@dataclass(frozen=True, kw_only=True)
class ReadJob(Work):
    kind = "read-job"
    queue = QueueName.READS
    repo: int
    run: int
    row: int
    ref: RunRef
    job: Job

    @property
    def key(self) -> str:
        return f"read:{self.repo}:{self.row % READS_PER_REPO}"


@dataclass(frozen=True, kw_only=True)
class ProcessResults(Work):
    """Work out what follows from a run's stored facts."""

    kind = "settle-run"
    repo: int
    run: int

    @property
    def key(self) -> str:
        return f"settle:{self.run}"


@dataclass(frozen=True, kw_only=True)
class DecideRerun(Work):
    """Decide on a run's latest attempt, and make any rerun that is intended."""

    kind = "consider-rerun"
    repo: int
    run: int

    @property
    def key(self) -> str:
        return f"rerun:{self.run}"


@dataclass(frozen=True, kw_only=True)
class SyncComment(Work):
    kind = "update-report"
    debounce = 0.4
    repo: int
    pull: int

    @property
    def key(self) -> str:
        return f"report:{self.repo}:{self.pull}"


@dataclass(frozen=True, kw_only=True)
class SyncIssues(Work):
    kind = "review-issues"
    debounce = 0.4
    repo: int

    @property
    def key(self) -> str:
        return f"issues:{self.repo}"


@dataclass(frozen=True, kw_only=True)
class CheckMachines(Work):
    """See whether the runners and pools of a run have fallen sick, or recovered."""

    kind = "check-machines"
    installation: int
    run: int

    @property
    def key(self) -> str:
        return f"machines:{self.installation}"


@dataclass(frozen=True, kw_only=True)
class Maintenance(Work):
    """Done at start-up and at intervals: recover what was missed, and forget what is old."""

    kind = "upkeep"
    queue = QueueName.PERIODIC

    @property
    def key(self) -> str:
        return "upkeep"
