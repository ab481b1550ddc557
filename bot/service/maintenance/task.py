"""How often maintenance runs, and how one of its tasks gives way to an outage."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any

import structlog
from prometheus_client import Counter

from bot.models.errors import RefusedError, UnavailableError
from bot.service.context import Context
from bot.service.retries import retry_briefly
from bot.service.work import W, Work

MAINTENANCE_SECONDS = 300

SKIPPED = Counter("warpwatch_upkeep_skipped", "Upkeep that GitHub's answers put off", ["kind"])

log = structlog.get_logger()


Handler = Callable[[W, Context], Coroutine[Any, Any, list[Work]]]


def skip_on_outage(handle: Handler[W]) -> Handler[W]:
    """Skip a task after a refusal or an outage, since the next maintenance will try it again."""

    @wraps(handle)
    async def attempt(work: W, ctx: Context) -> list[Work]:
        try:
            return await handle(work, ctx)
        except (RefusedError, UnavailableError) as error:
            retry_briefly(error, work.tries)
            SKIPPED.labels(work.kind).inc()
            log.warning("left to the next upkeep", reason=str(error))
            return []

    return attempt
