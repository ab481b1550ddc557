"""Deleting what is no longer kept, a batch to a transaction so that webhooks get their turn."""

from dataclasses import dataclass
from datetime import datetime

from bot.history import commands, retention
from bot.service.context import Context, UseCases
from bot.service.maintenance.task import MaintenanceTask
from bot.service.work import Work


@dataclass(frozen=True, kw_only=True)
class Prune(MaintenanceTask):
    kind = "prune"
    repo: int


@dataclass(frozen=True, kw_only=True)
class DeleteRepo(MaintenanceTask):
    kind = "forget-repo"
    repo: int
    at: datetime


@dataclass(frozen=True, kw_only=True)
class DeleteInstallations(MaintenanceTask):
    kind = "forget-installations"


@dataclass(frozen=True, kw_only=True)
class PruneRequests(MaintenanceTask):
    kind = "prune-requests"
    at: datetime


async def prune_requests(ctx: Context, work: PruneRequests) -> list[Work]:
    async with ctx.db.write() as session:
        await commands.prune(session, now=work.at)
    return []


async def prune(ctx: Context, work: Prune) -> list[Work]:
    async with ctx.db.write(lock=f"repo:{work.repo}") as session:
        more = await retention.prune(session, work.repo)
    return [Prune(repo=work.repo)] if more else []


async def delete_repo(ctx: Context, work: DeleteRepo) -> list[Work]:
    async with ctx.db.write(lock=f"repo:{work.repo}") as session:
        more = await retention.delete_repo(session, work.repo, work.at)
    return [DeleteRepo(repo=work.repo, at=work.at) if more else DeleteInstallations()]


async def delete_installations(ctx: Context, work: DeleteInstallations) -> list[Work]:
    async with ctx.db.write() as session:
        await retention.delete_empty_installations(session)
    return []


USE_CASES: UseCases = {
    Prune: prune,
    PruneRequests: prune_requests,
    DeleteRepo: delete_repo,
    DeleteInstallations: delete_installations,
}
