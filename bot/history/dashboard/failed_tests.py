"""Searches the tests that have failed, and gives one test's history."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time

from sqlalchemy import Date, Subquery, func, literal, select

from bot.history.dashboard.jobs import JobLine, job_lines
from bot.history.health.failed_tests import shown_name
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
    counts = _counts(scope).c
    total = func.sum(counts.value)
    rows = await scope.session.execute(
        select(counts.name, total, func.max(counts.day))
        .where(*(counts.name.icontains(word, autoescape=True) for word in words.split()))
        .group_by(counts.name)
        .order_by(total.desc(), counts.name)
        .offset(paging.offset)
        .limit(paging.limit)
    )
    return Search(paging.of([MatchingTest(name, int(count), day) for name, count, day in rows]))


async def history(scope: Scope, name: str, paging: Paging) -> FailureHistory:
    found = await scope.session.scalars(
        select(FailedTestRow)
        .where(FailedTestRow.repo_id == scope.repo.id, shown_name(scope) == name)
        .order_by(FailedTestRow.at.desc(), FailedTestRow.job_id.desc())
        .offset(paging.offset)
        .limit(paging.limit)
    )
    failures = {row.job_id: row for row in found}
    incidents = []
    for job_id, job in (await job_lines(scope, list(failures))).items():
        causes = [cause for cause in job.causes if cause.test == name] or job.causes
        row = failures[job_id]
        incidents.append(Incident(row.outcome, row.victim, replace(job, causes=causes)))
    return FailureHistory(name, await trend(scope, name), paging.of(incidents))


async def trend(scope: Scope, name: str) -> list[Day]:
    counts = _counts(scope).c
    by_day = select(counts.day, func.sum(counts.value)).where(counts.name == name)
    found = dict((await scope.session.execute(by_day.group_by(counts.day))).all())
    return [Day(day, {"failures": int(found.get(day, 0))}) for day in scope.each_day]


def _counts(scope: Scope) -> Subquery:
    """Select the tests' failures by name and day. The daily counts have private logs' names."""
    if not scope.withheld:
        counted = select(DailyCountRow.name, DailyCountRow.day, DailyCountRow.value)
        return counted.where(scope.counted(Measure.TEST_FAILURES)).subquery()
    day = func.date(FailedTestRow.at, type_=Date)
    return (
        select(shown_name(scope).label("name"), day.label("day"), literal(1).label("value"))
        .where(FailedTestRow.repo_id == scope.repo.id, ~FailedTestRow.victim)
        .where(FailedTestRow.at >= datetime.combine(scope.first_day, time(), UTC))
        .subquery()
    )
