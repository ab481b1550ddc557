"""Heartbeats, delivery ids and work that has failed for good."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import Session

from bot.history.database import insert, upsert
from bot.history.tables.workers import DeadLetterRow, DeliveryRow, HealthCheckRow, WorkerRow

# A delivery id is GitHub's unless it begins with one of these. They are stored, so keep them.
MAINTENANCE_PREFIX = "upkeep-"
SLACK_PREFIX = "slack:"

KEEP_DELIVERIES = timedelta(days=8)  # GitHub can redeliver for 3 days, and Enterprise Server for 7.
KEEP_DEAD_LETTERS = timedelta(days=30)  # After this long, GitHub refuses to rerun a run.


async def beat(session: AsyncSession, worker: str, beats: int, *, stopped: bool = False) -> None:
    await upsert(session, WorkerRow, id=worker, beats=beats, stopped=stopped)


async def all_workers(session: AsyncSession) -> Sequence[WorkerRow]:
    return (await session.scalars(select(WorkerRow))).all()


async def delete_workers(session: AsyncSession, workers: Collection[str]) -> None:
    await session.execute(delete(WorkerRow).where(WorkerRow.id.in_(workers)))


async def write_health_check(session: AsyncSession) -> None:
    await upsert(session, HealthCheckRow, id="ready", at=datetime.now(UTC))


def add_deliveries(session: Session, deliveries: Collection[str]) -> set[str]:
    """Record deliveries and return the new ones. Sorting keeps two machines from deadlocking."""
    now = datetime.now(UTC)
    adding = insert(session, DeliveryRow).on_conflict_do_nothing().returning(DeliveryRow.id)
    rows = [{"id": each, "at": now} for each in sorted(deliveries)]
    return set(session.connection().scalars(adding, rows))


async def delivery_times(session: AsyncSession, deliveries: Collection[str]) -> dict[str, datetime]:
    query = select(DeliveryRow.id, DeliveryRow.at).where(DeliveryRow.id.in_(deliveries))
    return dict((await session.execute(query)).all())


async def has_webhook_between(session: AsyncSession, since: datetime, until: datetime) -> bool:
    """Say whether we stored a webhook from GitHub in that time."""
    others = DeliveryRow.id.startswith(MAINTENANCE_PREFIX) | DeliveryRow.id.startswith(SLACK_PREFIX)
    query = select(DeliveryRow.id).where(DeliveryRow.at.between(since, until), ~others)
    return await session.scalar(query.limit(1)) is not None


async def save_dead_letter(
    session: AsyncSession, digest: str, *, kind: str, envelope: str, reason: str
) -> None:
    now = datetime.now(UTC)
    await upsert(
        session, DeadLetterRow, id=digest, kind=kind, envelope=envelope, reason=reason, at=now
    )


async def count_dead_letters(session: AsyncSession) -> int:
    return await session.scalar(select(func.count()).select_from(DeadLetterRow)) or 0


async def take_dead_letters(
    session: AsyncSession, *, before: datetime, limit: int
) -> list[DeadLetterRow]:
    """Delete and return dead letters. The caller must enqueue them in the same transaction."""
    chosen = select(DeadLetterRow.id).where(DeadLetterRow.at <= before).limit(limit)
    taking = delete(DeadLetterRow).where(DeadLetterRow.id.in_(chosen)).returning(DeadLetterRow)
    return list(await session.scalars(taking))


async def delete_old(session: AsyncSession, now: datetime) -> None:
    await session.execute(delete(DeliveryRow).where(DeliveryRow.at < now - KEEP_DELIVERIES))
    await session.execute(delete(DeadLetterRow).where(DeadLetterRow.at < now - KEEP_DEAD_LETTERS))
