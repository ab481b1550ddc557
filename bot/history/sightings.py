"""Where a fingerprint has been seen. Every query is a bounded range of one index."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, and_, false, select, true
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.tables import JobRow, PullRow, RunRow, SightingRow
from bot.models.evidence import Sighting
from bot.models.repos import PullState
from bot.models.runs import Outcome

_JOINED = (
    select(
        *(SightingRow.at, SightingRow.flip_url, SightingRow.fingerprint),
        *(JobRow.id, JobRow.run_id, JobRow.run_at, JobRow.name, JobRow.url, JobRow.sha),
        *(JobRow.outcome, JobRow.branch, JobRow.pull, RunRow.workflow, RunRow.backfilled),
        *(PullRow.author, PullRow.state, PullRow.base),
    )
    .join_from(SightingRow, JobRow, JobRow.id == SightingRow.job_id)
    .join(RunRow, RunRow.id == SightingRow.run_id)
    .outerjoin(PullRow, and_(PullRow.repo_id == JobRow.repo_id, PullRow.number == JobRow.pull))
)


async def on_tracked_branches(
    session: AsyncSession, repo_id: int, fingerprint: str, *, most: int
) -> list[Sighting]:
    return await _latest(session, repo_id, fingerprint, SightingRow.tracked == true(), most=most)


async def on_pulls(
    session: AsyncSession,
    repo_id: int,
    fingerprint: str,
    *,
    most: int,
    besides: int = 0,
    until: datetime | None = None,
) -> list[Sighting]:
    where = [SightingRow.tracked == false(), JobRow.pull != besides]
    if until:
        where.append(SightingRow.at <= until)
    return await _latest(session, repo_id, fingerprint, *where, most=most)


async def flips(
    session: AsyncSession, repo_id: int, fingerprint: str, *, most: int
) -> list[Sighting]:
    return await _latest(session, repo_id, fingerprint, SightingRow.flipped == true(), most=most)


async def flips_on_pull(
    session: AsyncSession, repo_id: int, number: int
) -> dict[str, list[Sighting]]:
    """On any of its pushes, by fingerprint."""
    runs = select(RunRow.id).where(RunRow.repo_id == repo_id, RunRow.pull == number)
    found: dict[str, list[Sighting]] = {}
    ours = (SightingRow.run_id.in_(runs), SightingRow.flip_url.is_not(None))
    for fingerprint, flip in await _load(session, *ours):
        found.setdefault(fingerprint, []).append(flip)
    return found


async def of_pull_runs(session: AsyncSession, repo_id: int, number: int) -> set[str]:
    """Every fingerprint that a pull request has shown."""
    runs = select(RunRow.id).where(RunRow.repo_id == repo_id, RunRow.pull == number)
    query = select(SightingRow.fingerprint).where(SightingRow.run_id.in_(runs))
    return set(await session.scalars(query))


async def open_pulls_showing(
    session: AsyncSession,
    repo_id: int,
    *,
    since: datetime,
    fingerprints: Collection[str],
    base: str | None = None,
) -> list[int]:
    """Those that have shown one of `fingerprints`, or show any cause and merge into `base`."""
    concerned: ColumnElement[bool] = SightingRow.fingerprint.in_(fingerprints)
    if base:
        concerned = concerned | ((PullRow.base == base) & (RunRow.pull_head == PullRow.head_sha))
    shows = (
        select(RunRow.id)
        .join(SightingRow, SightingRow.run_id == RunRow.id)
        .where(RunRow.repo_id == PullRow.repo_id, RunRow.pull == PullRow.number)
        .where(SightingRow.at >= since, concerned)
    )
    query = select(PullRow.number).where(
        PullRow.repo_id == repo_id, PullRow.state == PullState.OPEN, shows.exists()
    )
    return sorted(await session.scalars(query))


async def _latest(
    session: AsyncSession, repo_id: int, fingerprint: str, *where: ColumnElement[bool], most: int
) -> list[Sighting]:
    ours = (SightingRow.repo_id == repo_id, SightingRow.fingerprint == fingerprint)
    return [sighting for _, sighting in await _load(session, *ours, *where, most=most)]


async def _load(
    session: AsyncSession, *where: ColumnElement[bool], most: int | None = None
) -> list[tuple[str, Sighting]]:
    rows = await session.execute(_JOINED.where(*where).order_by(SightingRow.at.desc()).limit(most))
    found = [
        (
            row.fingerprint,
            Sighting(
                execution=row.id,
                run=row.run_id,
                run_at=row.run_at,
                at=row.at,
                job=row.name,
                workflow=row.workflow,
                url=row.url,
                sha=row.sha,
                branch=row.branch,
                pull=row.pull,
                author=row.author,
                merged_into=row.base if row.state is PullState.MERGED else None,
                job_passed=row.outcome is Outcome.PASSED,
                flip_url=row.flip_url,
                backfilled=row.backfilled,
            ),
        )
        for row in rows
    ]
    return sorted(found, key=lambda pair: latest_first(pair[1]))


def latest_first(sighting: Sighting) -> tuple[float, str]:
    return -sighting.at.timestamp(), sighting.url
