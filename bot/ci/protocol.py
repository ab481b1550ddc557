"""What Warpwatch needs from a CI system. Calls fail only with the errors of `models.errors`."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Protocol

from bot.models.repos import Repo
from bot.models.runs import Job, JobNotes, Run, RunRef, Status


class Granularity(StrEnum):
    """What one rerun can cover."""

    ANY_JOBS = "any-jobs"
    """Any set of failed jobs."""
    ONE_OR_FAILED = "one-or-failed"
    """One job, or all the failed ones."""
    WHOLE_RUN = "whole-run"


class CISystem(Protocol):
    name: str
    """Stored as `RunRef.system`, so it never changes."""
    granularity: Granularity
    obeys_aliases: bool
    """Its set-ups act on "retest this please" themselves, so we must not."""
    reruns_for: timedelta
    """How long after it began a run can be rerun."""
    can_resend: bool
    """A second request for the same rerun is refused rather than run twice."""

    def claim(self, repo: Repo, status: Status) -> RunRef | None:
        """The run that a status is about, if it is ours and `repo` may use us. No request."""

    async def fetch(self, repo: Repo, ref: RunRef) -> Run | None:
        """The run as it stands now. None if there is nothing to record, as for a queued build."""

    def log(self, repo: Repo, ref: RunRef, job: Job) -> AsyncIterator[bytes]:
        """Stream a job's log. `NotFoundError` if there is none, or none yet."""

    async def notes(self, repo: Repo, ref: RunRef, job: Job) -> JobNotes:
        """What the system says of a failed or cancelled job, outside its log."""

    def reports(self, repo: Repo, ref: RunRef, job: Job) -> AsyncIterator[AsyncIterator[bytes]]:
        """Stream each test or sanitizer report that is surely this job's: XML, or a zip of it."""

    async def has_newer(self, repo: Repo, run: Run) -> bool:
        """Whether its branch has a later run of the same workflow."""

    async def rerun(self, repo: Repo, run: Run, jobs: Sequence[Job] | None) -> None:
        """Run those jobs again, or with None the whole run. Sends each request at most once.

        `run.jobs` holds the latest execution of each job, so an adapter can tell "all the failed".
        """

    async def was_rerun(self, repo: Repo, run: Run) -> bool:
        """Whether an attempt after `run.attempt` exists or is queued."""

    async def past_runs(self, repo: Repo, *, since: datetime, until: datetime) -> Sequence[RunRef]:
        """Finished runs created in that span, oldest first; none if the system cannot list them."""
