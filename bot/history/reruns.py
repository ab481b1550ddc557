"""The advice on each rerun, its intent, and the budgets that automatic reruns are charged to."""

from collections.abc import Collection, Sequence
from datetime import timedelta

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.health.counting import recount
from bot.history.tables import RerunRow, RunRow
from bot.history.tables.record import FailedAttemptRow
from bot.models.decisions import IntentState
from bot.models.record import Advice
from bot.models.runs import Job, Run
from bot.models.text import Text

DAY = timedelta(days=1)


async def save_advice(
    session: AsyncSession, run: RunRow, advice: Advice, reason: Text, *, observed: bool
) -> None:
    """Keep what the rules said about a run's latest attempt. Hold the repository's lock."""
    row = await session.get(FailedAttemptRow, (run.id, run.attempt))
    if row is None:
        row = FailedAttemptRow(run_id=run.id, attempt=run.attempt, repo_id=run.repo_id)
        row.at = run.created_at
        session.add(row)
    elif (row.advice, row.reason) == (advice, reason):
        return
    elif row.advice is Advice.AGAINST and advice is Advice.MOOT:
        return  # It was advised against while it still mattered.
    row.advice, row.reason, row.observed = advice, reason, observed
    await recount(session, [run.id])


async def intend_rerun(
    session: AsyncSession,
    row: RunRow,
    run: Run,
    jobs: Sequence[Job] | None,
    *,
    asked_by: str | None = None,
    probes: Sequence[str] = (),
) -> bool:
    """Record the intent to rerun an attempt. Return False if the attempt already has one."""
    intent = await session.get(RerunRow, (row.id, run.attempt))
    if intent is not None and intent.state is not IntentState.DROPPED:
        return False
    await session.merge(
        RerunRow(
            run_id=row.id,
            attempt=run.attempt,
            repo_id=row.repo_id,
            at=row.at,
            state=IntentState.INTENDED,
            asked_by=asked_by,
            run=run,
            jobs=None if jobs is None else tuple(jobs),
            probes=tuple(probes) or None,
        )
    )
    return True


async def set_intent_state(
    session: AsyncSession, run_id: int, attempt: int, state: IntentState
) -> None:
    (await session.get_one(RerunRow, (run_id, attempt))).state = state


async def intents(session: AsyncSession, run_ids: Collection[int]) -> list[RerunRow]:
    query = select(RerunRow).where(RerunRow.run_id.in_(run_ids)).order_by(RerunRow.attempt)
    return list(await session.scalars(query))


async def probed_runs(session: AsyncSession, run_ids: Collection[int]) -> dict[str, set[int]]:
    """Return, by fingerprint, those of the runs that were rerun to probe it."""
    found: dict[str, set[int]] = {}
    for intent in await intents(session, run_ids):
        if intent.state is not IntentState.DROPPED:
            for fingerprint in intent.probes or ():
                found.setdefault(fingerprint, set()).add(intent.run_id)
    return found


async def save_rerun_result(session: AsyncSession, run: RunRow, *, green: bool) -> None:
    """Record, for the day's budget, whether the latest rerun left no required job failing."""
    earlier = [each for each in await intents(session, [run.id]) if each.attempt < run.attempt]
    for intent in earlier:
        if intent.helped is None and intent.state is not IntentState.DROPPED:
            intent.helped = green and intent is earlier[-1]


_CHARGED = (RerunRow.asked_by.is_(None), RerunRow.state != IntentState.DROPPED)


async def reruns_of_commit(session: AsyncSession, run: RunRow) -> int:
    same_commit = select(RunRow.id).where(
        RunRow.repo_id == run.repo_id, RunRow.sha == run.sha, RunRow.workflow == run.workflow
    )
    count = await session.scalar(
        select(func.count()).where(RerunRow.run_id.in_(same_commit), *_CHARGED)
    )
    return count or 0


async def reruns_today(session: AsyncSession, run: RunRow) -> int:
    """Count the last 24 hours' automatic reruns, except those that turned their run green."""
    count = await session.scalar(
        select(func.count()).where(
            RerunRow.repo_id == run.repo_id,
            RerunRow.at > run.at - DAY,
            RerunRow.helped.is_not(True),
            *_CHARGED,
        )
    )
    return count or 0
