"""The recent failures of one test."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, func, select

from bot.history.health.scope import Scope
from bot.history.tables import FailedTestRow, JobRow

MAX_FAILURES = 2000  # Past this many failures of one test, the exact count hardly matters.


@dataclass(frozen=True)
class TestFailure:
    at: datetime
    victim: bool
    url: str
    branch: str | None
    pull: int | None


async def names_like(scope: Scope, part: str, *, limit: int) -> list[str]:
    """Return the failed tests whose names hold `part` in any case, the shortest first."""
    names = await scope.session.scalars(
        select(FailedTestRow.name)
        .where(_within(scope), FailedTestRow.name.icontains(part, autoescape=True))
        .group_by(FailedTestRow.name)
        .order_by(func.length(FailedTestRow.name), FailedTestRow.name)
        .limit(limit)
    )
    return list(names)


async def failures(scope: Scope, test: str) -> list[TestFailure]:
    rows = await scope.session.execute(
        select(FailedTestRow.at, FailedTestRow.victim, JobRow.url, JobRow.branch, JobRow.pull)
        .join(JobRow, JobRow.id == FailedTestRow.job_id)
        .where(_within(scope), FailedTestRow.name == test)
        .order_by(FailedTestRow.at.desc())
        .limit(MAX_FAILURES)
    )
    return [TestFailure(*row) for row in rows]


def _within(scope: Scope) -> ColumnElement[bool]:
    since = scope.now - timedelta(days=scope.days)
    return (FailedTestRow.repo_id == scope.repo.id) & (FailedTestRow.at >= since)
