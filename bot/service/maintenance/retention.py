"""Deletes expired data, one batch per transaction so that webhooks can still be stored."""

from datetime import datetime

import structlog
from sqlalchemy import select

from bot.history import clock, commands, workers
from bot.history.maintenance import future_times, retention
from bot.history.tables import RepoRow
from bot.service.context import Context
from bot.service.maintenance.task import skip_on_outage
from bot.service.repos import repo_lock
from bot.service.work import QueueName, Work, declare

log = structlog.get_logger()


@declare("expire", queue=QueueName.PERIODIC)
class Expire(Work):
    """Queue all that deletes or corrects data by its age, if GitHub's clock agrees with ours."""

    at: datetime

    @skip_on_outage
    async def handle(self, ctx: Context) -> list[Work]:
        theirs = await ctx.github.date()
        if abs(self.at - theirs) > clock.MAX_SKEW:
            log.warning("clock wrong", ours=self.at.isoformat(), github=theirs.isoformat())
            return []
        async with ctx.db.read() as session:
            repos = list(await session.scalars(select(RepoRow)))
        expired = [repo.id for repo in repos if retention.is_expired(repo, self.at)]
        return [
            *(Prune(repo=repo.id) for repo in repos if repo.removed_at is None),
            *(DeleteRepo(repo=repo, at=self.at) for repo in expired),
            DeleteInstallations(),
            PruneRequests(at=self.at),
        ]


@declare("prune-requests", queue=QueueName.PERIODIC)
class PruneRequests(Work):
    """Delete old commands and their replies, ids of deliveries, and work that failed for good."""

    at: datetime

    async def handle(self, ctx: Context) -> list[Work]:
        async with ctx.db.write() as session:
            await commands.prune(session, now=self.at)
            await workers.delete_old(session, self.at)
        return []


@declare("prune", queue=QueueName.PERIODIC)
class Prune(Work):
    """Correct a batch of a repository's times in the future, or delete one of its old history."""

    repo: int

    async def handle(self, ctx: Context) -> list[Work]:
        async with ctx.db.write(lock=repo_lock(self.repo)) as session:
            more = await future_times.correct(session, self.repo)
            more = more or await retention.prune(session, self.repo)
        return [Prune(repo=self.repo)] if more else []


@declare("forget-repo", queue=QueueName.PERIODIC)
class DeleteRepo(Work):
    """Delete one batch of the rows of a repository that the App left long ago."""

    repo: int
    at: datetime

    async def handle(self, ctx: Context) -> list[Work]:
        async with ctx.db.write(lock=repo_lock(self.repo)) as session:
            more = await retention.delete_repo(session, self.repo, self.at)
        return [DeleteRepo(repo=self.repo, at=self.at) if more else DeleteInstallations()]


@declare("forget-installations", queue=QueueName.PERIODIC)
class DeleteInstallations(Work):
    """Delete the rows of installations that have no repository left."""

    async def handle(self, ctx: Context) -> list[Work]:
        async with ctx.db.write() as session:
            await retention.delete_empty_installations(session)
        return []
