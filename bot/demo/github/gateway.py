"""Records every API request, and applies faults, credentials, the rate limit and ETags to it."""

import hashlib
import json
from email.utils import formatdate
from functools import partial

from aiohttp import web

from bot.demo.github import api_actions, api_app, api_checks, api_code, api_issues
from bot.demo.github.faults import Call, Handler
from bot.demo.github.routing import ApiRequest, ApiResponse, Route
from bot.demo.github.state import GitHubState
from bot.demo.github.world import RefusalError

API_VERSION = "2022-11-28"


def api_application(github: GitHubState, prefix: str) -> web.Application:
    @web.middleware
    async def record(request: web.Request, handler: Handler) -> web.StreamResponse:
        has_json = request.content_type == "application/json" and await request.read()
        body = await request.json() if has_json else None
        path = request.path.removeprefix(prefix)
        call = Call(method=request.method, path=path, query=dict(request.query), body=body)
        github.calls.append(call)
        response = await github.faults.apply(request, handler)
        response.headers["Date"] = formatdate(
            github.wall_clock.time() + github.date_error, usegmt=True
        )
        call.status = response.status
        return response

    application = web.Application(middlewares=[record])
    for module in (api_app, api_code, api_issues, api_actions, api_checks):
        for route in module.routes:
            handler = partial(_handle, github, route)
            application.router.add_route(route.method, prefix + route.path, handler)
    return application


async def _handle(github: GitHubState, route: Route, request: web.Request) -> web.Response:
    try:
        api_request = await _authenticate(github, route, request)
    except RefusalError as refusal:
        return _respond(request, _refuse(refusal))
    quota = (
        None if api_request.installation is None else github.auth.quota(api_request.installation)
    )
    try:
        if quota is not None and quota.remaining <= 0:
            raise RefusalError(
                403, f"API rate limit exceeded for installation ID {api_request.installation}."
            )
        api_response = route.endpoint(api_request)
    except RefusalError as refusal:
        api_response = _refuse(refusal)
    response = _respond(request, api_response)
    if quota is not None:
        if response.status != 304 and quota.remaining > 0:
            quota.remaining -= 1
        response.headers.update(quota.headers())
    return response


async def _authenticate(github: GitHubState, route: Route, request: web.Request) -> ApiRequest:
    if request.headers.get("X-GitHub-Api-Version", API_VERSION) != API_VERSION:
        raise RefusalError(400, "Bad Request: the API version is not supported")
    authorization = request.headers.get("Authorization", "")
    installation = None
    if route.as_app:
        github.auth.check_jwt(authorization)
    else:
        installation = github.auth.check_token(authorization)
    return ApiRequest(
        github=github,
        url=request.url,
        path=request.match_info,
        accept=request.headers.get("Accept", ""),
        body=json.loads(await request.read() or "{}"),
        installation=installation,
    )


def _refuse(refusal: RefusalError) -> ApiResponse:
    data = {"message": str(refusal), "status": str(refusal.status)}
    return ApiResponse(data, refusal.status, refusal.headers)


def _respond(request: web.Request, api_response: ApiResponse) -> web.Response:
    if api_response.data is None:
        return web.Response(status=api_response.status, headers=api_response.headers)
    if isinstance(api_response.data, bytes):
        body, kind = api_response.data, "application/vnd.github.raw+json"
    else:
        body, kind = json.dumps(api_response.data).encode(), "application/json"
    headers = dict(api_response.headers)
    if request.method == "GET" and api_response.status == 200:
        headers["ETag"] = etag = f'W/"{hashlib.sha256(body).hexdigest()}"'
        if request.headers.get("If-None-Match") == etag:
            return web.Response(status=304, headers={"ETag": etag})
    return web.Response(
        body=body, status=api_response.status, headers=headers, content_type=kind, charset="utf-8"
    )
