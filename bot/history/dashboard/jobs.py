"""A job attempt as a line of a list: when and where it ran, and what its log showed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from bot.history.health.scope import Scope
from bot.history.tables import JobRow, SightingRow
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
        )
        for job in await session.scalars(select(JobRow).where(JobRow.id.in_(ids)))
    }
    return {job_id: lines[job_id] for job_id in ids if job_id in lines}


def _cause(finding: Finding, flip_url: str | None) -> Cause:
    return Cause(finding.fingerprint, finding.title, finding.test, flip_url)
