"""Pull requests: what they are stacked on, where they landed, and whether they are a stranger's."""

from dataclasses import asdict

from sqlalchemy import and_, or_, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import clock
from bot.history.database import upsert
from bot.history.tables import PullRow, RunRow
from bot.models.repos import Pull, PullState

IS_A_STRANGERS = and_(
    PullRow.fork, PullRow.stranger.is_not(False), PullRow.state != PullState.MERGED
)
"""A pull request from a fork is a stranger's until GitHub has said otherwise, or it is merged."""


def as_pull(row: PullRow) -> Pull:
    return Pull(
        number=row.number,
        author=row.author,
        head_sha=row.head_sha,
        base=row.base,
        state=row.state,
        updated_at=row.updated_at,
        closed_at=row.closed_at,
        merge_sha=row.merge_sha,
        base_sha=row.base_sha,
        branch=row.branch,
        fork=row.fork,
        draft=row.draft,
        labels=row.labels,
        fixes=row.fixes,
    )


async def get_pull(session: AsyncSession, repo_id: int, number: int) -> Pull | None:
    row = await session.get(PullRow, (repo_id, number))
    return as_pull(row) if row else None


async def save_pull(session: AsyncSession, repo_id: int, pull: Pull, *, fresh: bool) -> None:
    """Store a pull request. Unless `fresh`, the copy may be late, so it replaces no newer one."""
    replaceable = PullRow.state != PullState.MERGED
    if pull.updated_at:
        is_newer = PullRow.updated_at.between(pull.updated_at, clock.horizon())
        replaceable &= or_(
            PullRow.updated_at.is_(None), PullRow.updated_at == pull.updated_at, ~is_newer
        )
    await upsert(
        session, PullRow, only_if=None if fresh else replaceable, repo_id=repo_id, **asdict(pull)
    )


async def save_stacking(session: AsyncSession, repo_id: int, pull: Pull, *, tracked: bool) -> None:
    """Record whether a pull request is stacked on another. `tracked` is about its base."""
    below = select(PullRow.number).filter_by(
        repo_id=repo_id, state=PullState.OPEN, branch=pull.base
    )
    stacked = not tracked and await session.scalar(below.limit(1)) is not None
    differs = update(PullRow).filter_by(repo_id=repo_id, number=pull.number, stacked=not stacked)
    await session.execute(differs.values(stacked=stacked))


async def save_merge(session: AsyncSession, repo_id: int, pull: Pull) -> list[int]:
    """Record that a pull request reached a tracked branch, and return all that did so with it."""
    reached, branches = [pull.number], [pull.branch]
    while branches := list(filter(None, branches)):
        merged_into_them = await session.execute(
            select(PullRow.number, PullRow.branch)
            .filter_by(repo_id=repo_id, state=PullState.MERGED, reached=None)
            .where(PullRow.base.in_(branches), PullRow.number.not_in(reached))
        )
        rows = merged_into_them.all()
        reached += [row.number for row in rows]
        branches = [row.branch for row in rows]
    ours = update(PullRow).filter_by(repo_id=repo_id)
    await session.execute(ours.where(PullRow.number.in_(reached)).values(reached=pull.base))
    return reached


async def has_pull_into(session: AsyncSession, repo_id: int, branch: str) -> bool:
    into = select(PullRow.number).filter_by(repo_id=repo_id, base=branch)
    # Naming every state lets the database use its index of bases.
    return await session.scalar(into.where(PullRow.state.in_(PullState)).limit(1)) is not None


async def has_pull_from(session: AsyncSession, repo_id: int, branch: str) -> bool:
    own = select(PullRow.number).filter_by(repo_id=repo_id, branch=branch)
    return await session.scalar(own.limit(1)) is not None


async def has_merged(session: AsyncSession, repo_id: int, author: str) -> bool:
    merged = select(PullRow.number).filter_by(repo_id=repo_id, state=PullState.MERGED)
    return await session.scalar(merged.filter_by(author=author).limit(1)) is not None


async def trust_author(session: AsyncSession, repo_id: int, author: str) -> None:
    """Record that an author is no stranger, on each of their pull requests from a fork."""
    theirs = update(PullRow).filter_by(repo_id=repo_id, author=author, fork=True)
    await session.execute(theirs.values(stranger=False))


async def is_a_strangers(session: AsyncSession, run: RunRow) -> bool:
    query = select(IS_A_STRANGERS).where(PullRow.repo_id == run.repo_id, PullRow.number == run.pull)
    return bool(run.pull and await session.scalar(query))


async def is_known_stranger(session: AsyncSession, run: RunRow) -> bool:
    row = await session.get(PullRow, (run.repo_id, run.pull)) if run.pull else None
    return row is not None and bool(row.stranger)


async def open_pull_at(session: AsyncSession, repo_id: int, sha: str) -> Pull | None:
    rows = await session.scalars(
        select(PullRow).where(PullRow.repo_id == repo_id, PullRow.head_sha == sha)
    )
    return next((as_pull(row) for row in rows if row.state is PullState.OPEN), None)


async def update_pull(session: AsyncSession, repo_id: int, number: int, **values: object) -> None:
    await session.execute(update(PullRow).filter_by(repo_id=repo_id, number=number).values(values))
