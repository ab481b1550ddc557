"""Repositories, and whether each is private or has been removed from its installation."""

from collections.abc import Collection
from dataclasses import asdict
from datetime import datetime

from sqlalchemy import func, select, true, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.database import insert, upsert
from bot.history.tables import RepoNameRow, RepoRow
from bot.models.repos import NO_INSTALLATION, Repo


def as_repo(row: RepoRow) -> Repo:
    return Repo(
        id=row.id,
        installation=row.installation,
        name=row.name,
        default_branch=row.default_branch,
        private=row.private,
        url=row.url,
    )


async def closings(session: AsyncSession) -> dict[int, int]:
    """Return each repository's `closings`. Read them before asking GitHub, for `save_repo`."""
    query = select(RepoRow.id, RepoRow.closings).where(RepoRow.closings > 0)
    return dict((await session.execute(query)).all())


async def save_repo(session: AsyncSession, repo: Repo, *, closings: int = 0) -> bool:
    """Store GitHub's answer. Return False instead if it would reopen what was closed since."""
    is_current = RepoRow.closings == closings
    values = asdict(repo) | {"removed_at": None}
    changes = values | {"closings": RepoRow.closings + int(repo.private)}
    if repo.installation == NO_INSTALLATION:  # A command with a token may share the App's database.
        del changes["installation"]
    saved = await session.scalar(
        insert(session, RepoRow)
        .values(**values, closings=int(repo.private))
        .on_conflict_do_update(
            index_elements=["id"],
            set_=changes,
            where=is_current | RepoRow.removed_at.is_(None) if repo.private else is_current,
        )
        .returning(RepoRow.id)
    )
    if saved is not None:
        await upsert(session, RepoNameRow, name=repo.name.lower(), repo_id=repo.id)
    return saved is not None


async def close_repo(session: AsyncSession, repo: Repo) -> None:
    """Take a repository for private until GitHub says otherwise. Nothing else of it is changed."""
    await session.execute(
        insert(session, RepoRow)
        .values(asdict(repo) | {"private": True, "closings": 1})
        .on_conflict_do_update(
            index_elements=["id"], set_={"private": True, "closings": RepoRow.closings + 1}
        )
    )


async def remove_repos(
    session: AsyncSession, installation: int, ids: Collection[int] | None, *, at: datetime
) -> None:
    """Mark repositories of an installation as removed: those in `ids`, or all if that is None."""
    await session.execute(
        update(RepoRow)
        .where(RepoRow.installation == installation, RepoRow.removed_at.is_(None))
        .where(true() if ids is None else RepoRow.id.in_(ids))
        .values(removed_at=at, closings=RepoRow.closings + 1)
    )


async def repo_named(session: AsyncSession, name: str) -> RepoRow | None:
    return await session.scalar(
        select(RepoRow).where(
            func.lower(RepoRow.name) == name.lower(), RepoRow.removed_at.is_(None)
        )
    )
