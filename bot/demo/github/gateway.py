"""What happens to every API request: its record, faults, credentials, rate limit and ETag."""

from __future__ import annotations

import hashlib
import json
from functools import partial
from typing import TYPE_CHECKING

from aiohttp import web

from bot.demo.github import api_actions, api_app, api_code, api_issues
from bot.demo.github.faults import Call, Handler
from bot.demo.github.routing import Ask, Reply, Route
from bot.demo.github.world import RefusalError

if TYPE_CHECKING:
    from bot.demo.github.server import FakeGitHub

API_VERSION = "2022-11-28"


def api_application(github: FakeGitHub, prefix: str) -> web.Application:
    @web.middleware
    async def record(request: web.Request, handler: Handler) -> web.StreamResponse:
        has_json = request.content_type == "application/json" and await request.read()
        body = await request.json() if has_json else None
        path = request.path.removeprefix(prefix)
        call = Call(method=request.method, path=path, query=dict(request.query), body=body)
        github.calls.append(call)
        response = await github.faults.apply(request, handler)
        call.status = response.status
        return response

    application = web.Application(middlewares=[record])
    for module in (api_app, api_code, api_issues, api_actions):
        for route in module.routes:
            handler = partial(_handle, github, route)
            application.router.add_route(route.method, prefix + route.path, handler)
    return application


async def _handle(github: FakeGitHub, route: Route, request: web.Request) -> web.Response:
    try:
        ask = await _admit(github, route, request)
    except RefusalError as refusal:
        return _respond(request, _refuse(refusal))
    quota = None if ask.installation is None else github.auth.quota(ask.installation)
    try:
        if quota is not None and quota.remaining <= 0:
            raise RefusalError(
                403, f"API rate limit exceeded for installation ID {ask.installation}."
            )
        reply = route.endpoint(ask)
    except RefusalError as refusal:
        reply = _refuse(refusal)
    response = _respond(request, reply)
    if quota is not None:
        if response.status != 304 and quota.remaining > 0:
            quota.remaining -= 1
        response.headers.update(quota.headers())
    return response


async def _admit(github: FakeGitHub, route: Route, request: web.Request) -> Ask:
    if request.headers.get("X-GitHub-Api-Version", API_VERSION) != API_VERSION:
        raise RefusalError(400, "Bad Request: the API version is not supported")
    authorization = request.headers.get("Authorization", "")
    installation = None
    if route.as_app:
        github.auth.check_jwt(authorization)
    else:
        installation = github.auth.check_token(authorization)
    return Ask(
        github=github,
        url=request.url,
        path=request.match_info,
        accept=request.headers.get("Accept", ""),
        body=json.loads(await request.read() or "{}"),
        installation=installation,
    )


def _refuse(refusal: RefusalError) -> Reply:
    data = {"message": str(refusal), "status": str(refusal.status)}
    return Reply(data, refusal.status, refusal.headers)


def _respond(request: web.Request, reply: Reply) -> web.Response:
    if reply.data is None:
        return web.Response(status=reply.status, headers=reply.headers)
    if isinstance(reply.data, bytes):
        body, kind = reply.data, "application/vnd.github.raw+json"
    else:
        body, kind = json.dumps(reply.data).encode(), "application/json"
    headers = dict(reply.headers)
    if request.method == "GET" and reply.status == 200:
        headers["ETag"] = etag = f'W/"{hashlib.sha256(body).hexdigest()}"'
        if request.headers.get("If-None-Match") == etag:
            return web.Response(status=304, headers={"ETag": etag})
    return web.Response(
        body=body, status=reply.status, headers=headers, content_type=kind, charset="utf-8"
    )
