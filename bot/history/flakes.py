"""The history that commands ask about: of a test, of the worst flakes, and of one bug's sites."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, case, func, select, true
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.tables import FailedTestRow, FingerprintRow, JobRow, RunRow, SightingRow
from bot.models.findings import Site, TestOutcome
from bot.models.runs import Outcome

MAX_FAILURES = 2000  # of one test; past that, its count is hardly the point
RECENT_SIGHTINGS = 100


@dataclass(frozen=True)
class Offender:
    bug: FingerprintRow
    failures: int
    flips: int


@dataclass(frozen=True, kw_only=True)
class TestFailure:
    __test__ = False  # pytest would collect it by its name

    job: int
    at: datetime
    url: str
    branch: str | None
    pull: int | None
    victim: bool
    passed_on_retry: bool


async def worst(
    session: AsyncSession, repo_id: int, *, since: datetime, most: int
) -> list[Offender]:
    """The bugs that have flipped most often."""
    flippers = select(FingerprintRow.fingerprint).where(
        FingerprintRow.repo_id == repo_id, FingerprintRow.ever_flipped
    )
    found = await _offenders(session, repo_id, since, SightingRow.fingerprint.in_(flippers))
    return [each for each in found if each.flips][:most]


async def of_test(
    session: AsyncSession, repo_id: int, test: str, *, since: datetime
) -> list[Offender]:
    """The ways in which it has failed."""
    fingerprints = await fingerprints_of_test(session, repo_id, test)
    return await _offenders(session, repo_id, since, SightingRow.fingerprint.in_(fingerprints))


async def fingerprints_of_test(session: AsyncSession, repo_id: int, test: str) -> list[str]:
    query = select(FingerprintRow.fingerprint, FingerprintRow.finding).where(
        FingerprintRow.repo_id == repo_id
    )
    return [key for key, finding in await session.execute(query) if finding.test == test]


async def tests_like(
    session: AsyncSession, repo_id: int, part: str, *, since: datetime, most: int
) -> list[str]:
    """Failed tests whose names hold `part` in any letter case, the shortest first."""
    names = await session.scalars(
        select(FailedTestRow.name)
        .where(FailedTestRow.repo_id == repo_id, FailedTestRow.at >= since)
        .where(FailedTestRow.name.icontains(part, autoescape=True))
        .group_by(FailedTestRow.name)
        .order_by(func.length(FailedTestRow.name), FailedTestRow.name)
        .limit(most)
    )
    return list(names)


async def failures(
    session: AsyncSession, repo_id: int, test: str, *, since: datetime
) -> list[TestFailure]:
    """Latest first."""
    rows = await session.execute(
        select(FailedTestRow, JobRow.url, JobRow.branch, JobRow.pull)
        .join(JobRow, JobRow.id == FailedTestRow.job_id)
        .where(FailedTestRow.repo_id == repo_id, FailedTestRow.name == test)
        .where(FailedTestRow.at >= since)
        .order_by(FailedTestRow.at.desc())
        .limit(MAX_FAILURES)
    )
    return [
        TestFailure(
            job=row.job_id,
            at=row.at,
            url=url,
            branch=branch,
            pull=pull,
            victim=row.victim,
            passed_on_retry=row.outcome is TestOutcome.FLAKY,
        )
        for row, url, branch, pull in rows
    ]


async def widest_sites(session: AsyncSession, bug: FingerprintRow) -> tuple[Site, ...]:
    """The most that one recent run has shown. Across runs, a line that moved would count twice."""
    by_run: dict[int, set[Site]] = defaultdict(set)
    for tracked in (True, False):
        rows = await session.execute(
            select(SightingRow.run_id, SightingRow.finding)
            .where(SightingRow.repo_id == bug.repo_id, SightingRow.fingerprint == bug.fingerprint)
            .where(SightingRow.tracked == tracked)
            .order_by(SightingRow.at.desc())
            .limit(RECENT_SIGHTINGS)
        )
        for run, finding in rows:
            by_run[run].update(finding.sites)
    widest = max([*by_run.values(), set(bug.finding.sites)], key=len)
    return tuple(sorted(widest))


async def has_later_result(session: AsyncSession, run: RunRow) -> bool:
    """Whether a later run of its workflow has passed or failed on its tracked branch."""
    later = select(RunRow.id).where(
        RunRow.repo_id == run.repo_id,
        RunRow.branch == run.branch,
        RunRow.workflow == run.workflow,
        RunRow.created_at > run.created_at,
        RunRow.outcome.in_((Outcome.PASSED, Outcome.FAILED)),
    )
    return await session.scalar(later.limit(1)) is not None


async def _offenders(
    session: AsyncSession, repo_id: int, since: datetime, which: ColumnElement[bool]
) -> list[Offender]:
    flips = func.count(case((SightingRow.flipped == true(), 1)))
    counts = (
        select(SightingRow.fingerprint, func.count().label("failures"), flips.label("flips"))
        .where(SightingRow.repo_id == repo_id, SightingRow.at >= since, which)
        .group_by(SightingRow.fingerprint)
        .subquery()
    )
    rows = await session.execute(
        select(FingerprintRow, counts.c.failures, counts.c.flips)
        .join(counts, counts.c.fingerprint == FingerprintRow.fingerprint)
        .where(FingerprintRow.repo_id == repo_id)
        .order_by(counts.c.flips.desc(), counts.c.failures.desc(), FingerprintRow.fingerprint)
    )
    return [Offender(*row) for row in rows]
