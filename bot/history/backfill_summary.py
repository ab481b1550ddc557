"""Sums up the span that a backfill has covered, with any live runs in it."""

from dataclasses import replace

from sqlalchemy import ColumnElement, Integer, cast, func, select
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import aliased

from bot.history.health import failures
from bot.history.health.failures import Show
from bot.history.health.scope import Scope, scope_of
from bot.history.repos import as_repo
from bot.history.tables import JobRow, RepoRow
from bot.history.tables.backfills import BackfillRow
from bot.history.tables.daily_counts import DailyCountRow, Measure
from bot.models.backfill import BackfillSummary, RankedFailure, TopFailures
from bot.models.facts import LogState
from bot.models.runs import Outcome

MAX_SHOWN = 5
MAX_COUNTED = 1000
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
    seconds = cast(func.coalesce(func.sum(JobRow.seconds), 0), Integer)
    repeats = select(func.count(), seconds).where(span, _is_a_repeat())
    repeated_jobs, repeated_seconds = (await session.execute(repeats)).one()
    scope = await scope_of(session, as_repo(await session.get_one(RepoRow, repo_id)), days=1)
    scope = replace(scope, days=max((scope.now.date() - backfill.since.date()).days, 0) + 1)
    return BackfillSummary(
        since=backfill.since,
        runs=runs,
        jobs=jobs,
        failed_jobs=failed,
        missing_logs=missing,
        flakes=await _top_failures(scope, Show.FLAKY),
        hidden=await _top_failures(scope, Show.GREEN),
        repeated_jobs=repeated_jobs,
        repeated_seconds=repeated_seconds,
        unread_runs=backfill.unread,
        problems=backfill.problems,
    )


def _is_a_repeat() -> ColumnElement[bool]:
    """Match the jobs that also ran in an earlier attempt. Being skipped there does not count."""
    earlier = aliased(JobRow)
    ran_before = select(earlier.id).where(
        earlier.run_id == JobRow.run_id,
        earlier.name == JobRow.name,
        earlier.attempt < JobRow.attempt,
        earlier.outcome != Outcome.SKIPPED,
    )
    return (JobRow.attempt > 1) & (JobRow.outcome != Outcome.SKIPPED) & ran_before.exists()


async def _top_failures(scope: Scope, show: Show) -> TopFailures:
    found = await failures.worst(scope, show, limit=MAX_COUNTED)
    worst = []
    for each in found[:MAX_SHOWN]:
        jobs, first_day = each.sightings - each.in_green_jobs, each.first_seen.date()
        if show is Show.GREEN:
            its_own = DailyCountRow.name == each.fingerprint
            days = await scope.daily({"jobs": Measure.GREEN_SIGHTINGS}, its_own)
            jobs, first_day = each.in_green_jobs, next(day.day for day in days if day.total)
        worst.append(
            RankedFailure(
                finding=each.finding, jobs=jobs, job_hours=each.job_hours, first_day=first_day
            )
        )
    return TopFailures(worst=tuple(worst), total=len(found))
