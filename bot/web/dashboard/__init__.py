"""The dashboard: pages, plots and JSON about the repositories that a visitor may see."""

from pathlib import Path

from aiohttp import web

from bot.web.dashboard import addresses, pages, plots, sessions
from bot.web.dashboard.site import SITE, Site


def setup(app: web.Application, site: Site) -> None:
    app[SITE] = site
    app.router.add_static("/static", Path(__file__).parent / "static")
    if site.sign_in:
        app.add_routes(sessions.routes)
    app.add_routes(plots.routes)
    app.add_routes(pages.routes)
    app.add_routes(addresses.routes)
