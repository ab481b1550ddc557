"""Brings back the stored times that lie in the future, as an earlier release may have left them."""

from dataclasses import fields, is_dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import func, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import clock, issues
from bot.history.health import counting
from bot.history.runs import latest_activity
from bot.history.tables import (
    AssessmentRow,
    CommitRow,
    DecisionRow,
    EnvironmentRow,
    FailedTestRow,
    FingerprintRow,
    IssueRow,
    JobRow,
    RerunRow,
    RunRow,
    SightingRow,
    StatusRow,
    TestSetRow,
    ToleratedJobRow,
)
from bot.history.tables.record import ReversalRow

RUNS_AT_ONCE = 200  # Small batches keep each transaction short.
_MOMENT = timedelta(milliseconds=1)
# These took their times from a run, or from the latest activity.
_DERIVED = (
    *(AssessmentRow.at, DecisionRow.at, ReversalRow.at, StatusRow.at, ToleratedJobRow.at),
    *(EnvironmentRow.used_at, TestSetRow.used_at),
    *(IssueRow.opened_at, IssueRow.closed_at, IssueRow.reopened_at),
)


async def correct(session: AsyncSession, repo_id: int) -> bool:
    """Correct one batch of runs, and say whether there may be more. Hold the repository's lock."""
    horizon = clock.horizon()
    ahead = select(RunRow).where(RunRow.repo_id == repo_id, RunRow.at > horizon)
    rows = sorted(await session.scalars(ahead.limit(RUNS_AT_ONCE)), key=lambda row: row.id)
    if not rows:
        return False
    for row in rows:
        await _move_run(session, row, await _arrival(session, row, horizon), horizon)
    await counting.recount(session, [row.id for row in rows])
    if await session.scalar(ahead.limit(1)):
        return True
    latest = await latest_activity(session, repo_id) or clock.now()
    await _move_commits(session, repo_id, horizon)
    await _move_bugs(session, repo_id, latest, horizon)
    for column in _DERIVED:
        ours = update(column.class_).where(column.class_.repo_id == repo_id, column > horizon)
        await session.execute(ours.values({column: latest}))
    return False


async def _arrival(session: AsyncSession, row: RunRow, horizon: datetime) -> datetime:
    """Estimate a run's time from the run that was stored before it, or else the one after."""
    sound = select(RunRow.created_at).where(
        RunRow.repo_id == row.repo_id, RunRow.created_at <= horizon
    )
    before = sound.where(RunRow.id <= row.id).order_by(RunRow.id.desc())
    if at := await session.scalar(before.limit(1)):
        return at + _MOMENT
    after = await session.scalar(sound.order_by(RunRow.id).limit(1))
    return after - timedelta(seconds=1) if after else clock.now()


async def _move_run(session: AsyncSession, row: RunRow, to: datetime, horizon: datetime) -> None:
    jobs = select(JobRow.id).where(JobRow.run_id == row.id)
    for column, of_run in (
        (JobRow.at, JobRow.run_id == row.id),
        (JobRow.run_at, JobRow.run_id == row.id),
        (SightingRow.at, SightingRow.run_id == row.id),
        (RerunRow.at, RerunRow.run_id == row.id),
        (FailedTestRow.at, FailedTestRow.job_id.in_(jobs)),
    ):
        ahead = update(column.class_).where(of_run, column > horizon)
        await session.execute(ahead.values({column: to}))
    latest_job = select(func.max(JobRow.at)).where(JobRow.run_id == row.id)
    row.created_at = min(row.created_at, to)
    row.at = max(to, await session.scalar(latest_job) or to)
    await session.flush()


async def _move_commits(session: AsyncSession, repo_id: int, horizon: datetime) -> None:
    """Move commits, in order. One that landed in the future has pushed each later one there."""
    ours = CommitRow.repo_id == repo_id
    ahead = select(CommitRow).where(ours, CommitRow.landed_at > horizon)
    for commit in list(await session.scalars(ahead.order_by(CommitRow.landed_at))):
        its_runs = (RunRow.repo_id == repo_id, RunRow.sha == commit.sha)
        first_run = await session.scalar(select(func.min(RunRow.created_at)).where(*its_runs))
        parent = await session.scalar(
            select(func.max(CommitRow.landed_at)).where(
                ours, CommitRow.branch == commit.branch, CommitRow.landed_at <= horizon
            )
        )
        to = max(filter(None, (first_run, parent and parent + _MOMENT)), default=clock.now())
        commit.landed_at = to
        for run in await session.scalars(select(RunRow).where(*its_runs)):
            run.tested = _capped(run.tested, to, horizon)
    ahead_jobs = update(JobRow).where(JobRow.repo_id == repo_id, JobRow.landed_at > horizon)
    landed_at = select(CommitRow.landed_at).where(
        ours, CommitRow.branch == JobRow.branch, CommitRow.sha == JobRow.sha
    )
    await session.execute(
        ahead_jobs.values(landed_at=func.coalesce(landed_at.scalar_subquery(), JobRow.run_at)),
        execution_options={"synchronize_session": False},
    )


async def _move_bugs(session: AsyncSession, repo_id: int, to: datetime, horizon: datetime) -> None:
    for bug in list(await session.scalars(select(FingerprintRow).filter_by(repo_id=repo_id))):
        if bug.last_at > horizon:
            its = select(func.max(SightingRow.at)).where(
                SightingRow.repo_id == repo_id, SightingRow.fingerprint == bug.fingerprint
            )
            bug.last_at = await session.scalar(its) or to
        bug.first = _capped(bug.first, bug.last_at, horizon)
        bug.example = _capped(bug.example, bug.last_at, horizon)
    for issue in await session.scalars(select(IssueRow).filter_by(repo_id=repo_id)):
        issue.story = _capped(issue.story, to, horizon)
        if issue.due_at and issue.due_at > horizon:
            issue.due_at = issues.AT_ONCE


def _capped(value: Any, to: datetime, horizon: datetime) -> Any:
    """Return a stored value with `to` in place of each time in it that is past the horizon."""
    if isinstance(value, datetime):
        return to if value > horizon else value
    if is_dataclass(value) and not isinstance(value, type):
        names = (field.name for field in fields(value))
        return replace(value, **{n: _capped(getattr(value, n), to, horizon) for n in names})
    if isinstance(value, tuple):
        items = (_capped(each, to, horizon) for each in value)
        return getattr(value, "_make", tuple)(items)
    return value
