"""Which bugs have which tracking issues, and which of those issues need syncing."""

from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, exists, func, or_, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.database import batches
from bot.history.reruns import DAY
from bot.history.tables import FingerprintRow, IssueRow
from bot.models.repos import IssueState

AT_ONCE = datetime(2000, 1, 1, tzinfo=UTC)
"""An open issue with this `due_at` is looked at by the next sync."""


async def bugs(
    session: AsyncSession, repo_id: int, fingerprints: Collection[str]
) -> list[FingerprintRow]:
    query = select(FingerprintRow).where(FingerprintRow.repo_id == repo_id)
    return [
        bug
        for batch in batches(fingerprints)
        for bug in await session.scalars(query.where(FingerprintRow.fingerprint.in_(batch)))
    ]


async def trackers(session: AsyncSession, of: Collection[FingerprintRow]) -> dict[str, IssueRow]:
    """Return the issue of each fingerprint, if that issue exists on GitHub."""
    ids = {bug.issue_id for bug in of} - {None}
    if not ids:
        return {}
    query = select(IssueRow).where(IssueRow.id.in_(ids), IssueRow.number.is_not(None))
    rows = {row.id: row for row in await session.scalars(query)}
    return {bug.fingerprint: rows[bug.issue_id] for bug in of if bug.issue_id in rows}


async def issue_of_symptom(session: AsyncSession, bug: FingerprintRow) -> IssueRow | None:
    """Return the issue that stands for a wandering flake, unless it was closed as fixed."""
    return await session.scalar(
        select(IssueRow)
        .join(FingerprintRow, FingerprintRow.issue_id == IssueRow.id)
        .where(FingerprintRow.repo_id == bug.repo_id, FingerprintRow.symptom == bug.symptom)
        .where(IssueRow.state != IssueState.COMPLETED)
        .order_by(IssueRow.state != IssueState.OPEN, IssueRow.id)
        .limit(1)
    )


async def issue_by_number(session: AsyncSession, repo_id: int, number: int) -> IssueRow | None:
    return await session.scalar(
        select(IssueRow).where(IssueRow.repo_id == repo_id, IssueRow.number == number)
    )


async def members(session: AsyncSession, issue: IssueRow) -> list[FingerprintRow]:
    """Return the issue's fingerprints, the primary one first."""
    rows = await session.scalars(select(FingerprintRow).where(FingerprintRow.issue_id == issue.id))
    primary = issue.primary_fingerprint
    return sorted(rows, key=lambda bug: (bug.fingerprint != primary, bug.first.at, bug.fingerprint))


async def count_members(session: AsyncSession, issue: IssueRow) -> int:
    return (
        await session.scalar(select(func.count()).where(FingerprintRow.issue_id == issue.id)) or 0
    )


async def changed_bugs(session: AsyncSession, repo_id: int) -> list[FingerprintRow]:
    """Return the fingerprints that have pending changes, such as a postponed filing."""
    return list(await session.scalars(select(FingerprintRow).where(*_has_changes(repo_id))))


async def issues_due(session: AsyncSession, repo_id: int, now: datetime) -> list[IssueRow]:
    """Return the issues with pending changes or whose time has come, the unopened ones first."""
    with_changes = select(FingerprintRow.issue_id).where(*_has_changes(repo_id))
    query = select(IssueRow).where(
        IssueRow.repo_id == repo_id, or_(IssueRow.id.in_(with_changes), _is_due(now))
    )
    return list(await session.scalars(query.order_by(IssueRow.number.is_not(None), IssueRow.id)))


async def flag_those_waiting_for_a_branch(session: AsyncSession, repo_id: int) -> None:
    """Flag the open issues that the end of a tracked branch's run may change."""
    waiting = select(IssueRow.id).filter_by(repo_id=repo_id, state=IssueState.OPEN, due_at=None)
    flag = update(FingerprintRow).values(pending_changes=FingerprintRow.pending_changes + 1)
    await session.execute(
        flag.where(FingerprintRow.issue_id.in_(waiting)),
        execution_options={"synchronize_session": False},
    )


