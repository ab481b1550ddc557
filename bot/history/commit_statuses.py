"""The latest commit status in each context, and why its build could not be read."""

from datetime import datetime

from sqlalchemy import or_, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import clock
from bot.history.database import upsert
from bot.history.tables import StatusRow
from bot.models.runs import Outcome, Status


async def save_status(
    session: AsyncSession, repo_id: int, status: Status, *, locator: str | None
) -> None:
    """Store a status unless a newer is stored. Within one second, a result outranks `pending`."""
    at = clock.trusted(status.at)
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


async def of_commit(session: AsyncSession, repo_id: int, sha: str) -> list[StatusRow]:
    query = select(StatusRow).filter_by(repo_id=repo_id, sha=sha).order_by(StatusRow.context)
    return list(await session.scalars(query))


async def changed_since(session: AsyncSession, repo_id: int, since: datetime) -> list[StatusRow]:
    query = select(StatusRow).filter_by(repo_id=repo_id).where(StatusRow.at >= since)
    return list(await session.scalars(query))
