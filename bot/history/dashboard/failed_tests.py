"""Searches the tests that have failed, and gives one test's history."""

from dataclasses import dataclass, replace
from datetime import date

from sqlalchemy import func, select

from bot.history.dashboard.jobs import JobLine, job_lines
from bot.history.health.scope import Day, Page, Paging, Scope
from bot.history.tables import FailedTestRow
from bot.history.tables.daily_counts import DailyCountRow, Measure
from bot.models.findings import TestOutcome


@dataclass(frozen=True)
class MatchingTest:
    name: str
    failures: int
    last_failed: date


@dataclass(frozen=True)
class Search:
    tests: Page[MatchingTest]


@dataclass(frozen=True)
class Incident:
    outcome: TestOutcome
    victim: bool
    job: JobLine
    """The job, with only this test's causes if the log names any."""


@dataclass(frozen=True)
class FailureHistory:
    name: str
    trend: list[Day]
    failures: Page[Incident]


async def search(scope: Scope, words: str, paging: Paging) -> Search:
    """Find the failed tests whose names hold all `words` in any case, most failures first."""
    total = func.sum(DailyCountRow.value)
    rows = await scope.session.execute(
        select(DailyCountRow.name, total, func.max(DailyCountRow.day))
        .where(scope.counted(Measure.TEST_FAILURES))
        .where(*(DailyCountRow.name.icontains(word, autoescape=True) for word in words.split()))
        .group_by(DailyCountRow.name)
        .order_by(total.desc(), DailyCountRow.name)
        .offset(paging.offset)
        .limit(paging.limit)
    )
    return Search(paging.of([MatchingTest(name, int(count), day) for name, count, day in rows]))


async def history(scope: Scope, name: str, paging: Paging) -> FailureHistory:
    found = await scope.session.scalars(
        select(FailedTestRow)
        .where(FailedTestRow.repo_id == scope.repo.id, FailedTestRow.name == name)
        .order_by(FailedTestRow.at.desc(), FailedTestRow.job_id.desc())
        .offset(paging.offset)
        .limit(paging.limit)
    )
    failures = {row.job_id: row for row in found}
    incidents = []
    for job_id, job in (await job_lines(scope.session, list(failures))).items():
        causes = [cause for cause in job.causes if cause.test == name] or job.causes
        row = failures[job_id]
        incidents.append(Incident(row.outcome, row.victim, replace(job, causes=causes)))
    return FailureHistory(name, await trend(scope, name), paging.of(incidents))


async def trend(scope: Scope, name: str) -> list[Day]:
    return await scope.daily({"failures": Measure.TEST_FAILURES}, DailyCountRow.name == name)
