"""The work that this process has in hand, and letting go of it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from bot.service.context import Context

MAX_WAIT = 0.5  # seconds a piece, so that a flood without end only slows the work


class InFlight:
    """Work that is dropped or refused stays claimed, until a patrol puts it back in its queue."""

    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.accepting = True
        self.no_flood = asyncio.Event()
        """Clear while a flood of events is being stored."""
        self.no_flood.set()
        self._tasks: dict[asyncio.Task[Any], str] = {}

    @property
    def workflows(self) -> set[str]:
        return set(self._tasks.values())

    @contextmanager
    def tracking(self, workflow: str) -> Iterator[None]:
        task = asyncio.current_task()
        if task is None or not self.accepting:
            raise asyncio.CancelledError
        self._tasks[task] = workflow
        try:
            yield
        finally:
            del self._tasks[task]

    async def wait_for_intake(self) -> None:
        """Storing comes first: work can wait, but GitHub drops what we do not answer in time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(MAX_WAIT):
                await self.no_flood.wait()

    def cancel_all(self) -> None:
        """And take no more."""
        self.accepting = False
        for task in self._tasks:
            task.cancel()
