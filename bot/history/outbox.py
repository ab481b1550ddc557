"""Replies and Slack messages, which are stored before they are sent."""

from datetime import UTC, datetime

from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.database import insert
from bot.history.tables.commands import OutboxRow
from bot.models.decisions import WriteState
from bot.models.messages import Address, Message


async def add_message(
    session: AsyncSession,
    key: str,
    to: Address,
    message: Message,
    *,
    topic: str,
    repo_id: int | None,
) -> None:
    """Store a message to be sent. If its key is already stored, the earlier message stays."""
    statement = insert(session, OutboxRow).values(
        key=key,
        topic=topic,
        repo_id=repo_id,
        at=datetime.now(UTC),
        to=to,
        message=message,
        progress=WriteState.DUE,
    )
    await session.execute(statement.on_conflict_do_nothing(index_elements=["key"]))


async def of_topic(session: AsyncSession, topic: str) -> list[OutboxRow]:
    query = select(OutboxRow).where(OutboxRow.topic == topic)
    return list(await session.scalars(query.order_by(OutboxRow.id)))


async def update_message(session: AsyncSession, message_id: int, **values: object) -> None:
    await session.execute(update(OutboxRow).where(OutboxRow.id == message_id).values(**values))


async def unsent_topics(session: AsyncSession, prefix: str) -> list[str]:
    unsent = OutboxRow.progress.in_((WriteState.DUE, WriteState.IN_DOUBT))
    query = select(OutboxRow.topic).where(
        unsent, OutboxRow.topic.startswith(prefix, autoescape=True)
    )
    return sorted(set(await session.scalars(query)))
