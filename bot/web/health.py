"""`/healthz`, `/readyz` and `/metrics`."""

import asyncio

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, Gauge, generate_latest
from sqlalchemy import text

from bot.web.keys import CONTEXT, QUEUE

PROBE_SECONDS = 3

PENDING = Gauge("warpwatch_pending_work", "Queued, running, retrying and debounced work")

routes = web.RouteTableDef()


@routes.get("/healthz")
async def alive(_request: web.Request) -> web.Response:
    return web.Response(text="ok\n")


@routes.get("/readyz")
async def ready(request: web.Request) -> web.Response:
    try:
        async with asyncio.timeout(PROBE_SECONDS), request.app[CONTEXT].db.write() as session:
            await session.execute(text("SELECT 1"))
    except Exception:
        return web.Response(status=503, text="The database cannot store events.\n")
    return web.Response(text="ok\n")


@routes.get("/metrics")
async def metrics(request: web.Request) -> web.Response:
    try:
        async with asyncio.timeout(PROBE_SECONDS):
            PENDING.set(await request.app[QUEUE].pending())
    except Exception:
        PENDING.set(float("nan"))  # 0 would claim that all is done
    return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})
