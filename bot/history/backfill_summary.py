"""Sums up the span that a backfill has covered, with any live runs in it."""

from dataclasses import replace
from datetime import datetime

from sqlalchemy import ColumnElement, Integer, cast, func, select
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import aliased

from bot.history import backfill
from bot.history.health import failures
from bot.history.health.failures import Failure, Show
from bot.history.health.scope import Scope, hours, scope_of
from bot.history.issue_facts import gather_issue_facts
from bot.history.issue_rates import rate_between
from bot.history.repos import as_repo
from bot.history.tables import FingerprintRow, JobRow, RepoRow, SightingRow
from bot.models.backfill import BackfillSummary, Coverage, RankedFailure, TopFailures
from bot.models.facts import LOST_LOG, LogState
from bot.models.runs import Outcome

MAX_SHOWN = 5
MAX_COUNTED = 1000


async def of_backfill(session: AsyncSession, repo_id: int) -> BackfillSummary:
    coverage = await backfill.coverage(session, repo_id)
    assert coverage, "the repository has had no backfill"
    return await of_span(await scope_since(session, repo_id, coverage.since), coverage)


async def scope_since(session: AsyncSession, repo_id: int, since: datetime) -> Scope:
    """Return the whole days from `since` to the latest activity."""
    scope = await scope_of(session, as_repo(await session.get_one(RepoRow, repo_id)), days=1)
    return replace(scope, days=max((scope.now.date() - since.date()).days, 0) + 1)


async def of_span(scope: Scope, coverage: Coverage, *, shown: int = MAX_SHOWN) -> BackfillSummary:
    session, since = scope.session, coverage.since
    span = (JobRow.repo_id == scope.repo.id) & (JobRow.run_at >= since)
    is_failed = JobRow.outcome == Outcome.FAILED
    totals = select(
        func.count(JobRow.run_id.distinct()),
        func.count(),
        func.count().filter(is_failed),
        _seconds(is_failed),
        func.count().filter(JobRow.log.in_(LOST_LOG)),
        func.count().filter(JobRow.outcome == Outcome.PASSED, JobRow.log == LogState.READ),
    ).where(span, JobRow.outcome != Outcome.SKIPPED)
    runs, jobs, failed, failed_seconds, missing, green = (await session.execute(totals)).one()
    repeats = select(func.count(), _seconds()).where(span, _is_a_repeat())
    repeated_jobs, repeated_seconds = (await session.execute(repeats)).one()
    return BackfillSummary(
        since=since,
        runs=runs,
        jobs=jobs,
        failed_jobs=failed,
        failed_seconds=failed_seconds,
        missing_logs=missing,
        flakes=await _top_failures(scope, Show.FLAKY, since, shown),
        hidden=await _top_failures(scope, Show.GREEN, since, shown),
        green_logs=green,
        repeated_jobs=repeated_jobs,
        repeated_seconds=repeated_seconds,
        unread_runs=coverage.unread,
        problems=coverage.problems,
    )


async def counted_since(
    scope: Scope, failure: Failure, since: datetime, *where: ColumnElement[bool]
) -> RankedFailure | None:
    """Count a failure's jobs from an exact time, which the daily counts cannot."""
    jobs = (
        select(JobRow.at, JobRow.url, JobRow.seconds, JobRow.outcome)
        .join(SightingRow, SightingRow.job_id == JobRow.id)
        .where(SightingRow.repo_id == scope.repo.id, SightingRow.fingerprint == failure.fingerprint)
        .where(JobRow.run_at >= since, *where)
    )
    rows = (await scope.session.execute(jobs.order_by(JobRow.at, JobRow.url))).all()
    if not rows:
        return None
    return RankedFailure(
        finding=failure.finding,
        jobs=len(rows),
        job_hours=hours(sum(row.seconds for row in rows if row.outcome is Outcome.FAILED)),
        first_day=rows[0].at.date(),
        last_day=rows[-1].at.date(),
        url=rows[-1].url,
        muted=failure.muted is not None and not failure.mute_lapsed,
    )


def _seconds(*where: ColumnElement[bool]) -> ColumnElement[int]:
    return cast(func.coalesce(func.sum(JobRow.seconds).filter(*where), 0), Integer)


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


async def _top_failures(scope: Scope, show: Show, since: datetime, shown: int) -> TopFailures:
    is_green = show is Show.GREEN
    where = [JobRow.outcome == Outcome.PASSED] if is_green else []
    found = [
        ranked
        for each in await failures.worst(scope, show, limit=MAX_COUNTED)
        if (ranked := await counted_since(scope, each, since, *where))
    ]
    # This changes the order only if the history has runs from the first day's earlier hours.
    found.sort(key=lambda each: -(each.jobs if is_green else each.job_hours))
    worst = [each if is_green else await _rated(scope, each, since) for each in found[:shown]]
    return TopFailures(worst=tuple(worst), total=len(found))


async def _rated(scope: Scope, flake: RankedFailure, since: datetime) -> RankedFailure:
    session, repo = scope.session, scope.repo.id
    bug = await session.get_one(FingerprintRow, (repo, flake.finding.fingerprint))
    facts = await gather_issue_facts(session, bug)
    rate = await rate_between(session, repo, facts, since, scope.now, tracked_only=False)
    return replace(flake, rate=rate)
