"""The repositories that the App is installed on."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.clock import horizon
from bot.history.config import state_of
from bot.history.repos import as_repo
from bot.history.tables import RepoNameRow, RepoRow, RunRow
from bot.models.config import ConfigState
from bot.models.repos import Repo


@dataclass(frozen=True, kw_only=True)
class Installed:
    repo: Repo
    config: ConfigState
    latest_activity: datetime | None


async def find_installed(session: AsyncSession, name: str) -> Installed | None:
    """Find the repository that has a name, or else the last one that had it."""
    had_it = select(RepoNameRow.repo_id).where(RepoNameRow.name == name.lower())
    found = await installed(session, func.lower(RepoRow.name) == name.lower())
    return next(iter(found or await installed(session, RepoRow.id.in_(had_it))), None)


async def installed(session: AsyncSession, *where: ColumnElement[bool]) -> list[Installed]:
    """List the repositories by name. If two have had the same name, the newer comes first."""
    latest = (
        select(func.max(RunRow.at))
        .where(RunRow.repo_id == RepoRow.id, RunRow.at <= horizon())
        .scalar_subquery()
    )
    query = select(RepoRow, latest).where(RepoRow.removed_at.is_(None), *where)
    rows = await session.execute(query.order_by(func.lower(RepoRow.name), RepoRow.id.desc()))
    return [
        Installed(repo=as_repo(row), config=state_of(row), latest_activity=at) for row, at in rows
    ]
