"""Decisions, each with its reason, and the intents and budgets of reruns."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from sqlalchemy import func, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.database import upsert
from bot.history.tables import DecisionRow, RepoRow, RerunRow, RunRow
from bot.models.decisions import Choice, Decision, IntentState, Subject
from bot.models.runs import Job, Run
from bot.models.text import Link

DAY = timedelta(days=1)


async def save_decision(
    session: AsyncSession,
    repo_id: int,
    subject: Subject,
    key: str,
    decision: Decision,
    *,
    at: datetime,
    about: Link,
    body: str | None = None,
) -> None:
    await upsert(
        session,
        DecisionRow,
        repo_id=repo_id,
        subject=subject,
        key=key,
        at=at,
        choice=decision.choice,
        reason=decision.reason,
        about=about,
        body=body,
    )


async def save_rerun_decision(
    session: AsyncSession, run: RunRow, attempt: int, decision: Decision
) -> None:
    about = Link(f"{run.run.workflow} on {run.sha[:7]}, attempt {attempt}", run.run.url)
    key = f"{run.id}:{attempt}"
    await save_decision(session, run.repo_id, Subject.RERUN, key, decision, at=run.at, about=about)


async def rerun_decision(session: AsyncSession, run: RunRow, attempt: int) -> Decision | None:
    row = await session.get(DecisionRow, (run.repo_id, Subject.RERUN, f"{run.id}:{attempt}"))
    return Decision(row.choice, row.reason) if row else None


async def waiting_runs(session: AsyncSession, installation: int) -> list[RunRow]:
    """Those whose rerun waits for a pool or an issue."""
    keys = await session.scalars(
        select(DecisionRow.key)
        .join(RepoRow, RepoRow.id == DecisionRow.repo_id)
        .where(DecisionRow.choice == Choice.WAITING, DecisionRow.subject == Subject.RERUN)
        .where(RepoRow.installation == installation)
    )
    ids = {int(key.partition(":")[0]) for key in keys}
    query = select(RunRow).where(RunRow.id.in_(ids)).order_by(RunRow.id)
    return list(await session.scalars(query)) if ids else []


async def stop_waiting(session: AsyncSession, run: RunRow) -> None:
    """An earlier attempt's wait is over once somebody has rerun it."""
    await session.execute(
        update(DecisionRow)
        .where(DecisionRow.choice == Choice.WAITING, DecisionRow.subject == Subject.RERUN)
        .where(DecisionRow.repo_id == run.repo_id, DecisionRow.key.startswith(f"{run.id}:"))
        .where(DecisionRow.key != f"{run.id}:{run.attempt}")
        .values(choice=Choice.WITHHELD)
    )


async def reopen_withheld(session: AsyncSession, run_ids: Collection[int]) -> None:
    """Let these runs' latest attempts be decided again, unless a rerun was ever intended."""
    intended = {(each.run_id, each.attempt) for each in await intents(session, run_ids)}
    for run in await session.scalars(select(RunRow).where(RunRow.id.in_(run_ids))):
        key = (run.repo_id, Subject.RERUN, f"{run.id}:{run.attempt}")
        if (run.id, run.attempt) not in intended and (row := await session.get(DecisionRow, key)):
            row.choice = Choice.WAITING


async def intend_rerun(
    session: AsyncSession,
    row: RunRow,
    run: Run,
    jobs: Sequence[Job] | None,
    *,
    asked_by: str | None = None,
    probes: Sequence[str] = (),
) -> bool:
    """Take the attempt's one intent, which charges the budgets. False if it is already taken."""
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


async def was_probed(session: AsyncSession, run_ids: Collection[int], fingerprint: str) -> bool:
    sent = (
        each for each in await intents(session, run_ids) if each.state is not IntentState.DROPPED
    )
    return any(fingerprint in (each.probes or ()) for each in sent)


async def save_rerun_result(session: AsyncSession, run: RunRow, *, green: bool) -> None:
    """Credit the latest rerun with this attempt's result, and those before it with none."""
    earlier = [each for each in await intents(session, [run.id]) if each.attempt < run.attempt]
    for intent in earlier:
        if intent.helped is None and intent.state is not IntentState.DROPPED:
            intent.helped = green and intent is earlier[-1]


_CHARGED = (RerunRow.asked_by.is_(None), RerunRow.state != IntentState.DROPPED)


async def reruns_of_commit(session: AsyncSession, run: RunRow) -> int:
    twins = select(RunRow.id).where(
        RunRow.repo_id == run.repo_id, RunRow.sha == run.sha, RunRow.workflow == run.workflow
    )
    count = await session.scalar(select(func.count()).where(RerunRow.run_id.in_(twins), *_CHARGED))
    return count or 0


async def reruns_today(session: AsyncSession, run: RunRow) -> int:
    """One that turned its run green is refunded."""
    count = await session.scalar(
        select(func.count()).where(
            RerunRow.repo_id == run.repo_id,
            RerunRow.at > run.at - DAY,
            RerunRow.helped.is_not(True),
            *_CHARGED,
        )
    )
    return count or 0
