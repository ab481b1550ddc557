"""Deleting what is no longer kept, a batch to a transaction so that webhooks get their turn."""

from dataclasses import dataclass
from datetime import datetime

from bot.history import commands, pruning
from bot.service.context import Context, UseCases
from bot.service.upkeep.chore import Chore
from bot.service.work import Work


@dataclass(frozen=True, kw_only=True)
class Prune(Chore):
    kind = "prune"
    repo: int


@dataclass(frozen=True, kw_only=True)
class ForgetRepo(Chore):
    kind = "forget-repo"
    repo: int
    at: datetime


@dataclass(frozen=True, kw_only=True)
class ForgetInstallations(Chore):
    kind = "forget-installations"


@dataclass(frozen=True, kw_only=True)
class PruneRequests(Chore):
    kind = "prune-requests"
    at: datetime


async def prune_requests(ctx: Context, work: PruneRequests) -> list[Work]:
    async with ctx.db.write() as session:
        await commands.prune(session, now=work.at)
    return []


async def prune(ctx: Context, work: Prune) -> list[Work]:
    async with ctx.db.write(lock=f"repo:{work.repo}") as session:
        more = await pruning.prune(session, work.repo)
    return [Prune(repo=work.repo)] if more else []


async def forget_repo(ctx: Context, work: ForgetRepo) -> list[Work]:
    async with ctx.db.write(lock=f"repo:{work.repo}") as session:
        more = await pruning.forget_repo(session, work.repo, work.at)
    return [ForgetRepo(repo=work.repo, at=work.at) if more else ForgetInstallations()]


async def forget_installations(ctx: Context, work: ForgetInstallations) -> list[Work]:
    async with ctx.db.write() as session:
        await pruning.forget_empty_installations(session)
    return []


USE_CASES: UseCases = {
    Prune: prune,
    PruneRequests: prune_requests,
    ForgetRepo: forget_repo,
    ForgetInstallations: forget_installations,
}
