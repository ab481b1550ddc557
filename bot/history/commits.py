"""The commits of tracked branches, in order, and which of them each job tested."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.database import insert
from bot.history.tables import CommitRow, JobRow, Placement, RunRow, SightingRow
from bot.models.runs import TestedCommit, Trigger

MAX_COMMITS = 2000  # This is a month of the busiest branch, and results go stale in that time.


class Landed(NamedTuple):
    sha: str
    at: datetime


_OF_BRANCH = (CommitRow.repo_id == bindparam("repo"), CommitRow.branch == bindparam("branch"))
_LATEST = (
    select(CommitRow.sha, CommitRow.landed_at)
    .where(*_OF_BRANCH, CommitRow.placement != Placement.DROPPED)
    .order_by(CommitRow.landed_at.desc())
    .limit(bindparam("limit"))
)
_PLACEMENTS = select(CommitRow.sha, CommitRow.placement).where(
    *_OF_BRANCH, CommitRow.sha.in_(bindparam("shas"))
)
_TIP = _LATEST.where(CommitRow.landed_at <= bindparam("at"))


async def find(session: AsyncSession, repo_id: int, branch: str, sha: str) -> CommitRow | None:
    return await session.get(CommitRow, (repo_id, branch, sha))


async def latest(session: AsyncSession, repo_id: int, branch: str) -> list[Landed]:
    """Return the branch's latest commits, oldest first."""
    rows = await session.execute(_LATEST, {"repo": repo_id, "branch": branch, "limit": MAX_COMMITS})
    return [Landed(*row) for row in rows][::-1]


async def tip_at(session: AsyncSession, repo_id: int, branch: str, at: datetime) -> Landed | None:
    """Return the last commit that had reached the branch by then."""
    rows = await session.execute(_TIP, {"repo": repo_id, "branch": branch, "at": at, "limit": 1})
    return next((Landed(*row) for row in rows), None)


async def placements(
    session: AsyncSession, repo_id: int, branch: str, shas: Collection[str]
) -> dict[str, Placement]:
    values = {"repo": repo_id, "branch": branch, "shas": list(shas)}
    return dict((await session.execute(_PLACEMENTS, values)).all()) if shas else {}


async def save(
    session: AsyncSession, repo_id: int, branch: str, commit: Landed, placement: Placement
) -> CommitRow:
    """Store a commit unless another worker has, and return the stored one."""
    key = {"repo_id": repo_id, "branch": branch, "sha": commit.sha}
    values = insert(session, CommitRow).values(**key, landed_at=commit.at, placement=placement)
    await session.execute(values.on_conflict_do_nothing())
    return await session.get_one(CommitRow, key)


async def drop(session: AsyncSession, repo_id: int, branch: str, lost: Sequence[Landed]) -> None:
    """Record a force-push."""
    await session.execute(
        update(CommitRow)
        .filter_by(repo_id=repo_id, branch=branch)
        .where(CommitRow.sha.in_([each.sha for each in lost]))
        .values(placement=Placement.DROPPED)
    )


async def save_base_sha(session: AsyncSession, run_id: int, sha: str) -> None:
    await session.execute(update(RunRow).where(RunRow.id == run_id).values(base_sha=sha))


async def save_checkout(
    session: AsyncSession, run: RunRow, tested: TestedCommit, *, job_id: int
) -> None:
    """Record what a job checked out. In a dispatched run, that holds for jobs that show none."""
    await _move_jobs(session, tested, JobRow.id == job_id)
    if run.run.trigger is Trigger.DISPATCH and not (run.tested and run.tested.sha):
        await _move_jobs(session, tested, (JobRow.run_id == run.id) & JobRow.sha.is_(None))
        run.tested = tested
        if tested.landed_at is None:
            run.branch = None


async def _move_jobs(
    session: AsyncSession, tested: TestedCommit, which: ColumnElement[bool]
) -> None:
    values: dict[str, object] = {"sha": tested.sha, "landed_at": tested.landed_at}
    if tested.landed_at is None:
        values["branch"] = None
        shown = SightingRow.job_id.in_(select(JobRow.id).where(which))
        await session.execute(update(SightingRow).where(shown).values(tracked=False))
    await session.execute(update(JobRow).where(which).values(values))
