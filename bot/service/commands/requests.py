"""Closing a request, so that a later delivery of the same comment or command does nothing."""

from dataclasses import dataclass

from bot.history.tables.commands import CommandRequestRow
from bot.service.context import Context
from bot.service.work import Work


@dataclass(frozen=True, kw_only=True)
class CommandsDone(Work):
    """Its own step, since only once it is queued is the request's other work safely queued too."""

    kind = "commands-done"
    request: str

    @property
    def key(self) -> str:
        return self.request


async def commands_done(ctx: Context, work: CommandsDone) -> list[Work]:
    async with ctx.db.write() as session:
        if row := await session.get(CommandRequestRow, work.request):
            row.done = True
    return []
