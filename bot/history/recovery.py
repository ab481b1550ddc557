"""Finds what was missed, and spaces out the tries to get it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.runs import latest_activity
from bot.history.tables import JobRow, RunRow
from bot.history.tables.maintenance import RecoveryAttemptRow
from bot.models.facts import LogState
from bot.models.runs import Outcome

NO_REPO = 0
MAX_RUN_TIME = timedelta(days=35)  # GitHub's own limit
LOGS_WANTED_FOR = timedelta(days=2)  # by then people have moved on


@dataclass(frozen=True, kw_only=True)
class Schedule:
    kind: str
    """Stored, so it never changes."""
    waits: tuple[timedelta, ...]
    """After each try, before the next or, after the last, before giving up."""
    limit: int
    """Tries in one pass. The rest wait for the next."""


@dataclass(frozen=True)
class DueRetries:
    due: list[str] = field(default_factory=list)
    given_up: list[str] = field(default_factory=list)


async def due_retries(
    session: AsyncSession, repo_id: int, schedule: Schedule, missing: Sequence[str], now: datetime
) -> DueRetries:
    """Count a try for each key that is due one, and forget the keys that are no longer missing.

    A second call with the same `now` gives the same answer, as a pass that is repeated needs.
    """
    ours = select(RecoveryAttemptRow).where(
        RecoveryAttemptRow.repo_id == repo_id, RecoveryAttemptRow.kind == schedule.kind
    )
    rows = {row.key: row for row in await session.scalars(ours)}
    for key in rows.keys() - set(missing):
        await session.delete(rows[key])
    turns = DueRetries()
    for key in missing:
        row = rows.get(key)
        if row is not None and row.asked_at == now:
            turns.due.append(key)
        elif row is not None and now < row.asked_at + schedule.waits[: row.tries][-1]:
            continue
        elif row is not None and row.tries >= len(schedule.waits):
            turns.given_up.append(key)
        elif len(turns.due) < schedule.limit:
            row = row or RecoveryAttemptRow(repo_id=repo_id, kind=schedule.kind, key=key, tries=0)
            row.tries, row.asked_at = row.tries + 1, now
            session.add(row)
            turns.due.append(key)
    return turns


async def unended_runs(session: AsyncSession, repo_id: int) -> list[RunRow]:
    return await _runs(session, repo_id, MAX_RUN_TIME, RunRow.outcome == Outcome.PENDING)


async def runs_with_unread_logs(session: AsyncSession, repo_id: int) -> list[RunRow]:
    """Ended ones, whose server was unavailable or whose reading was dropped."""
    unread = exists().where(
        JobRow.run_id == RunRow.id, JobRow.log.in_((LogState.UNAVAILABLE, LogState.WANTED))
    )
    ended = RunRow.outcome != Outcome.PENDING
    return await _runs(session, repo_id, LOGS_WANTED_FOR, ended & unread)


async def _runs(
    session: AsyncSession, repo_id: int, span: timedelta, condition: ColumnElement[bool]
) -> list[RunRow]:
    """Never a backfilled one: asking about it again would make it live."""
    now = await latest_activity(session, repo_id)
    if now is None:
        return []
    recent = select(RunRow).where(RunRow.repo_id == repo_id, RunRow.at > now - span)
    query = recent.where(condition, ~RunRow.backfilled).order_by(RunRow.id)
    return list(await session.scalars(query))
