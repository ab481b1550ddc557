"""Reads the daily counts of one repository over a span of days."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Generic, TypeVar

from sqlalchemy import ColumnElement, and_, func, select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.database import batches
from bot.history.privacy import in_use
from bot.history.runs import latest_activity
from bot.history.tables.daily_counts import DailyCountRow, Measure
from bot.models.repos import Repo

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Page(Generic[T]):
    items: list[T]
    page: int
    next_page: int | None


@dataclass(frozen=True)
class Paging:
    page: int
    size: int

    @property
    def offset(self) -> int:
        return (self.page - 1) * self.size

    @property
    def limit(self) -> int:
        """Select one row more than fits on the page, to learn whether a page follows."""
        return self.size + 1

    def of(self, items: Sequence[T]) -> Page[T]:
        """Make a page from the items that `offset` and `limit` selected."""
        following = self.page + 1 if len(items) > self.size else None
        return Page(items=list(items[: self.size]), page=self.page, next_page=following)


@dataclass(frozen=True)
class Day:
    day: date
    counts: dict[str, int]

    @property
    def total(self) -> int:
        return sum(self.counts.values())


@dataclass(frozen=True, kw_only=True)
class Scope:
    session: AsyncSession
    repo: Repo
    now: datetime
    """The repository's latest activity, where the span ends."""
    days: int
    withheld: frozenset[str] = frozenset()
    """The repository's CI systems whose private logs the reader may not be shown."""

    @property
    def first_day(self) -> date:
        return self.now.date() - timedelta(days=self.days - 1)

    @property
    def start(self) -> datetime:
        return datetime.combine(self.first_day, time(), UTC)

    @property
    def each_day(self) -> list[date]:
        return [self.first_day + timedelta(days=n) for n in range(self.days)]

    def counted(self, *measures: Measure) -> ColumnElement[bool]:
        return and_(
            DailyCountRow.repo_id == self.repo.id,
            DailyCountRow.measure.in_(measures),
            DailyCountRow.day.between(self.first_day, self.now.date()),
            DailyCountRow.value > 0,
        )

    async def totals(
        self, *measures: Measure, names: Collection[str] | None = None
    ) -> defaultdict[str, Counter[Measure]]:
        """Return the total of each measure over the span, for each name."""
        key = (DailyCountRow.name, DailyCountRow.measure)
        query = select(*key, func.sum(DailyCountRow.value)).where(self.counted(*measures))
        some = (query.where(DailyCountRow.name.in_(batch)) for batch in batches(names or ()))
        found: defaultdict[str, Counter[Measure]] = defaultdict(Counter)
        for each in [query] if names is None else some:
            for name, measure, total in await self.session.execute(each.group_by(*key)):
                found[name][measure] = int(total)
        return found

    async def daily(self, series: dict[str, Measure], *where: ColumnElement[bool]) -> list[Day]:
        """Return each day of the span, oldest first, with a count for each of `series`."""
        key = (DailyCountRow.day, DailyCountRow.measure)
        query = select(*key, func.sum(DailyCountRow.value)).where(
            self.counted(*series.values()), *where
        )
        rows = await self.session.execute(query.group_by(*key))
        found = {(day, measure): int(total) for day, measure, total in rows}
        return [
            Day(day, {label: found.get((day, measure), 0) for label, measure in series.items()})
            for day in self.each_day
        ]


async def scope_of(
    session: AsyncSession, repo: Repo, *, days: int, withheld: frozenset[str] = frozenset()
) -> Scope:
    now = await latest_activity(session, repo.id) or datetime.now(UTC)
    withheld = await in_use(session, repo.id, withheld)
    return Scope(session=session, repo=repo, now=now, days=days, withheld=withheld)


def hours(seconds: int) -> float:
    return round(seconds / 3600, 3)
