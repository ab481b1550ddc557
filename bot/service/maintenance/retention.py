"""Deletes expired data, one batch per transaction so that webhooks can still be stored."""

from datetime import datetime

from bot.history import commands, retention
from bot.service.context import Context
from bot.service.work import QueueName, Work, declare


@declare("prune-requests", queue=QueueName.PERIODIC)
class PruneRequests(Work):
    """Delete old commands and their replies."""

    at: datetime

    async def handle(self, ctx: Context) -> list[Work]:
        async with ctx.db.write() as session:
            await commands.prune(session, now=self.at)
        return []


@declare("prune", queue=QueueName.PERIODIC)
class Prune(Work):
    """Delete one batch of a repository's old history."""

    repo: int

    async def handle(self, ctx: Context) -> list[Work]:
        async with ctx.db.write(lock=f"repo:{self.repo}") as session:
            more = await retention.prune(session, self.repo)
        return [Prune(repo=self.repo)] if more else []


@declare("forget-repo", queue=QueueName.PERIODIC)
class DeleteRepo(Work):
    """Delete one batch of the rows of a repository that the App left long ago."""

    repo: int
    at: datetime

    async def handle(self, ctx: Context) -> list[Work]:
        async with ctx.db.write(lock=f"repo:{self.repo}") as session:
            more = await retention.delete_repo(session, self.repo, self.at)
        return [DeleteRepo(repo=self.repo, at=self.at) if more else DeleteInstallations()]


@declare("forget-installations", queue=QueueName.PERIODIC)
class DeleteInstallations(Work):
    """Delete the rows of installations that have no repository left."""

    async def handle(self, ctx: Context) -> list[Work]:
        async with ctx.db.write() as session:
            await retention.delete_empty_installations(session)
        return []
