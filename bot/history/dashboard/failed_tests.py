"""Tests that have failed: a search of them, and one's history."""

from dataclasses import dataclass, replace
from datetime import date

from sqlalchemy import func, select

from bot.history.dashboard.jobs import JobLine, job_lines
from bot.history.dashboard.scope import Day, Page, Paging, Scope
from bot.history.tables import FailedTestRow
from bot.history.tables.rollups import Measure, TallyRow
from bot.models.findings import TestOutcome


@dataclass(frozen=True)
class Match:
    name: str
    failures: int
    last_failed: date


@dataclass(frozen=True)
class Search:
    tests: Page[Match]


@dataclass(frozen=True)
class Incident:
    outcome: TestOutcome
    victim: bool
    job: JobLine
    """With only this test's causes, where the log names any."""


@dataclass(frozen=True)
class History:
    name: str
    trend: list[Day]
    failures: Page[Incident]


async def search(scope: Scope, words: str, paging: Paging) -> Search:
    """Those whose names hold each of `words`, in any letter case; most failures first."""
    total = func.sum(TallyRow.value)
    rows = await scope.session.execute(
        select(TallyRow.name, total, func.max(TallyRow.day))
        .where(scope.tallied(Measure.TEST_FAILURES))
        .where(*(TallyRow.name.icontains(word, autoescape=True) for word in words.split()))
        .group_by(TallyRow.name)
        .order_by(total.desc(), TallyRow.name)
        .offset(paging.offset)
        .limit(paging.limit)
    )
    return Search(paging.of([Match(name, int(count), day) for name, count, day in rows]))


async def history(scope: Scope, name: str, paging: Paging) -> History:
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
    return History(name, await trend(scope, name), paging.of(incidents))


async def trend(scope: Scope, name: str) -> list[Day]:
    return await scope.daily({"failures": Measure.TEST_FAILURES}, TallyRow.name == name)
