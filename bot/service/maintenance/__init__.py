"""Maintenance, at start-up and at intervals: recover what was missed, and delete what is old."""

from datetime import UTC, datetime

from sqlalchemy import select

from bot.history.tables import RepoRow
from bot.service import backfill
from bot.service.context import Context
from bot.service.maintenance import config, deliveries, installations, retention, runs
from bot.service.privacy.rewrite import rewrite_work
from bot.service.work import QueueName, Work, declare


@declare("upkeep", queue=QueueName.PERIODIC)
class Maintenance(Work):
    """Queue every maintenance task."""

    async def handle(self, ctx: Context) -> list[Work]:
        return await maintenance_tasks(ctx, datetime.now(UTC))


async def maintenance_tasks(ctx: Context, now: datetime) -> list[Work]:
    """List the tasks as separate pieces of work, so that one that fails holds up no other."""
    async with ctx.db.read() as session:
        repos = list(await session.scalars(select(RepoRow)))
    served = [repo.id for repo in repos if repo.removed_at is None]
    return [
        deliveries.RecoverDeliveries(at=now),
        installations.ReconcileApp(),
        *(work for repo in repos for work in rewrite_work(ctx, repo)),
        *(runs.RecoverRuns(repo=repo, at=now) for repo in served),
        *config.config_checks(repos, now),
        retention.Expire(at=now),
        *await backfill.pending_refreshes(ctx),
    ]
