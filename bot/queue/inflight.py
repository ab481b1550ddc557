"""Tracks the work that this process is running, so that it can be cancelled."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from bot.service.context import Context

MAX_WAIT = 0.5  # Work waits at most this many seconds, so an endless flood only slows it down.


class InFlight:
    """The running work. Cancelled or refused work stays claimed until a reaper requeues it."""

    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.accepting = True
        self.no_flood = asyncio.Event()
        """This event is cleared while a flood of webhooks is being stored."""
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
        """Pause during a flood of webhooks, since GitHub drops those that we answer too late."""
        with suppress(TimeoutError):
            async with asyncio.timeout(MAX_WAIT):
                await self.no_flood.wait()

    def cancel_all(self) -> None:
        """Cancel the running tasks and refuse new ones."""
        self.accepting = False
        for task in self._tasks:
            task.cancel()
