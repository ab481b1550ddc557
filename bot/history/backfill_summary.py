"""Sums up the span that a backfill has covered, with any live runs in it."""

from sqlalchemy import ColumnElement, Integer, cast, func, select, true
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import aliased

from bot.history.tables import FingerprintRow, JobRow, SightingRow
from bot.history.tables.backfills import BackfillRow
from bot.models.backfill import BackfillSummary, Offender, Ranking
from bot.models.facts import LogState
from bot.models.findings import Kind
from bot.models.runs import Outcome
from bot.triage.flips import can_flip

MAX_SHOWN = 5
_NO_LOG = (LogState.MISSING, LogState.UNAVAILABLE, LogState.UNREADABLE)


async def of_backfill(session: AsyncSession, repo_id: int) -> BackfillSummary:
    backfill = await session.get_one(BackfillRow, repo_id)
    span = (JobRow.repo_id == repo_id) & (JobRow.run_at >= backfill.since)
    totals = select(
        func.count(JobRow.run_id.distinct()),
        func.count(),
        func.count().filter(JobRow.outcome == Outcome.FAILED),
        func.count().filter(JobRow.log.in_(_NO_LOG)),
    ).where(span, JobRow.outcome != Outcome.SKIPPED)
    runs, jobs, failed, missing = (await session.execute(totals)).one()
    repeats = select(func.count(), _seconds()).where(span, _is_a_repeat())
    repeated_jobs, repeated_seconds = (await session.execute(repeats)).one()
    flaky = (FingerprintRow.ever_flipped == true()) & FingerprintRow.kind.in_(
        list(filter(can_flip, Kind))
    )
    defect = FingerprintRow.kind.in_([kind for kind in Kind if kind.is_defect])
    return BackfillSummary(
        since=backfill.since,
        runs=runs,
        jobs=jobs,
        failed_jobs=failed,
        missing_logs=missing,
        flakes=await _ranking(session, repo_id, span, flaky, JobRow.outcome == Outcome.FAILED),
        hidden=await _ranking(session, repo_id, span, defect, JobRow.outcome == Outcome.PASSED),
        repeated_jobs=repeated_jobs,
        repeated_seconds=repeated_seconds,
        unread_runs=backfill.unread,
        problems=backfill.problems,
    )


def _seconds() -> ColumnElement[int]:
    return cast(func.coalesce(func.sum(JobRow.seconds), 0), Integer)


def _is_a_repeat() -> ColumnElement[bool]:
    """Whether the job had run in an earlier attempt: one that only waited for it is no loss."""
    earlier = aliased(JobRow)
    ran_before = select(earlier.id).where(
        earlier.run_id == JobRow.run_id,
        earlier.name == JobRow.name,
        earlier.attempt < JobRow.attempt,
        earlier.outcome != Outcome.SKIPPED,
    )
    return (JobRow.attempt > 1) & (JobRow.outcome != Outcome.SKIPPED) & ran_before.exists()


async def _ranking(session: AsyncSession, repo_id: int, *where: ColumnElement[bool]) -> Ranking:
    """By the time that the jobs which showed each fingerprint took."""
    same_bug = (FingerprintRow.repo_id == repo_id) & (
        FingerprintRow.fingerprint == SightingRow.fingerprint
    )
    query = (
        select(SightingRow.fingerprint, func.count(), _seconds(), func.min(SightingRow.at))
        .join(JobRow, JobRow.id == SightingRow.job_id)
        .join(FingerprintRow, same_bug)
        .where(SightingRow.repo_id == repo_id, *where)
        .group_by(SightingRow.fingerprint)
        .order_by(_seconds().desc(), func.count().desc(), SightingRow.fingerprint)
    )
    rows = (await session.execute(query)).all()
    worst = [
        Offender(
            finding=(await session.get_one(FingerprintRow, (repo_id, fingerprint))).finding,
            jobs=jobs,
            seconds=seconds,
            first_at=first_at,
        )
        for fingerprint, jobs, seconds, first_at in rows[:MAX_SHOWN]
    ]
    return Ranking(worst=tuple(worst), total=len(rows))
