"""Loading executions with what their logs showed."""

from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import Select, select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.tables import JobRow, SightingRow, TestSetRow
from bot.models.evidence import Execution, LogState, LogSummary, PassedTests
from bot.models.runs import Outcome


async def of_runs(
    session: AsyncSession, run_ids: Collection[int], *, with_tests: bool = False
) -> list[Execution]:
    query = select(JobRow).where(JobRow.run_id.in_(run_ids))
    return await load(session, query, with_tests=with_tests) if run_ids else []


async def by_id(session: AsyncSession, ids: Collection[int]) -> list[Execution]:
    return await load(session, select(JobRow).where(JobRow.id.in_(ids))) if ids else []


async def load(
    session: AsyncSession, query: Select[JobRow], *, with_tests: bool = False
) -> list[Execution]:
    """Oldest first. Passed tests matter only in a job that failed, so only those have them."""
    rows = list(await session.scalars(query))
    sightings = defaultdict(list)
    if read := [row.id for row in rows if row.log is not LogState.NOT_NEEDED]:
        found = select(SightingRow).where(SightingRow.job_id.in_(read)).order_by(SightingRow.rank)
        for sighting in await session.scalars(found):
            sightings[sighting.job_id].append(sighting)
    tests = await _test_sets(session, rows) if with_tests else {}
    executions = [
        Execution(
            id=row.id,
            run=row.run_id,
            run_at=row.run_at,
            name=row.name,
            attempt=row.attempt,
            outcome=row.outcome,
            url=row.url,
            sha=row.sha,
            at=row.at,
            runner=row.runner,
            pool=row.pool,
            soft_failed=row.soft_failed,
            log=row.log,
            summary=row.summary or _NO_SUMMARY,
            causes={each.fingerprint: each.finding for each in sightings[row.id]},
            flipped=frozenset(each.fingerprint for each in sightings[row.id] if each.flipped),
            passed=tests.get(row.passed_tests, _NO_TESTS),
        )
        for row in rows
    ]
    return sorted(executions, key=lambda each: (each.order, each.name, each.url))


_NO_SUMMARY = LogSummary()
_NO_TESTS = PassedTests()


async def _test_sets(session: AsyncSession, rows: list[JobRow]) -> dict[str | None, PassedTests]:
    digests = {row.passed_tests for row in rows if row.outcome is Outcome.FAILED} - {None}
    if not digests:
        return {}
    found = await session.execute(
        select(TestSetRow.digest, TestSetRow.packed).where(
            TestSetRow.repo_id == rows[0].repo_id, TestSetRow.digest.in_(digests)
        )
    )
    return {digest: PassedTests(packed) for digest, packed in found}
