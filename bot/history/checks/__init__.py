"""The commits that have our check, and what the check needs to know of their runs."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import exists, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import pulls
from bot.history.database import insert
from bot.history.reruns import DAY
from bot.history.tables import CheckRow, PullRow, RunRow
from bot.models.repos import Pull, PullState
from bot.models.runs import Outcome


async def add(
    session: AsyncSession, repo_id: int, sha: str, *, pull: int, in_queue: bool, at: datetime
) -> CheckRow:
    """Return a commit's row, which is made if there is none."""
    values = {"repo_id": repo_id, "sha": sha, "pull": pull, "in_queue": in_queue, "at": at}
    statement = insert(session, CheckRow).values(values)
    # A closed pull request's head can be opened again as another.
    await session.execute(
        statement.on_conflict_do_update(index_elements=["repo_id", "sha"], set_={"pull": pull})
    )
    return await session.get_one(CheckRow, (repo_id, sha))


async def update_check(session: AsyncSession, repo_id: int, sha: str, **values: object) -> None:
    await session.execute(update(CheckRow).filter_by(repo_id=repo_id, sha=sha).values(values))


async def queued(session: AsyncSession, repo_id: int, pull: int) -> list[CheckRow]:
    """Return a pull request's commits in the merge queue."""
    query = select(CheckRow).filter_by(repo_id=repo_id, pull=pull, in_queue=True, dequeued=False)
    return list(await session.scalars(query.order_by(CheckRow.at)))


async def is_running(
    session: AsyncSession,
    repo_id: int,
    branch: str,
    workflows: Collection[str],
    *,
    begun_by: datetime,
) -> bool:
    """Say whether a branch has a run from the day before that time with no result yet."""
    going = select(RunRow.run).filter_by(repo_id=repo_id, branch=branch, outcome=Outcome.PENDING)
    lately = going.where(
        RunRow.workflow.in_(workflows), RunRow.created_at.between(begun_by - DAY, begun_by)
    )
    return any(not run.is_rerun for run in await session.scalars(lately))


async def pending_heads(session: AsyncSession, repo_id: int) -> set[str]:
    is_open = (PullRow.repo_id == CheckRow.repo_id) & (PullRow.head_sha == CheckRow.sha)
    query = select(CheckRow.sha).filter_by(repo_id=repo_id, outcome=Outcome.PENDING)
    query = query.join(PullRow, is_open).where(PullRow.state == PullState.OPEN)
    return set(await session.scalars(query))


async def pulls_without_a_result(
    session: AsyncSession, repo_id: int, *, since: datetime
) -> list[Pull]:
    """Return the open pull requests that have changed since then, and lack a completed check."""
    ours = (CheckRow.repo_id == PullRow.repo_id, CheckRow.pull == PullRow.number)
    is_done = CheckRow.digest.is_not(None) & (CheckRow.outcome != Outcome.PENDING)
    head_is_done = exists().where(*ours, CheckRow.sha == PullRow.head_sha, is_done)
    queue_waits = exists().where(*ours, CheckRow.in_queue, ~CheckRow.dequeued, ~is_done)
    query = select(PullRow).filter_by(repo_id=repo_id, state=PullState.OPEN)
    query = query.where(PullRow.updated_at >= since, ~head_is_done | queue_waits)
    return [pulls.as_pull(row) for row in await session.scalars(query.order_by(PullRow.number))]
