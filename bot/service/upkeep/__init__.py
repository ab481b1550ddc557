"""Done at start-up and at intervals: recover what was missed, and forget what is old."""

from datetime import UTC, datetime

from sqlalchemy import select

from bot.history import pruning
from bot.history.tables import RepoRow
from bot.service import backfill
from bot.service.context import Context, UseCases
from bot.service.upkeep import deliveries, forgetting, reconciling, runs
from bot.service.work import Upkeep, Work


async def upkeep(ctx: Context, work: Upkeep) -> list[Work]:
    return await chores(ctx, datetime.now(UTC))


async def chores(ctx: Context, now: datetime) -> list[Work]:
    """Each is its own piece of work, so that one that fails holds up no other."""
    async with ctx.db.read() as session:
        repos = list(await session.scalars(select(RepoRow)))
    served = [repo.id for repo in repos if repo.removed_at is None]
    expired = [repo.id for repo in repos if pruning.is_expired(repo, now)]
    return [
        deliveries.RecoverDeliveries(at=now),
        reconciling.ReconcileApp(),
        *(runs.CatchUp(repo=repo, at=now) for repo in served),
        *(forgetting.Prune(repo=repo) for repo in served),
        *(forgetting.ForgetRepo(repo=repo, at=now) for repo in expired),
        forgetting.ForgetInstallations(),
        forgetting.PruneRequests(at=now),
        *await backfill.loose_ends(ctx),
    ]


USE_CASES: UseCases = {
    Upkeep: upkeep,
    **deliveries.USE_CASES,
    **reconciling.USE_CASES,
    **runs.USE_CASES,
    **forgetting.USE_CASES,
}
