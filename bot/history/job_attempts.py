"""Loads job attempts, together with what their logs showed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import Select, bindparam, select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.tables import JobRow, RunRow, SightingRow, TestSetRow
from bot.models.facts import JobAttempt, LogState, LogSummary, PassedTests
from bot.models.findings import Finding
from bot.models.runs import Steps
from bot.triage.passes import failed_tests

# Every event runs these queries, and building a statement costs more than running it.
WORKFLOW = select(RunRow.workflow).where(RunRow.id == JobRow.run_id).scalar_subquery()
_COLUMNS = (JobRow.__table__, WORKFLOW.label("workflow"))
JOBS = select(*_COLUMNS)
"""Add conditions to this query to select the rows that `complete` takes."""
_OF_RUNS = JOBS.where(JobRow.run_id.in_(bindparam("runs")))
_SIGHTINGS = (
    select(SightingRow.job_id, SightingRow.fingerprint, SightingRow.finding, SightingRow.flipped)
    .where(SightingRow.job_id.in_(bindparam("jobs")))
    .order_by(SightingRow.rank)
)
_SHOWN = select(SightingRow.job_id, SightingRow.fingerprint, SightingRow.flipped).where(
    SightingRow.job_id.in_(bindparam("jobs"))
)
_SHOWN_ONE = _SHOWN.where(SightingRow.fingerprint == bindparam("fingerprint"))
_TEST_SETS = select(TestSetRow.digest, TestSetRow.packed).where(
    TestSetRow.repo_id == bindparam("repo"), TestSetRow.digest.in_(bindparam("digests"))
)
_NO_SUMMARY = LogSummary()
_NO_STEPS = Steps()
_NO_TESTS = PassedTests()


async def of_runs(
    session: AsyncSession, run_ids: Collection[int], *, with_tests: bool = False
) -> list[JobAttempt]:
    if not run_ids:
        return []
    rows = await session.execute(_OF_RUNS, {"runs": list(run_ids)})
    return await complete(session, rows.all(), with_tests=with_tests)


async def by_id(session: AsyncSession, ids: Collection[int]) -> list[JobAttempt]:
    return await load(session, select(JobRow).where(JobRow.id.in_(ids))) if ids else []


async def load(
    session: AsyncSession,
    query: Select[JobRow],
    *,
    with_tests: bool = False,
    only: Mapping[str, Sequence[Finding]] | None = None,
) -> list[JobAttempt]:
    rows = await session.execute(query.with_only_columns(*_COLUMNS))
    return await complete(session, rows.all(), with_tests=with_tests, only=only)


async def complete(
    session: AsyncSession,
    rows: Sequence[Any],
    *,
    with_tests: bool = False,
    only: Mapping[str, Sequence[Finding]] | None = None,
) -> list[JobAttempt]:
    """Turn job rows into attempts, oldest first.

    A job can have thousands of causes. With `only`, no stored finding is loaded: a job that showed
    one of its fingerprints is given the findings listed under it.
    """
    causes: dict[int, dict[str, Finding]] = defaultdict(dict)
    flipped = defaultdict(set)
    if read := [row.id for row in rows if row.log is not LogState.NOT_NEEDED]:
        for job, fingerprint, finding, flip in await _sightings(session, read, only):
            causes[job][fingerprint] = finding
            if flip:
                flipped[job].add(fingerprint)
    tests = await _test_sets(session, rows) if with_tests else {}
    if tests and only is not None:
        wanted = {
            test for each in only.values() for finding in each for test in failed_tests(finding)
        }
        tests = {digest: passed.among(wanted) for digest, passed in tests.items() if wanted}
    attempts = [
        JobAttempt(
            id=row.id,
            run=row.run_id,
            run_at=row.run_at,
            workflow=row.workflow,
            name=row.name,
            attempt=row.attempt,
            outcome=row.outcome,
            url=row.url,
            sha=row.sha,
            landed_at=row.landed_at,
            at=row.at,
            took=timedelta(seconds=row.seconds),
            runner=row.runner,
            pool=row.pool,
            environment=row.environment,
            soft_failed=row.soft_failed,
            tolerated=row.tolerated,
            steps=row.steps or _NO_STEPS,
            log=row.log,
            private_to=row.private_to,
            summary=row.summary or _NO_SUMMARY,
            causes=causes[row.id],
            flipped=frozenset(flipped[row.id]),
            ran_tests=bool(row.passed_tests or (row.summary and row.summary.programs)),
            passed=tests.get(row.passed_tests, _NO_TESTS),
        )
        for row in rows
    ]
    return sorted(attempts, key=lambda each: (each.order, each.name, each.url))


async def _sightings(
    session: AsyncSession, jobs: list[int], only: Mapping[str, Sequence[Finding]] | None
) -> Iterable[Sequence[Any]]:
    if only is None:
        return await session.execute(_SIGHTINGS, {"jobs": jobs})
    query = _SHOWN_ONE if len(only) == 1 else _SHOWN
    rows = await session.execute(query, {"jobs": jobs, "fingerprint": next(iter(only))})
    return [
        (job, finding.fingerprint, finding, flip)
        for job, key, flip in rows
        for finding in only.get(key, ())
    ]


async def _test_sets(session: AsyncSession, rows: Sequence[Any]) -> dict[str | None, PassedTests]:
    digests = {row.passed_tests for row in rows} - {None}
    if not digests:
        return {}
    found = await session.execute(_TEST_SETS, {"repo": rows[0].repo_id, "digests": list(digests)})
    return {digest: PassedTests(packed) for digest, packed in found}
