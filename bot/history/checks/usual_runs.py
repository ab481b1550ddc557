"""What has run on recent pull requests, and so what the check expects of the next."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import pulls
from bot.history.tables import JobRow, PullRow, RunRow
from bot.models.repos import Pull, PullState
from bot.models.runs import Outcome

RECENT_PULLS = 20  # Among this many, a workflow that only some changes start is missing from one.
ENOUGH_PULLS = 3

_IS_MERGED = PullRow.state == PullState.MERGED


async def usual_workflows(
    session: AsyncSession, repo_id: int, pull: Pull, *, in_queue: bool
) -> tuple[set[str], bool]:
    """Return the workflows that ran on each recent pull request, and whether those were enough."""
    by_number = {row.number: row for row in await _examples(session, repo_id, pull)}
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
    return set.intersection(*ran.values()) if ran else set(), len(ran) >= ENOUGH_PULLS


async def merged_without(
    session: AsyncSession, run: RunRow, pull: Pull, jobs: Collection[str]
) -> set[str]:
    """Return those of a run's jobs that a recent pull request was merged without running."""
    heads = [row.head_sha for row in await _recent(session, run.repo_id, pull, _IS_MERGED)]
    theirs = select(RunRow.id).filter_by(repo_id=run.repo_id, workflow=run.workflow)
    columns = select(JobRow.run_id, JobRow.name, JobRow.outcome).where(JobRow.name.in_(jobs))
    rows = await session.execute(
        columns.where(JobRow.run_id.in_(theirs.where(RunRow.sha.in_(heads))))
    )
    has_run: dict[tuple[int, str], bool] = defaultdict(bool)
    for job in rows:
        has_run[job.run_id, job.name] |= job.outcome is not Outcome.SKIPPED
    return {name for (_, name), ran in has_run.items() if not ran}


async def _examples(session: AsyncSession, repo_id: int, pull: Pull) -> Sequence[PullRow]:
    """Prefer merged pull requests, which have had all that must run, and then the same base.

    A new release branch has none of its own, and runs what the other branches run.
    """
    is_ready, same_base = ~pulls.IS_A_STRANGERS & ~PullRow.draft, PullRow.base == pull.base
    for which in ((_IS_MERGED, same_base), (_IS_MERGED,)):
        if len(merged := await _recent(session, repo_id, pull, *which)) >= ENOUGH_PULLS:
            return merged
    others = await _recent(session, repo_id, pull, is_ready, same_base)
    return others or await _recent(session, repo_id, pull, is_ready)


async def _recent(
    session: AsyncSession, repo_id: int, pull: Pull, *which: ColumnElement[bool]
) -> Sequence[PullRow]:
    on_its_head = (
        RunRow.repo_id == PullRow.repo_id,
        RunRow.pull == PullRow.number,
        RunRow.pull_head == PullRow.head_sha,
    )
    query = select(PullRow).where(PullRow.repo_id == repo_id, PullRow.number != pull.number, *which)
    query = query.where(
        exists().where(*on_its_head),
        ~exists().where(*on_its_head, RunRow.outcome == Outcome.PENDING),
    )
    latest = query.order_by(PullRow.updated_at.desc().nulls_last()).limit(RECENT_PULLS)
    return list(await session.scalars(latest))
