"""Runs the service's work: durably through DBOS, or inline in one process."""

from typing import Protocol

from bot.service.work import Work


class Queue(Protocol):
    async def submit(self, work: Work, *, delivery: str) -> None:
        """Store the work before returning. Submitting a delivery again changes nothing."""

    async def pending(self) -> int: ...
