"""Marks a request as done, so that a later delivery of the same command does nothing."""

from bot.history.tables.commands import CommandRequestRow
from bot.service.context import Context
from bot.service.work import Work, declare


@declare("commands-done", key="{request}")
class CommandsDone(Work):
    """Mark a request as done. It is its own step, so that the request's work is queued first."""

    request: str

    async def handle(self, ctx: Context) -> list[Work]:
        async with ctx.db.write() as session:
            if row := await session.get(CommandRequestRow, self.request):
                row.done = True
        return []
