"""The work that this process has in hand, and letting go of it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bot.service.context import Context


class Hands:
    """Work that is dropped or refused stays claimed, until a patrol puts it back in its queue."""

    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.open = True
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

    def drop(self) -> None:
        """And take no more."""
        self.open = False
        for task in self._tasks:
            task.cancel()
