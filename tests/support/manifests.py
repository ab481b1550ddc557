"""Registering an App from a manifest: the form that a browser posts, and the code's exchange."""

import json
import secrets
from collections.abc import Mapping

from aiohttp import web
from yarl import URL

from bot.demo.github.server import FakeGitHub
from bot.demo.github.webhooks import Json


class Manifests:
    """The manifest routes, where the person agrees at once. Create it before `github` starts."""

    def __init__(self, github: FakeGitHub, *, api_path: str = "") -> None:
        self._github = github
        self._codes: set[str] = set()
        self.manifest: Json = {}
        self.org: str | None = None
        self.client_secret = secrets.token_hex(20)
        router = github.application.router
        router.add_post("/settings/apps/new", self._create)
        router.add_post("/organizations/{org}/settings/apps/new", self._create)
        router.add_post(api_path + "/app-manifests/{code}/conversions", self._convert)

    def new_code(self) -> str:
        self._codes.add(code := secrets.token_hex(20))
        return code

    async def _create(self, request: web.Request) -> web.Response:
        form: Mapping[str, object] = await request.post()
        self.manifest, self.org = json.loads(str(form["manifest"])), request.match_info.get("org")
        app = self._github.app
        app.permissions = self.manifest["default_permissions"]
        app.events = self.manifest["default_events"]
        self._github.webhooks.url = self.manifest["hook_attributes"]["url"]
        back = URL(self.manifest["redirect_url"])
        raise web.HTTPFound(back.update_query(code=self.new_code(), state=request.query["state"]))

    async def _convert(self, request: web.Request) -> web.Response:
        if request.match_info["code"] not in self._codes:
            return web.json_response({"message": "Not Found"}, status=404)
        self._codes.remove(request.match_info["code"])
        shown_once = {
            "pem": self._github.private_key,
            "webhook_secret": self._github.webhooks.secret,
            "client_id": "Iv23liStandIn",
            "client_secret": self.client_secret,
        }
        return web.json_response(self._github.world.app_json() | shown_once, status=201)
