"""The repositories that the App is installed on."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.clock import horizon
from bot.history.config import state_of
from bot.history.repos import as_repo
from bot.history.tables import RepoRow, RunRow
from bot.models.config import ConfigState
from bot.models.repos import Repo


@dataclass(frozen=True, kw_only=True)
class Installed:
    repo: Repo
    config: ConfigState
    latest_activity: datetime | None


async def installed(session: AsyncSession, name: str | None = None) -> list[Installed]:
    """List the repositories by name. If two have had the same name, the newer comes first."""
    latest = (
        select(func.max(RunRow.at))
        .where(RunRow.repo_id == RepoRow.id, RunRow.at <= horizon())
        .scalar_subquery()
    )
    query = select(RepoRow, latest).where(RepoRow.removed_at.is_(None))
    if name is not None:
        query = query.where(func.lower(RepoRow.name) == name.lower())
    rows = await session.execute(query.order_by(func.lower(RepoRow.name), RepoRow.id.desc()))
    return [
        Installed(repo=as_repo(row), config=state_of(row), latest_activity=at) for row, at in rows
    ]
