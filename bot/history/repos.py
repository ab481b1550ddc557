"""Repositories, pull requests and commit statuses."""

from collections.abc import Collection
from dataclasses import asdict
from datetime import datetime

from sqlalchemy import func, or_, select, true, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.database import upsert
from bot.history.tables import PullRow, RepoRow, StatusRow
from bot.models.repos import Pull, PullState, Repo
from bot.models.runs import Outcome, Status


def as_repo(row: RepoRow) -> Repo:
    return Repo(
        id=row.id,
        installation=row.installation,
        name=row.name,
        default_branch=row.default_branch,
        private=row.private,
        url=row.url,
    )


async def save_repo(session: AsyncSession, repo: Repo) -> None:
    await upsert(session, RepoRow, removed_at=None, **asdict(repo))


async def remove_repos(
    session: AsyncSession, installation: int, ids: Collection[int] | None, *, at: datetime
) -> None:
    """Mark repositories of an installation as removed: those in `ids`, or all if that is None."""
    await session.execute(
        update(RepoRow)
        .where(RepoRow.installation == installation, RepoRow.removed_at.is_(None))
        .where(true() if ids is None else RepoRow.id.in_(ids))
        .values(removed_at=at)
    )


async def save_config(
    session: AsyncSession, repo_id: int, *, config: bytes | None, error: str | None
) -> None:
    await session.execute(
        update(RepoRow).where(RepoRow.id == repo_id).values(config=config, config_error=error)
    )


def as_pull(row: PullRow) -> Pull:
    return Pull(
        number=row.number,
        author=row.author,
        head_sha=row.head_sha,
        base=row.base,
        state=row.state,
        updated_at=row.updated_at,
        merge_sha=row.merge_sha,
        base_sha=row.base_sha,
        branch=row.branch,
        fork=row.fork,
    )


async def get_pull(session: AsyncSession, repo_id: int, number: int) -> Pull | None:
    row = await session.get(PullRow, (repo_id, number))
    return as_pull(row) if row else None


async def save_pull(session: AsyncSession, repo_id: int, pull: Pull, *, fresh: bool) -> None:
    """Store a pull request. Unless `fresh`, the copy may be late, so it replaces no newer one."""
    replaceable = PullRow.state != PullState.MERGED
    if pull.updated_at:
        replaceable &= or_(PullRow.updated_at.is_(None), PullRow.updated_at <= pull.updated_at)
    await upsert(
        session, PullRow, only_if=None if fresh else replaceable, repo_id=repo_id, **asdict(pull)
    )


async def open_pull_at(session: AsyncSession, repo_id: int, sha: str) -> Pull | None:
    rows = await session.scalars(
        select(PullRow).where(PullRow.repo_id == repo_id, PullRow.head_sha == sha)
    )
    return next((as_pull(row) for row in rows if row.state is PullState.OPEN), None)


async def save_comment(
    session: AsyncSession, repo_id: int, number: int, *, comment_id: int | None, digest: str
) -> None:
    await session.execute(
        update(PullRow)
        .where(PullRow.repo_id == repo_id, PullRow.number == number)
        .values(comment_id=comment_id, comment_digest=digest)
    )


async def save_status(
    session: AsyncSession, repo_id: int, status: Status, *, locator: str | None
) -> None:
    """Store a status unless a newer is stored. Within one second, a result outranks `pending`."""
    at = status.at
    await upsert(
        session,
        StatusRow,
        only_if=StatusRow.at < at if status.outcome is Outcome.PENDING else StatusRow.at <= at,
        repo_id=repo_id,
        sha=status.sha,
        context=status.context,
        at=at,
        outcome=status.outcome,
        status=status,
        locator=locator,
    )


async def set_status_problem(
    session: AsyncSession, repo_id: int, sha: str, locator: str, problem: str | None
) -> None:
    await session.execute(
        update(StatusRow)
        .where(StatusRow.repo_id == repo_id, StatusRow.sha == sha, StatusRow.locator == locator)
        .values(problem=problem)
    )


async def unread_failures(session: AsyncSession, repo_id: int, sha: str) -> list[StatusRow]:
    """Return a commit's failed statuses that no configured CI system has explained."""
    rows = await session.scalars(
        select(StatusRow)
        .where(StatusRow.repo_id == repo_id, StatusRow.sha == sha)
        .where(StatusRow.outcome == Outcome.FAILED)
        .where(or_(StatusRow.locator.is_(None), StatusRow.problem.is_not(None)))
        .order_by(StatusRow.context)
    )
    return list(rows)


async def repo_named(session: AsyncSession, name: str) -> RepoRow | None:
    return await session.scalar(
        select(RepoRow).where(
            func.lower(RepoRow.name) == name.lower(), RepoRow.removed_at.is_(None)
        )
    )
