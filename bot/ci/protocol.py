"""What Warpwatch needs from a CI system. Calls fail only with the errors of `models.errors`."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Protocol

from bot.models.errors import RefusedError
from bot.models.repos import Repo
from bot.models.runs import Job, JobNotes, Run, RunRef, Status


class Granularity(StrEnum):
    """What one rerun can cover."""

    ANY_JOBS = "any-jobs"
    """A rerun can cover any set of failed jobs."""
    ONE_OR_FAILED = "one-or-failed"
    """A rerun covers either one job or all the failed ones."""
    WHOLE_RUN = "whole-run"


class CutShortError(RefusedError):
    """A stream has given all that the system will show, and that is not the whole log."""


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
        """Stream each test or sanitizer report that is certainly this job's, as XML or a zip."""

    async def has_newer(self, repo: Repo, run: Run) -> bool:
        """Say whether the run's branch has a later run of the same workflow."""

    async def rerun(self, repo: Repo, run: Run, jobs: Sequence[Job] | None) -> None:
        """Rerun the jobs, or the whole run if `jobs` is None. Each request is sent at most once.

        `run.jobs` has each job's latest attempt, so an adapter can tell if `jobs` is all that
        failed.
        """

    async def was_rerun(self, repo: Repo, run: Run) -> bool:
        """Say whether an attempt after `run.attempt` exists or is queued."""

    async def past_runs(self, repo: Repo, *, since: datetime, until: datetime) -> Sequence[RunRef]:
        """List the finished runs created in that span, oldest first, if the system can."""
