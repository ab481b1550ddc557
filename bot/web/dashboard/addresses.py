"""Answers the addresses that are no page's: a near miss is redirected, and the rest get a 404."""

from aiohttp import hdrs, web

from bot.web.dashboard.access import visiting
from bot.web.dashboard.responses import NOT_FOUND, ProblemError, handling_problems, moved_to

routes = web.RouteTableDef()


@routes.get("/repos")
async def to_the_list(request: web.Request) -> web.Response:
    raise moved_to(request, "/")


@routes.get("/repos/{owner}/{repo}/{rest:.*}")
@handling_problems
async def unknown_in_a_repository(request: web.Request) -> web.Response:
    _drop_trailing_slash(request)
    async with visiting(request):
        raise ProblemError(404, NOT_FOUND)


# A GET of a webhook's address keeps its 405, which tells an operator that the route exists.
@routes.route(hdrs.METH_ANY, "/{rest:(?!webhooks/).*}")
@handling_problems
async def unknown(request: web.Request) -> web.Response:
    if request.method in (hdrs.METH_GET, hdrs.METH_HEAD):
        _drop_trailing_slash(request)
    raise ProblemError(404, NOT_FOUND)


def _drop_trailing_slash(request: web.Request) -> None:
    path = request.rel_url.raw_path
    if path.endswith("/"):
        # Leading slashes go too, since a browser takes a path that begins with two for a host.
        raise moved_to(request, "/" + path.rstrip("/").lstrip("/\\"))
