"""The commits that have our check, and what history says about which workflows run on them."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, exists, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import repos
from bot.history.database import insert
from bot.history.reruns import DAY
from bot.history.tables import CheckRow, PullRow, RunRow, StatusRow
from bot.models.repos import Pull, PullState
from bot.models.runs import Outcome

RECENT_PULLS = 20  # Among this many, a workflow that only some changes start is missing from one.
ENOUGH_MERGED = 3


async def add(
    session: AsyncSession, repo_id: int, sha: str, *, pull: int, in_queue: bool, at: datetime
) -> CheckRow:
    """Return a commit's row, which is made if there is none."""
    values = {"repo_id": repo_id, "sha": sha, "pull": pull, "in_queue": in_queue, "at": at}
    await session.execute(insert(session, CheckRow).values(values).on_conflict_do_nothing())
    return await session.get_one(CheckRow, (repo_id, sha))


async def update_check(session: AsyncSession, repo_id: int, sha: str, **values: object) -> None:
    await session.execute(update(CheckRow).filter_by(repo_id=repo_id, sha=sha).values(values))


async def queued(session: AsyncSession, repo_id: int, pull: int) -> list[CheckRow]:
    """Return a pull request's commits in the merge queue."""
    query = select(CheckRow).filter_by(repo_id=repo_id, pull=pull, in_queue=True, dequeued=False)
    return list(await session.scalars(query.order_by(CheckRow.at)))


async def statuses(session: AsyncSession, repo_id: int, sha: str) -> list[StatusRow]:
    query = select(StatusRow).filter_by(repo_id=repo_id, sha=sha).order_by(StatusRow.context)
    return list(await session.scalars(query))


async def is_running(
    session: AsyncSession, repo_id: int, branch: str, *, begun_by: datetime
) -> bool:
    """Say whether a branch has a run from the day before that time with no result yet."""
    going = select(RunRow.run).filter_by(repo_id=repo_id, branch=branch, outcome=Outcome.PENDING)
    lately = going.where(RunRow.created_at.between(begun_by - DAY, begun_by))
    return any(not run.is_rerun for run in await session.scalars(lately))


async def pulls_without_a_result(
    session: AsyncSession, repo_id: int, *, since: datetime
) -> list[int]:
    """Return the open pull requests that have changed since then, and lack a completed check."""
    ours = (CheckRow.repo_id == PullRow.repo_id, CheckRow.pull == PullRow.number)
    is_done = CheckRow.digest.is_not(None) & (CheckRow.outcome != Outcome.PENDING)
    head_is_done = exists().where(*ours, CheckRow.sha == PullRow.head_sha, is_done)
    queue_waits = exists().where(*ours, CheckRow.in_queue, ~CheckRow.dequeued, ~is_done)
    query = select(PullRow.number).filter_by(repo_id=repo_id, state=PullState.OPEN)
    query = query.where(PullRow.updated_at >= since, ~head_is_done | queue_waits)
    return list(await session.scalars(query.order_by(PullRow.number)))


async def usual_workflows(
    session: AsyncSession, repo_id: int, pull: Pull, *, in_queue: bool
) -> set[str]:
    """Return the workflows that ran on each recent pull request into the same base.

    Merged ones are preferred, since those have had all that must run, approvals included.
    """
    merged = await _recent(session, repo_id, pull, PullRow.state == PullState.MERGED)
    if len(merged) < ENOUGH_MERGED:
        merged = await _recent(session, repo_id, pull, ~repos.IS_A_STRANGERS)
    by_number = {row.number: row for row in merged}
    columns = select(RunRow.pull, RunRow.pull_head, RunRow.sha, RunRow.workflow, RunRow.created_at)
    ran = defaultdict(set)
    for run in await session.execute(
        columns.where(RunRow.repo_id == repo_id, RunRow.pull.in_(by_number))
    ):
        other = by_number[run.pull]
        # Closing a pull request starts workflows too, such as one that backports it.
        was_open = other.closed_at is None or run.created_at < other.closed_at
        if run.pull_head == other.head_sha and (run.sha != run.pull_head) == in_queue and was_open:
            ran[run.pull].add(run.workflow)
    return set.intersection(*ran.values()) if ran else set()


async def _recent(
    session: AsyncSession, repo_id: int, pull: Pull, which: ColumnElement[bool]
) -> Sequence[PullRow]:
    on_its_head = (
        RunRow.repo_id == PullRow.repo_id,
        RunRow.pull == PullRow.number,
        RunRow.pull_head == PullRow.head_sha,
    )
    query = select(PullRow).filter_by(repo_id=repo_id, base=pull.base)
    query = query.where(PullRow.state.in_(PullState), PullRow.number != pull.number, which)
    query = query.where(
        exists().where(*on_its_head),
        ~exists().where(*on_its_head, RunRow.outcome == Outcome.PENDING),
    )
    latest = query.order_by(PullRow.updated_at.desc().nulls_last()).limit(RECENT_PULLS)
    return list(await session.scalars(latest))
