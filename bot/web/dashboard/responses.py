"""Builds the dashboard's HTML and JSON responses, with their headers and error pages."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import wraps

import structlog
from aiohttp import web
from sqlalchemy.exc import OperationalError
from yarl import URL

from bot.web.dashboard import html
from bot.web.dashboard.json import dumps
from bot.web.dashboard.site import SITE, viewer

log = structlog.get_logger()

Handler = Callable[[web.Request], Awaitable[web.Response]]

NOT_FOUND = "There is no such page, or you may not see it."

# The pages have no script at all.
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class ProblemError(Exception):
    """An error that is answered with this HTTP status and reason."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.repository: str | None = None
        """The repository that the address is in, once we know that the visitor may see it."""


def moved_to(request: web.Request, path: str) -> web.HTTPFound:
    """Redirect to another path of this site, with the same query. A name may be reused later."""
    query = request.rel_url.raw_query_string
    location = request.app[SITE].root + path + (f"?{query}" if query else "")
    return web.HTTPFound(URL(location, encoded=True), headers=HEADERS)


def handling_problems(handler: Handler) -> Handler:
    @wraps(handler)
    async def answer(request: web.Request) -> web.Response:
        try:
            return await handler(request)
        except ProblemError as error:
            problem = error
        except OperationalError as error:
            log.warning("page not served", problem=type(error).__name__)
            problem = ProblemError(503, "The database is not answering. Try again in a moment.")
        if wants_json(request):
            return json_response({"error": str(problem)}, status=problem.status)
        values: dict[str, object] = {"reason": str(problem), "back_to": problem.repository}
        return await html_response(request, "problem", values, status=problem.status)

    return answer


def wants_json(request: web.Request) -> bool:
    return request.path.startswith("/api/")


def json_response(data: object, *, status: int = 200) -> web.Response:
    return web.json_response(data, status=status, headers=HEADERS, dumps=dumps)


async def html_response(
    request: web.Request, template: str, values: dict[str, object], *, status: int = 200
) -> web.Response:
    """Render a page in a thread, since a page of decisions can hold a megabyte of Markdown."""
    shared = {"site": request.app[SITE], "viewer": viewer(request), "status": status}
    text = await asyncio.to_thread(html.render, template, shared | values)
    return web.Response(text=text, status=status, content_type="text/html", headers=HEADERS)
