"""The webhooks that did not get through, and how far GitHub's list of deliveries has been read."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import delete, select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.database import insert, upsert
from bot.history.tables.maintenance import DeliveryScanRow, FailedDeliveryRow, UnreadDeliveries

_SCAN = "app"


async def unread(session: AsyncSession) -> tuple[UnreadDeliveries, ...]:
    """Return the stretches that are still to be read. The first starts at the top of the list."""
    row = await session.get(DeliveryScanRow, _SCAN)
    return row.unread if row else (UnreadDeliveries(),)


async def save_unread(session: AsyncSession, stretches: Sequence[UnreadDeliveries]) -> None:
    await upsert(session, DeliveryScanRow, id=_SCAN, unread=tuple(stretches))


async def save_failures(session: AsyncSession, failures: Sequence[FailedDeliveryRow]) -> None:
    names = FailedDeliveryRow.__table__.columns.keys()
    if rows := [{name: getattr(each, name) for name in names} for each in failures]:
        await session.execute(insert(session, FailedDeliveryRow).on_conflict_do_nothing(), rows)


async def forget(session: AsyncSession, *, delivered: Collection[str], before: datetime) -> None:
    """Delete the failures of the events that have been delivered since, and those too old."""
    is_over = FailedDeliveryRow.guid.in_(delivered) | (FailedDeliveryRow.at < before)
    statement = delete(FailedDeliveryRow).where(is_over)
    await session.execute(statement, execution_options={"synchronize_session": False})


async def failures_by_event(session: AsyncSession) -> list[list[FailedDeliveryRow]]:
    """Return the failed attempts of each event, all oldest first."""
    events: dict[str, list[FailedDeliveryRow]] = {}
    in_order = select(FailedDeliveryRow).order_by(FailedDeliveryRow.at, FailedDeliveryRow.id)
    for row in await session.scalars(in_order):
        events.setdefault(row.guid, []).append(row)
    return list(events.values())
