"""Searches the tests that have failed, and gives one test's history."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from sqlalchemy import Date, Subquery, func, literal, select

from bot.history.dashboard import jobs
from bot.history.dashboard.jobs import Cause, JobLine, job_lines
from bot.history.flakes import is_flaky
from bot.history.health.failed_tests import shown_name
from bot.history.health.failures import Failure, describe
from bot.history.health.scope import Day, Page, Paging, Scope
from bot.history.readings import MAX_TEST_NAME_LENGTH
from bot.history.tables import FailedTestRow, FingerprintRow, SightingRow
from bot.history.tables.daily_counts import DailyCountRow, Measure
from bot.models.findings import Finding, TestOutcome
from bot.models.paths import base_name
from bot.triage.passes import failed_tests

LATEST = Paging(page=1, size=25)  # The test's causes are those of these failures.
MAX_CAUSES = 5  # Finding out whether one is flaky can take a dozen queries.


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
    """The job, with only the causes that failed this test. A victim has none of its own."""
    victim_of: list[Cause]
    """The sticky errors in the job, which had broken a victim's process before it ran."""


@dataclass(frozen=True)
class CauseOfTest:
    failure: Failure
    flaky: bool


@dataclass(frozen=True, kw_only=True)
class FailureHistory:
    name: str
    flaky: bool
    """One of the test's causes is flaky. Its other causes may be real."""
    causes: list[CauseOfTest]
    """The causes of its latest failures, the latest first."""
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
    page = await _incidents(scope, name, paging)
    latest = page if paging == LATEST else await _incidents(scope, name, LATEST)
    own = dict.fromkeys(cause.fingerprint for each in latest for cause in each.job.causes)
    causes = []
    for failure in await describe(scope, list(own)[:MAX_CAUSES]):
        bug = await scope.session.get_one(FingerprintRow, (scope.repo.id, failure.fingerprint))
        causes.append(CauseOfTest(failure, await is_flaky(scope.session, bug)))
    return FailureHistory(
        name=name,
        flaky=any(each.flaky for each in causes),
        causes=causes,
        trend=await trend(scope, name),
        failures=paging.of(page),
    )


async def trend(scope: Scope, name: str) -> list[Day]:
    counts = _counts(scope).c
    by_day = select(counts.day, func.sum(counts.value)).where(counts.name == name)
    found = dict((await scope.session.execute(by_day.group_by(counts.day))).all())
    return [Day(day, {"failures": int(found.get(day, 0))}) for day in scope.each_day]


async def _incidents(scope: Scope, name: str, paging: Paging) -> list[Incident]:
    found = await scope.session.scalars(
        select(FailedTestRow)
        .where(FailedTestRow.repo_id == scope.repo.id, shown_name(scope) == name)
        .order_by(FailedTestRow.at.desc(), FailedTestRow.job_id.desc())
        .offset(paging.offset)
        .limit(paging.limit)
    )
    failures = {row.job_id: row for row in found}
    shown = select(SightingRow.job_id, SightingRow.finding).where(
        SightingRow.job_id.in_(failures), SightingRow.rank < jobs.MAX_CAUSES
    )
    findings = defaultdict(list)
    for job_id, finding in await scope.session.execute(shown):
        findings[job_id].append(finding)
    incidents = []
    for job_id, job in (await job_lines(scope, list(failures))).items():
        row = failures[job_id]
        blamed = _to_blame(row, findings[job_id])
        causes = [cause for cause in job.causes if cause.fingerprint in blamed]
        own, others = ([], causes) if row.victim else (causes, [])
        incidents.append(Incident(row.outcome, row.victim, replace(job, causes=own), others))
    return incidents


def _to_blame(test: FailedTestRow, findings: Sequence[Finding]) -> set[str]:
    """Return the causes in a job that failed a test, and never one that names only others."""
    if test.victim:
        return {each.fingerprint for each in findings if each.victims}
    named = (
        each
        for each in findings
        # CTest and Bazel name a whole test program as one test.
        for name in (*failed_tests(each), *map(base_name, each.programs))
        if name[:MAX_TEST_NAME_LENGTH] == test.name
    )
    nameless = (each for each in findings if each.test is None)
    return {each.fingerprint for each in list(named) or nameless}


def _counts(scope: Scope) -> Subquery:
    """Select the tests' failures by name and day. The daily counts have private logs' names."""
    if not scope.withheld:
        counted = select(DailyCountRow.name, DailyCountRow.day, DailyCountRow.value)
        return counted.where(scope.counted(Measure.TEST_FAILURES)).subquery()
    day = func.date(FailedTestRow.at, type_=Date)
    return (
        select(shown_name(scope).label("name"), day.label("day"), literal(1).label("value"))
        .where(FailedTestRow.repo_id == scope.repo.id, ~FailedTestRow.victim)
        .where(FailedTestRow.at >= scope.start)
        .subquery()
    )
