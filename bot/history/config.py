"""Each repository's config file as it was last read, and the notices about broken ones."""

from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.tables import RepoRow
from bot.history.tables.config import SHARED_FILE, ConfigNoticeRow
from bot.models.config import ConfigState
from bot.models.repos import Repo


def state_of(row: RepoRow) -> ConfigState:
    return ConfigState(
        last_good=row.config,
        private=row.config_private,
        inherited=row.config_inherited,
        error=row.config_error,
        breakage=row.config_breakage,
    )


async def save_state(session: AsyncSession, repo_id: int, state: ConfigState) -> None:
    await session.execute(
        update(RepoRow)
        .where(RepoRow.id == repo_id)
        .values(
            config=state.last_good,
            config_private=state.private,
            config_inherited=state.inherited,
            config_error=state.error,
            config_breakage=state.breakage,
        )
    )


async def notices(session: AsyncSession, repo: Repo) -> dict[int, ConfigNoticeRow]:
    """Return the notices about a repository's own file and its owner's, by their `file`."""
    query = select(ConfigNoticeRow).where(
        ConfigNoticeRow.installation == repo.installation,
        ConfigNoticeRow.file.in_((repo.id, SHARED_FILE)),
    )
    return {row.file: row for row in await session.scalars(query)}
