"""Signing in with GitHub, and out again."""

import hmac
import re
import secrets

import structlog
from aiohttp import web

from bot.models.errors import RefusedError, ServiceError
from bot.web.dashboard.responses import HEADERS, ProblemError, handling_problems
from bot.web.dashboard.site import ATTEMPT, SESSION, SITE, viewer

log = structlog.get_logger()

# The page to return to is only ever a path under /repos/, so it cannot name another site.
_REPOSITORY_PAGE = re.compile(r"/repos/[!-~]{1,1500}$")

routes = web.RouteTableDef()


@routes.get("/auth/login")
async def sign_in(request: web.Request) -> web.Response:
    """Start a sign-in. It returns to the `Referer`, so a 404 page need not name the repository."""
    site = request.app[SITE]
    assert site.sign_in is not None
    state, verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(48)
    came_from = _REPOSITORY_PAGE.search(request.headers.get("Referer", ""))
    response = _redirect(str(site.sign_in.start_url(state=state, verifier=verifier)))
    site.write(response, ATTEMPT, f"{state} {verifier} {came_from[0] if came_from else '/'}")
    return response


@routes.get("/auth/callback")
@handling_problems
async def finish(request: web.Request) -> web.Response:
    site = request.app[SITE]
    assert site.sign_in is not None
    state, verifier, page = (site.read(request, ATTEMPT) or "  ").split(" ")
    given = request.query.get("state", "").encode(errors="replace")
    if not state or not hmac.compare_digest(state.encode(), given):
        raise ProblemError(400, "This sign-in has expired, or began in another browser.")
    if not (code := request.query.get("code")):
        raise ProblemError(400, "The sign-in was cancelled on GitHub.")
    try:
        login = await site.sign_in.identify(code=code, verifier=verifier)
    except ServiceError as error:
        log.warning("sign-in failed", problem=str(error))
        raise ProblemError(400 if isinstance(error, RefusedError) else 502, f"{error}.") from None
    response = _redirect(site.root + page)
    site.write(response, ATTEMPT, None)
    site.write(response, SESSION, login)
    return response


@routes.post("/auth/logout")
async def sign_out(request: web.Request) -> web.Response:
    site = request.app[SITE]
    response = _redirect(f"{site.root}/")
    if viewer(request):  # A form on another site sends no cookie, so it signs nobody out.
        site.write(response, SESSION, None)
    return response


def _redirect(location: str) -> web.Response:
    return web.Response(status=303, headers={**HEADERS, "Location": location})
