"""The defects and broken workflows that a repository's Slack channel has been told of."""

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.tables.commands import (
    AlertRow,
)


async def by_subject(session: AsyncSession, repo_id: int) -> dict[str, AlertRow]:
    rows = await session.scalars(select(AlertRow).where(AlertRow.repo_id == repo_id))
    return {row.subject: row for row in rows}
