"""Forgets old detail. Bugs, with their evidence and first sightings, and issues are kept."""

from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.runs import latest_activity
from bot.history.tables import (
    DecisionRow,
    FailedTestRow,
    JobRow,
    RerunRow,
    RunRow,
    SightingRow,
    StatusRow,
    TestSetRow,
)

KEEP_RUNS = timedelta(days=180)  # a rare bug needs months of clean runs to count as gone
KEEP_DETAIL = timedelta(days=45)  # past the rules' longest window, and GitHub's for a rerun
RUNS_AT_ONCE = 200  # keeps each transaction short


async def prune(session: AsyncSession, repo_id: int) -> bool:
    """Delete one batch, and say whether there may be more."""
    now = await latest_activity(session, repo_id)
    if now is None:
        return False
    old = select(RunRow.id).where(RunRow.repo_id == repo_id, RunRow.at < now - KEEP_RUNS)
    runs = list(await session.scalars(old.limit(RUNS_AT_ONCE)))
    jobs = select(JobRow.id).where(JobRow.run_id.in_(runs))
    cutoff = now - KEEP_DETAIL
    for statement in (
        delete(FailedTestRow).where(FailedTestRow.job_id.in_(jobs)),
        delete(SightingRow).where(SightingRow.run_id.in_(runs)),
        delete(RerunRow).where(RerunRow.run_id.in_(runs)),
        delete(JobRow).where(JobRow.run_id.in_(runs)),
        delete(RunRow).where(RunRow.id.in_(runs)),
        delete(TestSetRow).where(TestSetRow.repo_id == repo_id, TestSetRow.used_at < cutoff),
        delete(StatusRow).where(StatusRow.repo_id == repo_id, StatusRow.at < cutoff),
        delete(DecisionRow).where(DecisionRow.repo_id == repo_id, DecisionRow.at < cutoff),
    ):
        await session.execute(statement, execution_options={"synchronize_session": False})
    return len(runs) == RUNS_AT_ONCE