async def has_work(session: AsyncSession, repo_id: int, now: datetime) -> bool:
    changed = exists().where(*_has_changes(repo_id))
    due = exists().where(IssueRow.repo_id == repo_id, _is_due(now))
    return bool(await session.scalar(select(or_(changed, due))))


async def numbers(session: AsyncSession, ids: Collection[int]) -> dict[int, int]:
    """Return the numbers of those of some issues that exist on GitHub."""
    query = select(IssueRow.id, IssueRow.number).where(IssueRow.id.in_(ids))
    return {key: number for key, number in await session.execute(query) if number} if ids else {}


async def issues_from_run(session: AsyncSession, repo_id: int, run_id: int) -> list[IssueRow]:
    """Return the open issues that we filed whose primary fingerprint first appeared in a run."""
    rows = await session.execute(
        select(IssueRow, FingerprintRow.first)
        .join(
            FingerprintRow,
            (FingerprintRow.repo_id == IssueRow.repo_id)
            & (FingerprintRow.fingerprint == IssueRow.primary_fingerprint),
        )
        .where(IssueRow.repo_id == repo_id, IssueRow.state == IssueState.OPEN)
        .where(IssueRow.opened_at.is_not(None))
    )
    return [issue for issue, first in rows if first.run == run_id]


async def opened_today(session: AsyncSession, repo_id: int, now: datetime) -> list[int | None]:
    """Return the source run of each issue that we opened in the last 24 hours."""
    query = select(IssueRow.source_run).where(
        IssueRow.repo_id == repo_id, IssueRow.opened_at > now - DAY
    )
    return list(await session.scalars(query))


async def update_issue(session: AsyncSession, issue_id: int, **values: object) -> None:
    await session.execute(update(IssueRow).where(IssueRow.id == issue_id).values(values))


async def refresh(session: AsyncSession, issue_id: int | None) -> None:
    """Have an issue written again at its next update, even if its story is the same."""
    if issue := await session.get(IssueRow, issue_id):
        issue.told = issue.told and replace(issue.told, gist="")


async def update_bugs(
    session: AsyncSession, repo_id: int, fingerprints: Collection[str], **values: object
) -> None:
    for batch in batches(fingerprints):
        await session.execute(
            update(FingerprintRow)
            .where(FingerprintRow.repo_id == repo_id, FingerprintRow.fingerprint.in_(batch))
            .values(values)
        )


async def flag_changed(session: AsyncSession, repo_id: int, fingerprints: Collection[str]) -> None:
    await update_bugs(
        session, repo_id, fingerprints, pending_changes=FingerprintRow.pending_changes + 1
    )


async def clear_changes(session: AsyncSession, reviewed: Collection[FingerprintRow]) -> None:
    """Clear the changes that were reviewed. Any that arrived during the review stay pending."""
    for bug in reviewed:
        if bug.pending_changes:
            left = FingerprintRow.pending_changes - bug.pending_changes
            await update_bugs(session, bug.repo_id, [bug.fingerprint], pending_changes=left)


def _has_changes(repo_id: int) -> tuple[ColumnElement[bool], ...]:
    return FingerprintRow.repo_id == repo_id, FingerprintRow.pending_changes > 0


def _is_due(now: datetime) -> ColumnElement[bool]:
    is_time = (IssueRow.due_at <= now) | (IssueRow.quarantined_until <= now)
    return (IssueRow.state == IssueState.OPEN) & is_time


async def fingerprints_of_test(session: AsyncSession, repo_id: int, test: str) -> list[str]:
    query = select(FingerprintRow.fingerprint, FingerprintRow.finding).where(
        FingerprintRow.repo_id == repo_id
    )
    return [key for key, finding in await session.execute(query) if finding.test == test]
