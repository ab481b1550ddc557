"""Runs the service's work: durably through DBOS, or inline in one process."""

from typing import Protocol

from bot.service.work import Work


class Queue(Protocol):
    async def submit(self, work: Work, *, delivery: str) -> None:
        """Return once it is stored. A second submission of one delivery changes nothing."""

    async def pending(self) -> int: ...
