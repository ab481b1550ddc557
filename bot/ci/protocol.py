"""What Warpwatch needs from a CI system. Calls fail only with the errors of `models.errors`."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Protocol

from bot.models.errors import RefusedError, ServiceError
from bot.models.repos import Repo
from bot.models.runs import Job, JobNotes, PastRun, Run, RunRef, Status

# A zipped report is far smaller than this, so a larger artifact is a build's output.
MAX_REPORT_BYTES = 10 * 1024 * 1024


class Granularity(StrEnum):
    """What one rerun can cover."""

    ANY_JOBS = "any-jobs"
    """A rerun can cover any set of failed jobs."""
    ONE_OR_FAILED = "one-or-failed"
    """A rerun covers either one job or all the failed ones."""
    WHOLE_RUN = "whole-run"


class CutShortError(RefusedError):
    """A job's log or reports have been given as far as they can be, and more went unread."""


class PartlyListedError(ServiceError):
    """Only some past runs were listed. `runs` has those, and `cause` says why there may be more."""

    def __init__(self, cause: ServiceError, runs: Sequence[PastRun]) -> None:
        super().__init__(str(cause))
        self.cause = cause
        self.runs = runs


class Leads(Protocol):
    """What helps a system that serves many repositories to find the past runs of one."""

    def may_track(self, branch: str) -> bool:
        """Say whether a branch other than the default one may be tracked."""

    async def recent_commits(self) -> Sequence[str]:
        """Return some commits that are likely to have statuses."""

    async def status_links(self, sha: str) -> Sequence[str]:
        """Return the links of a commit's statuses, which are untrusted."""


class CISystem(Protocol):
    name: str
    """The system's name. It is stored as `RunRef.system`, so it must never change."""
    granularity: Granularity
    obeys_aliases: bool
    """Whether the system itself reruns on "retest this please", in which case we must not."""
    reruns_for: timedelta
    """How long after its start a run can still be rerun."""
    can_resend: bool
    """Whether it is safe to repeat a rerun request, because the system will not run it twice."""
    lists_by_date: bool
    """Whether listing a short span of past runs costs less than listing a long one."""

    def claim(self, repo: Repo, status: Status) -> RunRef | None:
        """Return a status's run if it is on this system and `repo` may use it. Sends no request."""

    async def fetch(self, repo: Repo, ref: RunRef) -> Run | None:
        """Fetch the run's present state, or None if there is none yet, as for a queued build."""

    def log(self, repo: Repo, ref: RunRef, job: Job) -> AsyncIterator[bytes]:
        """Stream a job's log. Raise `NotFoundError` if there is none, or none yet.

        If only a part is to be had, stream it and then raise `CutShortError`.
        """

    async def notes(self, repo: Repo, ref: RunRef, job: Job) -> JobNotes:
        """Return what the system reports about a failed or cancelled job outside its log."""

    def reports(self, repo: Repo, ref: RunRef, job: Job) -> AsyncIterator[AsyncIterator[bytes]]:
        """Stream each test or sanitizer report that is certainly this job's, as XML or a zip.

        Then raise `CutShortError` if others were left out, or `UnavailableError` if they may come.
        """

    async def has_newer(self, repo: Repo, run: Run) -> bool:
        """Say whether the run's branch has a later run of the same workflow."""

    async def rerun(self, repo: Repo, run: Run, jobs: Sequence[Job] | None) -> None:
        """Rerun the jobs, or the whole run if `jobs` is None. Each request is sent at most once.

        `run.jobs` has each job's latest attempt, so an adapter can tell if `jobs` is all that
        failed.
        """

    async def was_rerun(self, repo: Repo, run: Run) -> bool:
        """Say whether an attempt after `run.attempt` exists or is queued."""

    async def past_runs(
        self, repo: Repo, *, since: datetime, until: datetime, leads: Leads | None = None
    ) -> Sequence[PastRun]:
        """List the finished runs created in that span, oldest first."""


async def in_one_chunk(data: bytes) -> AsyncIterator[bytes]:
    yield data
