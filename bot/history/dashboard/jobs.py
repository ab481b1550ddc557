"""A job attempt as a line of a list: when and where it ran, and what its log showed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from bot.history.health.scope import Scope
from bot.history.tables import JobRow, SightingRow
from bot.models.facts import LogState
from bot.models.findings import Finding
from bot.models.runs import Outcome
from bot.triage.privacy.views import for_the_public

MAX_CAUSES = 200  # A log can have 10,000, and a page lists many logs.


@dataclass(frozen=True)
class Cause:
    fingerprint: str
    title: str
    test: str | None
    flip_url: str | None
    """The job on the same commit in which the cause was then absent."""


@dataclass(frozen=True)
class Rerun:
    """How a failed job did later in its run: its first pass, or else its latest attempt."""

    outcome: Outcome
    url: str


@dataclass(frozen=True, kw_only=True)
class JobLine:
    at: datetime
    job: str
    attempt: int
    outcome: Outcome
    url: str
    branch: str | None
    pull: int | None
    sha: str | None
    pool: str | None
    runner: str | None
    causes: list[Cause]
    has_log: bool
    """It is false if the CI system has no log of the job, as when its runner was lost."""
    rerun: Rerun | None


async def job_lines(scope: Scope, ids: Sequence[int], *, including: str = "") -> dict[int, JobLine]:
    """Return the jobs' lines in the order of `ids`, without any job that was just pruned.

    A line lists its job's first causes, and the fingerprint `including` wherever it ranks.
    """
    session, causes = scope.session, defaultdict(list)
    listed = (SightingRow.rank < MAX_CAUSES) | (SightingRow.fingerprint == including)
    seen = select(SightingRow).where(SightingRow.job_id.in_(ids), listed)
    for sighting in await session.scalars(seen.order_by(SightingRow.rank)):
        finding = for_the_public(sighting.finding, scope.withheld)
        causes[sighting.job_id].append(_cause(finding, sighting.flip_url))
    jobs = list(await session.scalars(select(JobRow).where(JobRow.id.in_(ids))))
    reruns = await _reruns(scope, [job for job in jobs if job.outcome is Outcome.FAILED])
    lines = {
        job.id: JobLine(
            at=job.at,
            job=job.name,
            attempt=job.attempt,
            outcome=job.outcome,
            url=job.url,
            branch=job.branch,
            pull=job.pull,
            sha=job.sha,
            pool=None if job.private_to in scope.withheld else job.pool,
            runner=None if job.private_to in scope.withheld else job.runner,
            causes=causes[job.id],
            has_log=job.log is not LogState.MISSING,
            rerun=reruns.get(job.id),
        )
        for job in jobs
    }
    return {job_id: lines[job_id] for job_id in ids if job_id in lines}


async def _reruns(scope: Scope, failed: Sequence[JobRow]) -> dict[int, Rerun]:
    if not failed:
        return {}
    again = defaultdict(list)
    for job in await scope.session.execute(
        select(JobRow.run_id, JobRow.name, JobRow.attempt, JobRow.outcome, JobRow.url)
        .where(JobRow.run_id.in_({job.run_id for job in failed}), JobRow.attempt > 1)
        .where(JobRow.outcome != Outcome.SKIPPED)
        .order_by(JobRow.attempt)
    ):
        again[job.run_id, job.name].append(job)
    found = {}
    for each in failed:
        if later := [job for job in again[each.run_id, each.name] if job.attempt > each.attempt]:
            last = next((job for job in later if job.outcome is Outcome.PASSED), later[-1])
            found[each.id] = Rerun(last.outcome, last.url)
    return found


def _cause(finding: Finding, flip_url: str | None) -> Cause:
    return Cause(finding.fingerprint, finding.title, finding.test, flip_url)
