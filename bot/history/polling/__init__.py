"""What `sync` has seen, and what it still has to watch."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import and_, delete, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.database import batches, insert
from bot.history.tables import (
    FingerprintRow,
    IssueRow,
    JobRow,
    PullRow,
    RerunRow,
    RunRow,
    SightingRow,
)
from bot.history.tables.commands import CommandRequestRow
from bot.history.tables.polling import SeenRow
from bot.models.decisions import IntentState
from bot.models.polling import Seen, SeenKind
from bot.models.repos import IssueState, PullState
from bot.models.runs import Outcome

# An entry of these lists that is older than its cursor is never looked up again.
_LISTED = (SeenKind.RUN, SeenKind.JOBS, SeenKind.PULL, SeenKind.COMMENT, SeenKind.STATUS)


class WatchedRun(NamedTuple):
    id: int
    system: str
    workflow: str
    sha: str
    outcome: Outcome
    created_at: datetime
    pull: int | None
    branch: str | None


_WATCHED = select(*(getattr(RunRow, name) for name in WatchedRun._fields))


async def seen(
    session: AsyncSession, repo_id: int, kind: SeenKind, keys: Collection[str]
) -> dict[str, Seen]:
    query = select(SeenRow).filter_by(repo_id=repo_id, kind=kind)
    return {
        row.key: Seen(kind=kind, key=row.key, state=row.state, at=row.at)
        for batch in batches(keys)
        for row in await session.scalars(query.where(SeenRow.key.in_(batch)))
    }


async def save_seen(session: AsyncSession, repo_id: int, states: Sequence[Seen]) -> None:
    if states:
        statement = insert(session, SeenRow)
        changes = {"state": statement.excluded.state, "at": statement.excluded.at}
        await session.execute(
            statement.on_conflict_do_update(
                index_elements=["repo_id", "kind", "key"], set_=changes
            ),
            [{"repo_id": repo_id, **vars(each)} for each in states],
        )


async def forget_seen(session: AsyncSession, repo_id: int, *, before: datetime) -> None:
    old = SeenRow.at < before, SeenRow.kind.in_((*_LISTED, SeenKind.LOOK, SeenKind.LEARNED))
    await session.execute(delete(SeenRow).filter_by(repo_id=repo_id).where(*old))


async def issue_states(session: AsyncSession, repo_id: int) -> dict[int, IssueState]:
    """Return the state that we last knew of each issue that tracks a bug."""
    query = select(IssueRow.number, IssueRow.state).filter_by(repo_id=repo_id)
    rows = await session.execute(query.where(IssueRow.state != IssueState.GONE))
    return {number: state for number, state in rows if number}


async def open_pulls(session: AsyncSession, repo_id: int) -> list[PullRow]:
    """Return the open pull requests, the last updated first."""
    query = select(PullRow).filter_by(repo_id=repo_id, state=PullState.OPEN)
    return list(await session.scalars(query.order_by(PullRow.updated_at.desc())))


async def latest_runs(session: AsyncSession, repo_id: int, *, since: datetime) -> list[WatchedRun]:
    """Return each workflow's latest run on open pull requests' heads and on tracked branches.

    Earlier runs that are still going are returned too.
    """
    recent = _WATCHED.where(RunRow.repo_id == repo_id, RunRow.at >= since)
    recent = recent.where(RunRow.outcome != Outcome.SKIPPED).order_by(RunRow.created_at)
    is_its_head = and_(
        PullRow.repo_id == RunRow.repo_id,
        PullRow.number == RunRow.pull,
        PullRow.head_sha == RunRow.pull_head,
        PullRow.state == PullState.OPEN,
    )
    latest = {}
    for query in (recent.join(PullRow, is_its_head), recent.where(RunRow.branch.is_not(None))):
        for run in map(WatchedRun._make, await session.execute(query)):
            going = run.id if run.outcome is Outcome.PENDING else None
            latest[run.pull, run.branch, run.system, run.workflow, going] = run
    return list(latest.values())


async def ended_jobs(session: AsyncSession, run_id: int) -> set[str]:
    query = select(JobRow.key).where(JobRow.run_id == run_id, JobRow.outcome != Outcome.PENDING)
    return set(await session.scalars(query))


async def pulls_with_live_runs(session: AsyncSession, repo_id: int) -> set[int]:
    """Return the open pull requests that a pass has found a run of, or a command on."""
    live = select(RunRow.pull).where(RunRow.repo_id == repo_id, ~RunRow.backfilled)
    asked = select(CommandRequestRow.number).filter_by(repo_id=repo_id)
    query = select(PullRow.number).filter_by(repo_id=repo_id, state=PullState.OPEN)
    return set(
        await session.scalars(query.where(PullRow.number.in_(live) | PullRow.number.in_(asked)))
    )


async def has_unseen_reruns(session: AsyncSession, repo_id: int, *, since: datetime) -> bool:
    """Say whether we have sent a rerun whose attempt is not stored yet."""
    sent = select(RerunRow.run_id).filter_by(repo_id=repo_id, state=IntentState.SENT)
    unseen = sent.join(RunRow, RunRow.id == RerunRow.run_id).where(
        RunRow.attempt == RerunRow.attempt, RunRow.at >= since
    )
    return await session.scalar(unseen.limit(1)) is not None


async def note_forgotten_probes(session: AsyncSession, repo_id: int) -> None:
    """Count a cause as probed if its run on a tracked branch was rerun after showing it."""
    rerun = (
        select(SightingRow.fingerprint)
        .join(RunRow, RunRow.id == SightingRow.run_id)
        .join(JobRow, JobRow.id == SightingRow.job_id)
        .where(RunRow.repo_id == repo_id, RunRow.branch.is_not(None))
        .where(RunRow.attempt > 1, JobRow.attempt < RunRow.attempt)
    )
    unprobed = update(FingerprintRow).filter_by(repo_id=repo_id, probed=False)
    await session.execute(
        unprobed.where(FingerprintRow.fingerprint.in_(rerun)).values(probed=True),
        execution_options={"synchronize_session": False},
    )
