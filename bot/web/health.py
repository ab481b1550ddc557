"""`/healthz`, `/readyz` and `/metrics`."""

import asyncio
import math
import time
from collections.abc import Callable, Coroutine
from typing import Any

import structlog
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, Gauge, generate_latest

from bot.history import workers
from bot.history.database.sqlite_file import LostFileError
from bot.web.keys import CONTEXT, QUEUE

PROBE_SECONDS = 3
# We stay unready this long after failing to store an event, because a nearly full disk may
# still accept the health check's one row.
UNREADY_SECONDS = 3

PENDING = Gauge("warpwatch_pending_work", "Queued, running, retrying and debounced work")
FAILED = Gauge("warpwatch_failed_work", "Work that has failed for good: see `warpwatch retry`")

log = structlog.get_logger()
routes = web.RouteTableDef()


class Readiness:
    """Whether this process can store events."""

    def __init__(self) -> None:
        self._refused_at = -math.inf
        self._probe: asyncio.Task[bool] | None = None

    def note_refusal(self) -> None:
        self._refused_at = time.monotonic()

    async def check(self, write: Callable[[], Coroutine[Any, Any, bool]]) -> bool:
        """Try a write, which concurrent callers share so that writes do not pile up."""
        if time.monotonic() - self._refused_at < UNREADY_SECONDS:
            return False
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(write())
        done, _ = await asyncio.wait([self._probe], timeout=PROBE_SECONDS)
        return any(probe.result() for probe in done)


READINESS = web.AppKey("readiness", Readiness)


@routes.get("/healthz")
async def alive(_request: web.Request) -> web.Response:
    return web.Response(text="ok\n")


@routes.get("/readyz")
async def ready(request: web.Request) -> web.Response:
    if await request.app[READINESS].check(lambda: _can_write(request.app)):
        return web.Response(text="ok\n")
    return web.Response(status=503, text="The database cannot store events.\n")


@routes.get("/metrics")
async def metrics(request: web.Request) -> web.Response:
    try:
        async with asyncio.timeout(PROBE_SECONDS):
            pending: float = await request.app[QUEUE].pending()
            async with request.app[CONTEXT].db.read() as session:
                failed: float = await workers.count_dead_letters(session)
    except Exception:
        pending = failed = math.nan  # Zero would claim that all is well.
    PENDING.set(pending)
    FAILED.set(failed)
    return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})


async def _can_write(app: web.Application) -> bool:
    try:
        await app[CONTEXT].db.check_file()
        async with app[CONTEXT].db.write() as session:
            await workers.write_health_check(session)
    except LostFileError as error:
        log.error("database unavailable", reason=str(error))
        return False
    except Exception:
        return False
    return True
