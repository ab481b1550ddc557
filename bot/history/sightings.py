"""Where a fingerprint has been seen. Every query is a bounded range of one index."""

from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime

from sqlalchemy import Executable, and_, bindparam, false, func, select, true
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.tables import FingerprintRow, JobRow, PullRow, RunRow, SightingRow
from bot.models.facts import Sighting
from bot.models.findings import Kind, Site
from bot.models.repos import PullState
from bot.models.runs import Outcome

MAX_SIGHTINGS = 100
MAX_FLIPS = 50
MIN_PULLS = 4  # Three authors make a failure widespread, and the limit may cut a fourth short.
WIDE_QUERY_FACTOR = 10  # A matrix can have 256 jobs, so a few pull requests may need many rows.

# These queries are built once, as building a statement costs more than running it.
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
_LATEST = (
    _JOINED.where(
        SightingRow.repo_id == bindparam("repo"),
        SightingRow.fingerprint == bindparam("fingerprint"),
    )
    .order_by(SightingRow.at.desc())
    .limit(bindparam("limit"))
)
_TRACKED = _LATEST.where(SightingRow.tracked == true())
_FLIPPED = _LATEST.where(SightingRow.flipped == true())
_ON_PULLS = _LATEST.where(
    SightingRow.tracked == false(),
    JobRow.pull != bindparam("besides"),
    SightingRow.at <= bindparam("until"),
)
_ON_PULL = SightingRow.run_id.in_(
    select(RunRow.id).where(RunRow.repo_id == bindparam("repo"), RunRow.pull == bindparam("pull"))
)
_FLIPS_ON_PULL = _JOINED.where(_ON_PULL, SightingRow.flip_url.is_not(None))
_SHOWN_ON_PULL = select(SightingRow.fingerprint).where(_ON_PULL)
_EVER = datetime.max.replace(tzinfo=UTC)
_ABOUT_THE_CODE = [kind for kind in Kind if not kind.is_machine and kind is not Kind.UNKNOWN]


async def on_tracked_branches(
    session: AsyncSession, repo_id: int, fingerprint: str
) -> list[Sighting]:
    key = {"repo": repo_id, "fingerprint": fingerprint}
    return await _latest(session, _TRACKED, **key, limit=MAX_SIGHTINGS)


async def on_pulls(
    session: AsyncSession,
    repo_id: int,
    fingerprint: str,
    *,
    besides: int = 0,
    until: datetime = _EVER,
) -> list[Sighting]:
    """Return the latest sightings on pull requests, and more if a wide matrix fills the limit."""
    key = {"repo": repo_id, "fingerprint": fingerprint, "besides": besides, "until": until}
    found = await _latest(session, _ON_PULLS, **key, limit=MAX_SIGHTINGS)
    if len(found) == MAX_SIGHTINGS and len({each.pull for each in found}) < MIN_PULLS:
        return await _latest(session, _ON_PULLS, **key, limit=MAX_SIGHTINGS * WIDE_QUERY_FACTOR)
    return found


async def flips(session: AsyncSession, repo_id: int, fingerprint: str) -> list[Sighting]:
    return await _latest(session, _FLIPPED, repo=repo_id, fingerprint=fingerprint, limit=MAX_FLIPS)


async def flips_on_pull(
    session: AsyncSession, repo_id: int, number: int
) -> dict[str, list[Sighting]]:
    """Return the flips on any push to a pull request, by fingerprint."""
    found: dict[str, list[Sighting]] = {}
    for fingerprint, flip in await _load(session, _FLIPS_ON_PULL, repo=repo_id, pull=number):
        found.setdefault(fingerprint, []).append(flip)
    return found


async def of_pull_runs(session: AsyncSession, repo_id: int, number: int) -> set[str]:
    """Return every fingerprint that a pull request has shown."""
    return set(await session.scalars(_SHOWN_ON_PULL, {"repo": repo_id, "pull": number}))


_BEARS_ON_BASE = and_(
    PullRow.base == bindparam("base"),
    RunRow.pull_head == PullRow.head_sha,
    SightingRow.flip_url.is_(None),
    select(FingerprintRow.kind)
    .where(
        FingerprintRow.repo_id == bindparam("repo"),
        FingerprintRow.fingerprint == SightingRow.fingerprint,
    )
    .scalar_subquery()
    .in_(_ABOUT_THE_CODE),
)
_OPEN_PULLS_SHOWING = select(PullRow.number).where(
    PullRow.repo_id == bindparam("repo"),
    PullRow.state == PullState.OPEN,
    select(RunRow.id)
    .join(SightingRow, SightingRow.run_id == RunRow.id)
    .where(RunRow.repo_id == PullRow.repo_id, RunRow.pull == PullRow.number)
    .where(RunRow.backfilled == false(), SightingRow.at >= bindparam("since"))
    .where(SightingRow.fingerprint.in_(bindparam("fingerprints")) | _BEARS_ON_BASE)
    .limit(1)  # With EXISTS instead, PostgreSQL may read every sighting.
    .scalar_subquery()
    .is_not(None),
)


async def open_pulls_showing(
    session: AsyncSession,
    repo_id: int,
    *,
    since: datetime,
    fingerprints: Collection[str],
    base: str | None = None,
) -> list[int]:
    """Return the open pull requests with one of `fingerprints`, or a cause `base` could share."""
    values = {"repo": repo_id, "since": since, "fingerprints": list(fingerprints), "base": base}
    return sorted(await session.scalars(_OPEN_PULLS_SHOWING, values))


async def latest_branch_runs(
    session: AsyncSession, repo_id: int, *, since: datetime, fingerprints: Collection[str]
) -> list[int]:
    """Return the latest run to show each fingerprint, in each tracked branch's workflows."""
    age = func.row_number().over(
        partition_by=(SightingRow.fingerprint, RunRow.branch, RunRow.workflow),
        order_by=RunRow.created_at.desc(),
    )
    seen = (
        select(SightingRow.run_id, age.label("age"))
        .join(RunRow, RunRow.id == SightingRow.run_id)
        .where(SightingRow.repo_id == repo_id, SightingRow.fingerprint.in_(fingerprints))
        .where(SightingRow.tracked == true(), SightingRow.at >= since)
        .subquery()
    )
    return sorted(set(await session.scalars(select(seen.c.run_id).where(seen.c.age == 1))))


async def widest_sites(session: AsyncSession, bug: FingerprintRow) -> tuple[Site, ...]:
    """Return the most sites seen in one recent run. Merging runs would count moved lines twice."""
    by_run: dict[int, set[Site]] = defaultdict(set)
    for tracked in (True, False):
        rows = await session.execute(
            select(SightingRow.run_id, SightingRow.finding)
            .where(SightingRow.repo_id == bug.repo_id, SightingRow.fingerprint == bug.fingerprint)
            .where(SightingRow.tracked == tracked)
            .order_by(SightingRow.at.desc())
            .limit(MAX_SIGHTINGS)
        )
        for run, finding in rows:
            by_run[run].update(finding.sites)
    widest = max([*by_run.values(), set(bug.finding.sites)], key=len)
    return tuple(sorted(widest))


async def _latest(session: AsyncSession, query: Executable, **values: object) -> list[Sighting]:
    return [sighting for _, sighting in await _load(session, query, **values)]


async def _load(
    session: AsyncSession, query: Executable, **values: object
) -> list[tuple[str, Sighting]]:
    rows = await session.execute(query, values)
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
