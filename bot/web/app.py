"""Builds and serves the aiohttp app."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from aiohttp import web

from bot.queue import Queue
from bot.queue.durable import running
from bot.service.context import Context
from bot.service.wiring import open_context
from bot.settings import Settings
from bot.web import dashboard, github, health
from bot.web.dashboard.site import Site
from bot.web.keys import CONTEXT, QUEUE, SETTINGS

DRAIN_SECONDS = 8  # Open requests get this long at shutdown, and time out after seven seconds.

Routes = Iterable[web.AbstractRouteDef]


def create_app(
    settings: Settings, ctx: Context, queue: Queue, *, demo: bool = False, routes: Routes = ()
) -> web.Application:
    """Build the app. `demo` marks every page as invented, and `routes` are the demo's own."""
    app = web.Application(client_max_size=github.MAX_BYTES + 1)
    app[SETTINGS], app[CONTEXT], app[QUEUE] = settings, ctx, queue
    app[health.READINESS] = health.Readiness()
    app.add_routes(github.routes)
    app.add_routes(health.routes)
    app.add_routes(routes)
    if settings.slack_signing_secret or settings.slack_app_token:
        from bot.web import slack  # Imported here because slack-bolt is slow to load.

        slack.setup(app)
    dashboard.setup(app, Site.of(settings, demo=demo))
    return app


def local_host(host: str) -> str:
    """Return the host at which this machine reaches a server that listens on `host`."""
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)


@asynccontextmanager
async def listening(app: web.Application, host: str, port: int) -> AsyncIterator[str]:
    """Serve the app and yield its URL. There is no access log, as a URL can hold a sign-in code."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=DRAIN_SECONDS)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
        shown = f"[{host}]" if ":" in host else host
        yield f"http://{shown}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


@asynccontextmanager
async def serving(
    settings: Settings, *, demo: bool = False, routes: Routes = ()
) -> AsyncIterator[tuple[str, web.Application]]:
    """Migrate the database, run the queue and serve the app. Yield its URL and the app."""
    async with open_context(settings) as ctx, running(ctx) as queue:
        app = create_app(settings, ctx, queue, demo=demo, routes=routes)
        warming = asyncio.create_task(ctx.readers.warm_up())
        try:
            async with listening(app, settings.host, settings.port) as url:
                yield url, app
        finally:
            warming.cancel()
