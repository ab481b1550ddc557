"""The latest decision on each comment, issue and rerun, with its reason."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.database import upsert
from bot.history.reruns import intents
from bot.history.tables import DecisionRow, RepoRow, RunRow
from bot.models.decisions import Choice, Decision, Subject
from bot.models.text import Link
from bot.triage.holds import RERUN_HOLDS


def rerun_key(run_id: int, attempt: int) -> str:
    return f"{run_id}:{attempt}"


def attempt_of(key: str) -> tuple[int, int]:
    """Return the run's row and the attempt that a rerun's decision is about."""
    run_id, _, attempt = key.partition(":")
    return int(run_id), int(attempt)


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
    key = rerun_key(run.id, attempt)
    await save_decision(session, run.repo_id, Subject.RERUN, key, decision, at=run.at, about=about)


async def rerun_decision(session: AsyncSession, run: RunRow, attempt: int) -> Decision | None:
    row = await session.get(DecisionRow, (run.repo_id, Subject.RERUN, rerun_key(run.id, attempt)))
    return Decision(row.choice, row.reason) if row else None


async def waiting_runs(session: AsyncSession, installation: int) -> list[RunRow]:
    """Return the runs whose rerun is waiting for a pool to recover or an issue to open."""
    keys = await session.scalars(
        select(DecisionRow.key)
        .join(RepoRow, RepoRow.id == DecisionRow.repo_id)
        .where(DecisionRow.choice == Choice.WAITING, DecisionRow.subject == Subject.RERUN)
        .where(RepoRow.installation == installation)
    )
    ids = {attempt_of(key)[0] for key in keys}
    query = select(RunRow).where(RunRow.id.in_(ids)).order_by(RunRow.id)
    return list(await session.scalars(query)) if ids else []


async def open_reruns_of_pull(session: AsyncSession, repo_id: int, pull: int) -> list[int]:
    """Return a pull request's runs whose rerun waits, or is held back by a draft or a label."""
    its_runs = select(RunRow.id, RunRow.attempt).filter_by(repo_id=repo_id, pull=pull)
    keys = [rerun_key(*run) for run in await session.execute(its_runs)]
    query = select(DecisionRow).filter_by(repo_id=repo_id, subject=Subject.RERUN)
    return sorted(
        attempt_of(row.key)[0]
        for row in await session.scalars(query.where(DecisionRow.key.in_(keys)))
        if row.choice is Choice.WAITING or row.reason in RERUN_HOLDS
    )


async def stop_waiting(session: AsyncSession, run: RunRow) -> None:
    """Withhold the waiting reruns of earlier attempts, since somebody has rerun the run."""
    await session.execute(
        update(DecisionRow)
        .where(DecisionRow.choice == Choice.WAITING, DecisionRow.subject == Subject.RERUN)
        .where(DecisionRow.repo_id == run.repo_id, DecisionRow.key.startswith(f"{run.id}:"))
        .where(DecisionRow.key != rerun_key(run.id, run.attempt))
        .values(choice=Choice.WITHHELD)
    )


async def reopen_withheld(session: AsyncSession, run_ids: Collection[int]) -> None:
    """Let these runs' latest attempts be decided again, unless a rerun was ever intended."""
    intended = {(each.run_id, each.attempt) for each in await intents(session, run_ids)}
    for run in await session.scalars(select(RunRow).where(RunRow.id.in_(run_ids))):
        key = (run.repo_id, Subject.RERUN, rerun_key(run.id, run.attempt))
        if (run.id, run.attempt) not in intended and (row := await session.get(DecisionRow, key)):
            row.choice = Choice.WAITING
