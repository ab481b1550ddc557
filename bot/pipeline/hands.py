"""The work that this process has in hand, and letting go of it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from bot.service.context import Context

LONGEST_WAIT = 0.5  # seconds a piece, so that a flood without end only slows the work


class Hands:
    """Work that is dropped or refused stays claimed, until a patrol puts it back in its queue."""

    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.open = True
        self.calm = asyncio.Event()
        """Clear while a flood of events is being stored."""
        self.calm.set()
        self._tasks: dict[asyncio.Task[Any], str] = {}

    @property
    def workflows(self) -> set[str]:
        return set(self._tasks.values())

    @contextmanager
    def holding(self, workflow: str) -> Iterator[None]:
        task = asyncio.current_task()
        if task is None or not self.open:
            raise asyncio.CancelledError
        self._tasks[task] = workflow
        try:
            yield
        finally:
            del self._tasks[task]

    async def give_way(self) -> None:
        """Storing comes first: work can wait, but GitHub drops what we do not answer in time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(LONGEST_WAIT):
                await self.calm.wait()

    def drop(self) -> None:
        """And take no more."""
        self.open = False
        for task in self._tasks:
            task.cancel()
