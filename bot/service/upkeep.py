"""Periodic upkeep."""

from bot.service.context import Context, UseCases
from bot.service.work import Upkeep, Work


async def upkeep(ctx: Context, work: Upkeep) -> list[Work]:
    return []


USE_CASES: UseCases = {Upkeep: upkeep}
