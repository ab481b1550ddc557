"""Gathers the report of `warpwatch scan`, from the queries that the dashboard uses."""

from dataclasses import replace
from datetime import datetime

from sqlalchemy.ext.asyncio import AsyncSession

from bot.config import Config
from bot.history import backfill, backfill_summary
from bot.history.health import broken
from bot.history.tables import RepoRow
from bot.models.scan import BranchRun, BrokenNow, FailingJob, ScanReport

MAX_LISTED = 200  # Each flake's rate takes a dozen queries.


async def report(
    session: AsyncSession,
    repo_id: int,
    config: Config,
    *,
    days: int,
    since: datetime,
    stopped: str | None,
) -> ScanReport | None:
    """Report on the runs from `since` on, or return None if no backfill has ever begun."""
    coverage = await backfill.coverage(session, repo_id, since=since)
    if coverage is None:
        return None
    if not stopped:  # Another scan may have begun the listing again since this one ended.
        coverage = replace(coverage, read_from=since, is_listed=True)
    scope = await backfill_summary.scope_since(session, repo_id, since)
    health = await broken.branch_health(scope, config, since=since)
    breakages = [
        BrokenNow(failure=failure, jobs=tuple(FailingJob(**vars(job)) for job in each.jobs))
        for each in await broken.breakages(scope, health)
        if (failure := await backfill_summary.counted_since(scope, each.failure, since))
    ]
    return ScanReport(
        repo=scope.repo,
        days=days,
        coverage=coverage,
        stopped=stopped,
        config_error=(await session.get_one(RepoRow, repo_id)).config_error,
        latest_runs=tuple(map(_branch_run, health.latest_runs)),
        broken=tuple(breakages),
        summary=await backfill_summary.of_span(scope, coverage, shown=MAX_LISTED),
    )


def _branch_run(run: broken.LatestRun) -> BranchRun:
    return BranchRun(
        branch=run.branch,
        workflow=run.workflow,
        outcome=run.outcome,
        url=run.url,
        broken=run.broken,
    )
