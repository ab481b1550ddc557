"""Lets a backfill's calls take turns, within its share of the rate limits."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Protocol, runtime_checkable

from bot.ci.protocol import CISystem
from bot.models.errors import ThrottledError
from bot.service.context import Project

# A log may need its annotations, a list of artifacts and three reports. If the limit ran out among
# those, the log would have to be downloaded again.
CALLS_PER_TURN = 6


@runtime_checkable
class Metered(Protocol):
    """A CI system with a rate limit of its own."""

    def require_spare_calls(self) -> None:
        """Raise `ThrottledError` once half of the limit is used."""


def spare_calls(project: Project) -> float:
    """Return how many more turns' first calls the backfill may make to GitHub in this hour."""
    quota = project.ctx.github.quota(project.repo.installation)
    if quota is None:
        return math.inf
    kept = quota.limit * project.ctx.backfill_pace.share_kept
    return quota.remaining - max(kept, CALLS_PER_TURN - 1)


def require_spare_calls(project: Project, system: CISystem) -> None:
    pace, quota = project.ctx.backfill_pace, project.ctx.github.quota(project.repo.installation)
    if pace.is_stopping:
        raise ThrottledError("The backfill is stopping", seconds=0)
    if quota is not None and spare_calls(project) <= 0:
        wait = (quota.resets_at - datetime.now(UTC)).total_seconds()
        raise ThrottledError("The backfill has used its share of GitHub's rate limit", seconds=wait)
    if isinstance(system, Metered):
        system.require_spare_calls()


class Turns:
    """Gives turns in the order asked for. As the spare calls run out, fewer go at once."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._queue, self._freed = asyncio.Lock(), asyncio.Event()
        self._busy = 0

    @asynccontextmanager
    async def take(self, system: CISystem) -> AsyncIterator[None]:
        async with self._queue:
            while self._busy and not self._has_room():
                self._freed.clear()
                await self._freed.wait()
            require_spare_calls(self._project, system)
            self._busy += 1
        try:
            yield
        finally:
            self._busy -= 1
            self._freed.set()

    def _has_room(self) -> bool:
        is_affordable = spare_calls(self._project) > self._busy * CALLS_PER_TURN
        return is_affordable and self._busy < self._project.ctx.backfill_pace.calls_at_once
