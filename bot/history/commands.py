"""The commands that people have given, and the order of their overrides."""

from datetime import datetime, timedelta

from sqlalchemy import delete, select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import clock
from bot.history.tables.commands import (
    AlertRow,
    CommandRequestRow,
    OutboxRow,
    OverrideTimeRow,
    RerunRequestRow,
)

KEEP = timedelta(days=45)  # This outlasts the time in which a run can be rerun or a webhook resent.


async def without_write_access(
    session: AsyncSession,
    *,
    since: datetime,
    repo_id: int | None = None,
    person: str | None = None,
) -> list[CommandRequestRow]:
    """Return the requests of people without write access, in a repository or by one person."""
    whose = CommandRequestRow.person == person if person else CommandRequestRow.repo_id == repo_id
    query = select(CommandRequestRow).where(
        whose, CommandRequestRow.received_at > since, ~CommandRequestRow.can_write
    )
    return list(await session.scalars(query))


async def claim_override(
    session: AsyncSession, repo_id: int, fingerprint: str, subject: str, at: datetime
) -> bool:
    """Record an override's time. Return False if a later command has already changed it."""
    last = await session.get(OverrideTimeRow, (repo_id, fingerprint, subject))
    if last is not None and at < last.at <= clock.horizon():
        return False
    await session.merge(
        OverrideTimeRow(repo_id=repo_id, fingerprint=fingerprint, subject=subject, at=at)
    )
    return True


async def prune(session: AsyncSession, *, now: datetime) -> None:
    """Delete old requests and messages. Alert threads stay, as their issues can still change."""
    threads = select(AlertRow.topic)
    for statement in (
        delete(CommandRequestRow).where(CommandRequestRow.received_at < now - KEEP),
        delete(RerunRequestRow).where(RerunRequestRow.at < now - KEEP),
        delete(OutboxRow).where(OutboxRow.at < now - KEEP, OutboxRow.topic.not_in(threads)),
    ):
        await session.execute(statement, execution_options={"synchronize_session": False})
