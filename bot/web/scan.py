"""Serves one scanned repository's dashboard, with no App, sign-in or webhook."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from yarl import URL

from bot.models.scan import ScanReport
from bot.render.scan import gaps
from bot.service.context import Context
from bot.settings import TokenSettings
from bot.web import dashboard
from bot.web.app import listening, local_host
from bot.web.dashboard.local import is_loopback
from bot.web.dashboard.query import MAX_DAYS, PageQuery
from bot.web.dashboard.site import Site
from bot.web.keys import CONTEXT


@asynccontextmanager
async def serving_scan(
    settings: TokenSettings, ctx: Context, report: ScanReport
) -> AsyncIterator[str]:
    """Serve the dashboard, and yield the words that say where it is and who can see it."""
    app = web.Application()
    app[CONTEXT] = ctx
    dashboard.setup(app, Site(scanned=report.repo.id, notices=tuple(gaps(report))))
    host = local_host(settings.host)
    async with listening(app, settings.host, settings.port) as root:
        url = URL(root).with_host(host) / "repos" / report.repo.name
        if report.days > PageQuery().days:
            url = url.with_query(days=min(report.days + 1, MAX_DAYS))
        if report.repo.private and not is_loopback(host):
            yield f"Serving {root}, but a private repository shows only if HOST has loopback."
        else:
            yield f"The dashboard is at {url}"
