"""A backfill's progress. The command line and a server may work on one at the same time."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import delete, false, func, select, true, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.database import insert
from bot.history.tables import PullRow
from bot.history.tables.backfills import BackfillRow, BackfillRunRow
from bot.models.repos import PullState
from bot.models.runs import RunRef


async def begin(session: AsyncSession, repo_id: int, *, since: datetime, until: datetime) -> None:
    """Start a backfill, or widen an unfinished one to this span. Hold the repository's lock."""
    row = await session.get(BackfillRow, repo_id)
    if row is None:
        session.add(BackfillRow(repo_id=repo_id, since=since, until=until, listed_until=since))
        return
    if row.finished:
        row.listed = row.done = row.unread = 0
        row.problems = ()
    if row.finished or since < row.since:
        row.since = row.listed_until = since
    row.until, row.finished = until, False


async def save_listing(
    session: AsyncSession,
    repo_id: int,
    refs: Sequence[RunRef],
    *,
    span: tuple[datetime, datetime],
    problems: Sequence[str],
) -> None:
    """Record the runs that were listed for `span`. Hold the repository's lock."""
    row = await session.get_one(BackfillRow, repo_id)
    if row.finished or row.listed_until != span[0]:  # Another process listed it first.
        return
    if refs:
        await session.execute(
            insert(session, BackfillRunRow).on_conflict_do_nothing(),
            [
                {"repo_id": repo_id, "system": ref.system, "locator": ref.locator, "done": False}
                for ref in refs
            ],
        )
    count = select(func.count()).where(BackfillRunRow.repo_id == repo_id)
    row.listed, row.listed_until = await session.scalar(count) or 0, span[1]
    row.problems = tuple(dict.fromkeys([*row.problems, *problems]))


async def next_run(session: AsyncSession, repo_id: int) -> BackfillRunRow | None:
    return await session.scalar(
        select(BackfillRunRow)
        .where(BackfillRunRow.repo_id == repo_id, BackfillRunRow.done == false())
        .order_by(BackfillRunRow.id)
        .limit(1)
    )


async def mark_done(session: AsyncSession, run: BackfillRunRow, *, unread: bool) -> None:
    """Count a run as done, unless it already is. Hold the repository's lock."""
    ours = await session.get(BackfillRunRow, run.id)
    if ours is not None and not ours.done:
        row = await session.get_one(BackfillRow, run.repo_id)
        ours.done, row.done, row.unread = True, row.done + 1, row.unread + unread


async def finish(session: AsyncSession, repo_id: int) -> None:
    """Mark the backfill finished if no work is left in it. Hold the repository's lock."""
    row = await session.get_one(BackfillRow, repo_id)
    if not row.finished and row.listed_until >= row.until and row.done == row.listed:
        row.finished = row.comments_stale = True
        await session.execute(delete(BackfillRunRow).where(BackfillRunRow.repo_id == repo_id))


async def with_stale_comments(session: AsyncSession) -> list[int]:
    query = select(BackfillRow.repo_id).where(BackfillRow.comments_stale == true())
    return list(await session.scalars(query))


async def mark_comments_fresh(session: AsyncSession, repo_id: int) -> None:
    await session.execute(
        update(BackfillRow).where(BackfillRow.repo_id == repo_id).values(comments_stale=False)
    )


async def commented_pulls(session: AsyncSession, repo_id: int) -> list[int]:
    """Return the open pull requests that have our comment, or would but for `observe` mode."""
    query = select(PullRow.number).where(
        PullRow.repo_id == repo_id,
        PullRow.state == PullState.OPEN,
        PullRow.comment_digest.is_not(None),
    )
    return sorted(await session.scalars(query))
