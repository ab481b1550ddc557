"""The reruns that people have requested."""

from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.tables.commands import RerunRequestRow


async def of_run(session: AsyncSession, run_id: int) -> list[RerunRequestRow]:
    """Return a run's rerun requests, oldest first, including those already reported."""
    query = select(RerunRequestRow).where(RerunRequestRow.run_id == run_id)
    return list(await session.scalars(query.order_by(RerunRequestRow.at, RerunRequestRow.key)))


async def has_unreported(session: AsyncSession, run_id: int) -> bool:
    query = select(RerunRequestRow.key).where(
        RerunRequestRow.run_id == run_id, ~RerunRequestRow.reported
    )
    return await session.scalar(query.limit(1)) is not None


async def update_request(session: AsyncSession, key: str, **values: object) -> None:
    await session.execute(update(RerunRequestRow).where(RerunRequestRow.key == key).values(values))
