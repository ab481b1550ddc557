"""What the pieces of upkeep share."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import wraps
from typing import TypeVar

import structlog
from prometheus_client import Counter

from bot.models.errors import RefusedError, UnavailableError
from bot.service.context import Context
from bot.service.work import SHORT_RETRIES, QueueName, Work

SKIPPED = Counter("warpwatch_upkeep_skipped", "Upkeep that GitHub's answers put off", ["kind"])

log = structlog.get_logger()


@dataclass(frozen=True, kw_only=True)
class MaintenanceTask(Work):
    queue = QueueName.PERIODIC

    @property
    def key(self) -> str:
        return self.kind


C = TypeVar("C", bound=MaintenanceTask)
UseCase = Callable[[Context, C], Awaitable[list[Work]]]


def skip_on_outage(use_case: UseCase[C]) -> UseCase[C]:
    """The next upkeep asks again, so a refusal or an outage need not leave failed work."""

    @wraps(use_case)
    async def attempt(ctx: Context, work: C) -> list[Work]:
        try:
            return await use_case(ctx, work)
        except (RefusedError, UnavailableError) as error:
            if isinstance(error, UnavailableError) and work.tries < SHORT_RETRIES:
                raise
            SKIPPED.labels(work.kind).inc()
            log.warning("left to the next upkeep", reason=str(error))
            return []

    return attempt
