"""The recent failures of one test."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, SQLColumnExpression, case, func, select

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


def shown_name(scope: Scope) -> SQLColumnExpression[str]:
    """Return a failed test's name as the reader may see it, which is also all that is searched."""
    if not scope.withheld:
        return FailedTestRow.name
    is_withheld = FailedTestRow.private_to.in_(scope.withheld)
    return case((is_withheld, FailedTestRow.bare_name), else_=FailedTestRow.name)


async def names_like(scope: Scope, part: str, *, limit: int) -> list[str]:
    """Return the failed tests whose names hold `part` in any case, the shortest first."""
    name = select(shown_name(scope).label("name")).where(_within(scope)).subquery().c.name
    names = await scope.session.scalars(
        select(name)
        .where(name.icontains(part, autoescape=True))
        .group_by(name)
        .order_by(func.length(name), name)
        .limit(limit)
    )
    return list(names)


async def failures(scope: Scope, test: str) -> list[TestFailure]:
    rows = await scope.session.execute(
        select(FailedTestRow.at, FailedTestRow.victim, JobRow.url, JobRow.branch, JobRow.pull)
        .join(JobRow, JobRow.id == FailedTestRow.job_id)
        .where(_within(scope), shown_name(scope) == test)
        .order_by(FailedTestRow.at.desc())
        .limit(MAX_FAILURES)
    )
    return [TestFailure(*row) for row in rows]


def _within(scope: Scope) -> ColumnElement[bool]:
    since = scope.now - timedelta(days=scope.days)
    return (FailedTestRow.repo_id == scope.repo.id) & (FailedTestRow.at >= since)
