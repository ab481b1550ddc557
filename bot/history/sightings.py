"""Where a fingerprint has been seen."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Executable, and_, bindparam, false, func, select, true
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.database import batches
from bot.history.pulls import IS_A_STRANGERS
from bot.history.tables import CommitRow, FingerprintRow, JobRow, PullRow, RunRow, SightingRow
from bot.models.facts import Sighting
from bot.models.findings import Finding, Site
from bot.models.runs import Outcome
from bot.triage.passes import count_of_tests

MAX_SIGHTINGS = 100
MAX_FLIPS = 50
MIN_PULLS = 4  # Three authors make a failure widespread, and the limit may cut a fourth short.
WIDE_QUERY_FACTOR = 10  # A matrix can have 256 jobs, so a few pull requests may need many rows.
# A query for one fingerprint reads only its latest sightings, and one for many reads them all.
MAX_SINGLE_QUERIES = 200

ByFingerprint = dict[str, list[Sighting]]

_BASE_LANDED_AT = (
    select(CommitRow.landed_at)
    .where(CommitRow.repo_id == RunRow.repo_id, CommitRow.branch == PullRow.base)
    .where(CommitRow.sha == func.coalesce(RunRow.base_sha, PullRow.base_sha))
    .correlate(RunRow, PullRow)
    .scalar_subquery()
)
# These queries are built once, as building a statement costs more than running it.
JOINED = (
    select(
        *(SightingRow.at, SightingRow.flip_url, SightingRow.fingerprint),
        *(JobRow.id, JobRow.run_id, JobRow.run_at, JobRow.name, JobRow.url, JobRow.sha),
        *(JobRow.outcome, JobRow.branch, JobRow.pull, RunRow.workflow, RunRow.backfilled),
        *(JobRow.landed_at, PullRow.author, PullRow.base),
        *(PullRow.reached, IS_A_STRANGERS.label("stranger"), PullRow.stacked),
        _BASE_LANDED_AT.label("base_landed_at"),
    )
    .join_from(SightingRow, JobRow, JobRow.id == SightingRow.job_id)
    .join(RunRow, RunRow.id == SightingRow.run_id)
    .outerjoin(PullRow, and_(PullRow.repo_id == JobRow.repo_id, PullRow.number == JobRow.pull))
)


class _Latest:
    """The queries for the latest sightings that meet some conditions."""

    def __init__(self, *where: ColumnElement[bool]) -> None:
        ours = JOINED.where(SightingRow.repo_id == bindparam("repo"), *where)
        latest_first = SightingRow.at.desc()
        self.of_one = (
            ours.where(SightingRow.fingerprint == bindparam("fingerprint"))
            .order_by(latest_first)
            .limit(bindparam("limit"))
        )
        age = func.row_number().over(partition_by=SightingRow.fingerprint, order_by=latest_first)
        ranked = (
            ours.with_only_columns(
                SightingRow.fingerprint, SightingRow.job_id, SightingRow.flip_url, age.label("age")
            )
            .where(SightingRow.fingerprint.in_(bindparam("fingerprints")))
            .subquery()
        )
        self.of_many = select(ranked.c.fingerprint, ranked.c.job_id, ranked.c.flip_url).where(
            ranked.c.age <= bindparam("limit")
        )


_TRACKED = _Latest(SightingRow.tracked == true())
_FLIPPED = _Latest(SightingRow.flipped == true(), IS_A_STRANGERS.is_not(True))
_ON_PULLS = _Latest(
    SightingRow.tracked == false(),
    JobRow.pull != bindparam("besides"),
    SightingRow.at <= bindparam("until"),
)
_ONE = JOINED.where(
    SightingRow.job_id == bindparam("job"), SightingRow.fingerprint == bindparam("fingerprint")
)
_ON_PULL = SightingRow.run_id.in_(
    select(RunRow.id).where(RunRow.repo_id == bindparam("repo"), RunRow.pull == bindparam("pull"))
)
_FLIPS_ON_PULL = JOINED.where(_ON_PULL, SightingRow.flip_url.is_not(None))
_SHOWN_ON_PULL = select(SightingRow.fingerprint).where(_ON_PULL)
_EVER = datetime.max.replace(tzinfo=UTC)
_OF_SYMPTOM = (
    JOINED.where(SightingRow.repo_id == bindparam("repo"))
    .where(
        SightingRow.fingerprint.in_(
            select(FingerprintRow.fingerprint)
            .filter_by(repo_id=bindparam("repo"), symptom=bindparam("symptom"))
            .order_by(FingerprintRow.last_at.desc())
            .limit(MAX_SIGHTINGS)
        )
    )
    .order_by(SightingRow.at.desc())
    .limit(MAX_SIGHTINGS * 2)
)
_FINDINGS = select(SightingRow.fingerprint, SightingRow.job_id, SightingRow.finding).where(
    SightingRow.job_id.in_(bindparam("jobs")),
    SightingRow.fingerprint.in_(bindparam("fingerprints")),
)


async def on_tracked_branches(
    session: AsyncSession, repo_id: int, fingerprint: str
) -> list[Sighting]:
    return (await each_on_tracked_branches(session, repo_id, [fingerprint]))[fingerprint]


async def on_pulls(session: AsyncSession, repo_id: int, fingerprint: str) -> list[Sighting]:
    return (await each_on_pulls(session, repo_id, [fingerprint]))[fingerprint]


async def flips(session: AsyncSession, repo_id: int, fingerprint: str) -> list[Sighting]:
    return (await flips_of_each(session, repo_id, [fingerprint]))[fingerprint]


async def each_on_tracked_branches(
    session: AsyncSession, repo_id: int, fingerprints: Collection[str]
) -> ByFingerprint:
    return await _latest(session, _TRACKED, fingerprints, repo=repo_id, limit=MAX_SIGHTINGS)


async def each_on_pulls(
    session: AsyncSession,
    repo_id: int,
    fingerprints: Collection[str],
    *,
    besides: int = 0,
    until: datetime = _EVER,
) -> ByFingerprint:
    """Return the latest sightings on pull requests, and more if a wide matrix fills the limit."""
    key = {"repo": repo_id, "besides": besides, "until": until}
    found = await _latest(session, _ON_PULLS, fingerprints, **key, limit=MAX_SIGHTINGS)
    crowded = [
        fingerprint
        for fingerprint, seen in found.items()
        if len(seen) == MAX_SIGHTINGS and len({each.pull for each in seen}) < MIN_PULLS
    ]
    wide = MAX_SIGHTINGS * WIDE_QUERY_FACTOR
    return found | await _latest(session, _ON_PULLS, crowded, **key, limit=wide)


async def flips_of_each(
    session: AsyncSession, repo_id: int, fingerprints: Collection[str]
) -> ByFingerprint:
    return await _latest(session, _FLIPPED, fingerprints, repo=repo_id, limit=MAX_FLIPS)


async def flips_on_pull(session: AsyncSession, repo_id: int, number: int) -> ByFingerprint:
    """Return the flips on any push to a pull request, by fingerprint."""
    return _by_fingerprint(await _load(session, _FLIPS_ON_PULL, repo=repo_id, pull=number))


async def of_pull_runs(session: AsyncSession, repo_id: int, number: int) -> set[str]:
    """Return every fingerprint that a pull request has shown."""
    return set(await session.scalars(_SHOWN_ON_PULL, {"repo": repo_id, "pull": number}))


async def of_symptom(session: AsyncSession, repo_id: int, symptom: str) -> ByFingerprint:
    """Return the latest sightings of a fault that can wander, under any test."""
    return _by_fingerprint(await _load(session, _OF_SYMPTOM, repo=repo_id, symptom=symptom))


async def findings_in(
    session: AsyncSession, jobs: Mapping[str, Collection[int]]
) -> dict[str, dict[int, Finding]]:
    """Return what some jobs showed, by fingerprint and job. `jobs` are by fingerprint too."""
    found: dict[str, dict[int, Finding]] = defaultdict(dict)
    for keys in batches(key for key in jobs if jobs[key]):
        for ids in batches({job for key in keys for job in jobs[key]}):
            rows = await session.execute(_FINDINGS, {"jobs": ids, "fingerprints": keys})
            for key, job, finding in rows:
                found[key][job] = finding
    return found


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
        .where(SightingRow.repo_id == repo_id, SightingRow.fingerprint.in_(bindparam("batch")))
        .where(SightingRow.tracked == true(), SightingRow.at >= since)
        .subquery()
    )
    latest = select(seen.c.run_id).where(seen.c.age == 1).distinct()
    found: set[int] = set()
    for batch in batches(fingerprints):
        found.update(await session.scalars(latest, {"batch": batch}))
    return sorted(found)


async def widest(
    session: AsyncSession, bug: FingerprintRow, *, until: datetime | None = None
) -> tuple[tuple[Site, ...], int]:
    """Return the most sites seen in one recent run, and the most tests failed in one job.

    Merging the sites of several runs would count moved lines twice. With `until`, later sightings
    do not count, unless the first is among them.
    """
    by_run: dict[int, set[Site]] = defaultdict(set)
    example: set[Site] = set()
    tests = 0
    ours = SightingRow.repo_id == bug.repo_id, SightingRow.fingerprint == bug.fingerprint
    query = select(SightingRow.run_id, SightingRow.finding).where(*ours)
    if until and (first := await session.scalar(select(func.min(SightingRow.at)).where(*ours))):
        query = query.where(SightingRow.at <= max(first, until))
    else:
        example, tests = set(bug.finding.sites), count_of_tests(bug.finding)
    for tracked in (True, False):
        latest = query.filter_by(tracked=tracked).order_by(SightingRow.at.desc())
        for run, finding in await session.execute(latest.limit(MAX_SIGHTINGS)):
            by_run[run].update(finding.sites)
            tests = max(tests, count_of_tests(finding))
    sites = max([*by_run.values(), example], key=len)
    return tuple(sorted(sites)), tests


async def _latest(
    session: AsyncSession, query: _Latest, fingerprints: Collection[str], **values: object
) -> ByFingerprint:
    found: ByFingerprint = {fingerprint: [] for fingerprint in fingerprints}
    if len(found) <= MAX_SINGLE_QUERIES:
        for key, seen in found.items():
            seen += (s for _, s in await _load(session, query.of_one, fingerprint=key, **values))
        return found
    # These many fingerprints come from a few jobs, so one value serves all the sightings of a job.
    shared: dict[tuple[int, str | None], Sighting | None] = {}
    for batch in batches(found):
        for key, job, flip in await session.execute(
            query.of_many, {"fingerprints": batch, **values}
        ):
            if (job, flip) not in shared:
                row = (await session.execute(_ONE, {"job": job, "fingerprint": key})).first()
                shared[job, flip] = as_sighting(row) if row else None  # It may have been pruned.
            if sighting := shared[job, flip]:
                found[key].append(sighting)
    return {key: sorted(seen, key=latest_first) for key, seen in found.items()}


async def _load(
    session: AsyncSession, query: Executable, **values: object
) -> list[tuple[str, Sighting]]:
    rows = await session.execute(query, values)
    found = [(row.fingerprint, as_sighting(row)) for row in rows]
    return sorted(found, key=lambda pair: latest_first(pair[1]))


def _by_fingerprint(loaded: list[tuple[str, Sighting]]) -> ByFingerprint:
    found: ByFingerprint = {}
    for fingerprint, sighting in loaded:
        found.setdefault(fingerprint, []).append(sighting)
    return found


def as_sighting(row: Any) -> Sighting:
    """Convert a row of `JOINED`."""
    return Sighting(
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
        base=row.base,
        merged_into=row.reached,
        stranger=bool(row.stranger),
        stacked=bool(row.stacked) and row.reached is None,
        landed_at=row.landed_at,
        base_landed_at=row.base_landed_at,
        job_passed=row.outcome is Outcome.PASSED,
        flip_url=row.flip_url,
        backfilled=row.backfilled,
    )


def first_seen(sighting: Sighting) -> tuple[datetime, datetime, str]:
    return sighting.run_at, sighting.at, sighting.url


def best_example(sighting: Sighting) -> tuple[bool, bool, datetime, str]:
    """Put the first sighting on a tracked branch before all others, and a stranger's last."""
    return not sighting.branch, sighting.stranger, sighting.at, sighting.url


def latest_first(sighting: Sighting) -> tuple[float, str]:
    return -sighting.at.timestamp(), sighting.url
