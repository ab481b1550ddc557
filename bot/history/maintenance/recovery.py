"""Finds the runs and logs that we missed, and spaces out the retries to fetch them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, delete, exists, select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.clock import MAX_SKEW
from bot.history.database import insert
from bot.history.runs import latest_activity
from bot.history.tables import JobRow, RunRow
from bot.history.tables.maintenance import RecoveryAttemptRow
from bot.models.facts import LogState
from bot.models.runs import Outcome

NO_REPO = 0
MAX_RUN_TIME = timedelta(days=35)  # This is GitHub's own limit.
LOGS_WANTED_FOR = timedelta(days=2)  # After this long, people have moved on.


@dataclass(frozen=True, kw_only=True)
class Schedule:
    kind: str
    """The schedule's name. It is stored in the database, so never change it."""
    waits: tuple[timedelta, ...]
    """The wait after each try. When the last wait is over, we give up."""
    limit: int
    """The most tries in one pass. The other keys wait for the next pass."""


# What `ask_later` notes is asked for at the next pass, and then for about a day.
_FOR_A_DAY = tuple(timedelta(minutes=wait) for wait in (0, 0, 15, 60, 240, 1080, 0))
PASSING_LOGS = Schedule(kind="passing-log", waits=_FOR_A_DAY, limit=50)
COMPARISONS = Schedule(kind="comparison", waits=_FOR_A_DAY, limit=50)
STANDINGS = Schedule(kind="standing", waits=_FOR_A_DAY, limit=50)


@dataclass(frozen=True)
class DueRetries:
    due: list[str] = field(default_factory=list)
    given_up: list[str] = field(default_factory=list)


async def due_retries(
    session: AsyncSession, repo_id: int, schedule: Schedule, missing: Sequence[str], now: datetime
) -> DueRetries:
    """Count a try for each key that is due one, and forget the keys that are no longer missing.

    A second call with the same `now` gives the same answer, so a pass can safely be repeated.
    """
    ours = select(RecoveryAttemptRow).where(
        RecoveryAttemptRow.repo_id == repo_id, RecoveryAttemptRow.kind == schedule.kind
    )
    rows = {row.key: row for row in await session.scalars(ours)}
    for key in rows.keys() - set(missing):
        await session.delete(rows[key])
    retries = DueRetries()
    for key in missing:
        row = rows.get(key)
        if row is not None and row.asked_at > now + MAX_SKEW:  # Our clock was ahead then.
            row.asked_at = now
        if row is not None and row.asked_at == now:
            retries.due.append(key)
        elif row is not None and now < row.asked_at + schedule.waits[: row.tries][-1]:
            continue
        elif row is not None and row.tries >= len(schedule.waits):
            retries.given_up.append(key)
        elif len(retries.due) < schedule.limit:
            row = row or RecoveryAttemptRow(repo_id=repo_id, kind=schedule.kind, key=key, tries=0)
            row.tries, row.asked_at = row.tries + 1, now
            session.add(row)
            retries.due.append(key)
    return retries


async def ask_later(session: AsyncSession, repo_id: int, schedule: Schedule, key: int) -> None:
    """Note a first try that failed, for something that no query could cheaply find again."""
    first = {"repo_id": repo_id, "kind": schedule.kind, "key": str(key), "tries": 1}
    noting = insert(session, RecoveryAttemptRow).values(asked_at=datetime.now(UTC), **first)
    await session.execute(noting.on_conflict_do_nothing())


async def stop_asking(session: AsyncSession, repo_id: int, schedule: Schedule, key: int) -> None:
    noted = {"repo_id": repo_id, "kind": schedule.kind, "key": str(key)}
    await session.execute(delete(RecoveryAttemptRow).filter_by(**noted))


async def still_to_ask(session: AsyncSession, repo_id: int, schedule: Schedule) -> list[str]:
    """Return the keys that `ask_later` has noted, and that have tries left."""
    noted = select(RecoveryAttemptRow.key).filter_by(repo_id=repo_id, kind=schedule.kind)
    return list(await session.scalars(noted.where(RecoveryAttemptRow.tries < len(schedule.waits))))


async def unended_runs(session: AsyncSession, repo_id: int) -> list[RunRow]:
    return await _runs(session, repo_id, MAX_RUN_TIME, RunRow.outcome == Outcome.PENDING)


async def runs_with_unread_logs(session: AsyncSession, repo_id: int) -> list[RunRow]:
    """Return the ended runs with a log whose server was unavailable or whose read was dropped."""
    unread = exists().where(
        JobRow.run_id == RunRow.id, JobRow.log.in_((LogState.UNAVAILABLE, LogState.WANTED))
    )
    ended = RunRow.outcome != Outcome.PENDING
    return await _runs(session, repo_id, LOGS_WANTED_FOR, ended & unread)


async def _runs(
    session: AsyncSession, repo_id: int, span: timedelta, condition: ColumnElement[bool]
) -> list[RunRow]:
    """Return recent matching runs, except backfilled ones, which a new fetch would make live."""
    now = await latest_activity(session, repo_id)
    if now is None:
        return []
    recent = select(RunRow).where(RunRow.repo_id == repo_id, RunRow.at > now - span)
    query = recent.where(condition, ~RunRow.backfilled).order_by(RunRow.id)
    return list(await session.scalars(query))
