"""Charges the reruns that a restored or lost database has forgotten to the budgets."""

from dataclasses import replace

from sqlalchemy import ColumnElement, select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import decisions
from bot.history.tables import JobRow, RerunRow, RunRow
from bot.history.tables.maintenance import GapRow
from bot.models.decisions import Choice, IntentState
from bot.models.runs import RED


async def charge_forgotten_reruns(
    session: AsyncSession, repo_id: int, *, pull: int | None = None
) -> None:
    """Count the gap's unexplained reruns as ours, so that no budget is spent twice.

    Hold the repository's lock. With `pull`, only that pull request's runs are looked at.
    """
    since = (await session.get_one(GapRow, repo_id)).since
    which = [] if pull is None else [RunRow.pull == pull]
    await charge_reruns(session, repo_id, RunRow.at >= since, *which)


async def charge_reruns(session: AsyncSession, repo_id: int, *which: ColumnElement[bool]) -> None:
    """Count as ours each rerun of a failed attempt of these runs, if nothing else explains it."""
    rerun = select(RunRow).where(RunRow.repo_id == repo_id, RunRow.attempt > 1, *which)
    for row in list(await session.scalars(rerun)):
        earlier = select(JobRow.attempt).where(
            JobRow.run_id == row.id, JobRow.attempt < row.attempt, JobRow.outcome.in_(RED)
        )
        for attempt in set(await session.scalars(earlier)):
            await _charge(session, row, attempt)


async def _charge(session: AsyncSession, row: RunRow, attempt: int) -> None:
    if intent := await session.get(RerunRow, (row.id, attempt)):
        if intent.state is IntentState.INTENDED:
            intent.state = IntentState.SENT
        return
    decision = await decisions.rerun_decision(session, row, attempt)
    if decision is None or decision.choice is Choice.WAITING:
        run = replace(row.run, attempt=attempt)
        key = {"run_id": row.id, "attempt": attempt, "repo_id": row.repo_id}
        session.add(RerunRow(**key, at=row.at, state=IntentState.SENT, run=run))
