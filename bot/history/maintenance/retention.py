"""Deletes old history, and all of a repository's data some time after the App has left it."""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Table, delete, exists, select, tuple_
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import clock, environments
from bot.history.health import counting
from bot.history.runs import latest_activity
from bot.history.tables import (
    AssessmentRow,
    Base,
    CheckRow,
    CommitRow,
    DecisionRow,
    FailedTestRow,
    JobRow,
    OutageRow,
    PullRow,
    RepoRow,
    RerunRow,
    RunRow,
    SightingRow,
    StatusRow,
    TestSetRow,
)
from bot.history.tables.actions import PastOutageRow
from bot.history.tables.record import FailedAttemptRow, ReversalRow
from bot.models.repos import PullState

KEEP_RUNS = timedelta(days=180)  # A rare bug needs months of clean runs to count as fixed.
KEEP_DETAIL = timedelta(days=45)  # This outlasts the rules' windows and GitHub's rerun limit.
KEEP_UNINSTALLED = timedelta(days=30)  # A mistake, or a move between Apps, must lose nothing.
RUNS_AT_ONCE = 200  # Small batches keep each transaction short.
ROWS_AT_ONCE = 5000


async def prune(session: AsyncSession, repo_id: int, *, keep: timedelta = KEEP_RUNS) -> bool:
    """Delete one batch of what is older than `keep`, and say whether there may be more.

    Issues are kept, and so are fingerprints with their evidence and first sightings.
    """
    latest = await latest_activity(session, repo_id)
    if latest is None:
        return False
    now = min(latest, clock.now())
    old = select(RunRow.id).where(RunRow.repo_id == repo_id, RunRow.at < now - keep)
    runs = list(await session.scalars(old.limit(RUNS_AT_ONCE)))
    jobs = select(JobRow.id).where(JobRow.run_id.in_(runs))
    still_open = select(PullRow.number).filter_by(repo_id=repo_id, state=PullState.OPEN)
    cutoff = now - min(KEEP_DETAIL, keep)
    for statement in (
        delete(FailedTestRow).where(FailedTestRow.job_id.in_(jobs)),
        delete(SightingRow).where(SightingRow.run_id.in_(runs)),
        delete(RerunRow).where(RerunRow.run_id.in_(runs)),
        delete(FailedAttemptRow).where(FailedAttemptRow.run_id.in_(runs)),
        delete(JobRow).where(JobRow.run_id.in_(runs)),
        delete(RunRow).where(RunRow.id.in_(runs)),
        delete(CommitRow).where(
            CommitRow.repo_id == repo_id,
            CommitRow.landed_at < now - keep,
            ~exists().where(RunRow.repo_id == repo_id, RunRow.sha == CommitRow.sha),
        ),
        delete(TestSetRow).where(TestSetRow.repo_id == repo_id, TestSetRow.used_at < cutoff),
        # Without its assessments, an open pull request would be judged again at every result.
        delete(AssessmentRow)
        .where(AssessmentRow.repo_id == repo_id, AssessmentRow.at < cutoff)
        .where(AssessmentRow.pull.not_in(still_open) | (AssessmentRow.at < now - keep)),
        delete(ReversalRow).where(ReversalRow.repo_id == repo_id, ReversalRow.at < now - keep),
        delete(PastOutageRow).filter_by(repo_id=repo_id).where(PastOutageRow.at < now - keep),
        delete(StatusRow).where(StatusRow.repo_id == repo_id, StatusRow.at < cutoff),
        delete(CheckRow).where(CheckRow.repo_id == repo_id, CheckRow.at < cutoff),
        delete(DecisionRow).where(DecisionRow.repo_id == repo_id, DecisionRow.at < cutoff),
    ):
        await session.execute(statement, execution_options={"synchronize_session": False})
    await environments.prune(session, repo_id, before=now - keep)
    await counting.forget(session, repo_id, runs, before=(now - keep).date())
    return len(runs) == RUNS_AT_ONCE


def is_expired(repo: RepoRow, now: datetime) -> bool:
    return repo.removed_at is not None and repo.removed_at + KEEP_UNINSTALLED <= now


async def delete_repo(session: AsyncSession, repo_id: int, now: datetime) -> bool:
    """Delete one batch of an expired repository's rows, and say whether there may be more."""
    repo = await session.get(RepoRow, repo_id)
    if repo is None or not is_expired(repo, now):
        return False
    # Delete rows before the rows that they refer to, in case the App returns between batches.
    for table in sorted(_tables_with("repo_id", "run_id"), key=_dependence, reverse=True):
        batch = select(*table.primary_key).where(_belongs(table, repo_id)).limit(ROWS_AT_ONCE)
        statement = delete(table).where(tuple_(*table.primary_key).in_(batch))
        deleted = await (await session.connection()).execute(statement)
        if deleted.rowcount == ROWS_AT_ONCE:
            return True
    for outage in await session.scalars(select(OutageRow)):
        if any(fault.repo == repo_id for fault in outage.faults):
            await session.delete(outage)
    await session.delete(repo)
    return False


async def delete_empty_installations(session: AsyncSession) -> None:
    """Delete the rows of installations with no repository left, except a repository's own."""
    known = select(RepoRow.installation)
    for table in _tables_with("installation"):
        if "repo_id" not in table.c and table is not RepoRow.__table__:
            await session.execute(delete(table).where(table.c.installation.not_in(known)))


def _tables_with(*columns: str) -> list[Table]:
    return [table for table in Base.metadata.sorted_tables if any(c in table.c for c in columns)]


def _belongs(table: Table, repo_id: int) -> ColumnElement[bool]:
    if "repo_id" in table.c:
        return table.c.repo_id == repo_id
    return table.c.run_id.in_(select(RunRow.id).where(RunRow.repo_id == repo_id))


def _dependence(table: Table) -> tuple[bool, int]:
    return "run_id" in table.c, sum(column.name.endswith("_id") for column in table.c)
