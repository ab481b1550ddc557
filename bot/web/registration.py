"""The page that `warpwatch setup` serves for a few minutes, to hand a manifest to GitHub."""

import asyncio
import json
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import jinja2
from aiohttp import web

from bot.github import manifest
from bot.models.errors import ServiceError

_PAGE = jinja2.Template(
    """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{{ title }}</title>
<style>
  body { font: 1rem/1.5 system-ui, sans-serif; max-width: 38rem; margin: 3rem auto; padding: 1rem }
  button { font: inherit; padding: .5rem 1rem }
</style>
<h1>{{ title }}</h1>
<p>{{ text }}</p>
{% if action %}
<ul>{% for name, level in permissions.items() %}<li>{{ name }}: {{ level }}</li>{% endfor %}</ul>
<p>{{ sign_in }}</p>
<form method="post" action="{{ action }}">
  <input type="hidden" name="manifest" value="{{ manifest }}">
  <button>Continue to GitHub</button>
</form>
{% endif %}
{% if install %}<p><a href="{{ install }}">Choose its repositories</a></p>{% endif %}
</html>
""",
    autoescape=True,
)
_HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"}


@dataclass(kw_only=True)
class Registration:
    name: str
    url: str
    api_url: str
    org: str | None
    public: bool
    finish: Callable[[str], Awaitable[manifest.NewApp]]
    """Exchanges GitHub's code for the App, and saves its secrets."""
    state: str = field(default_factory=secrets.token_urlsafe)
    """Both pages require this secret, so only someone who saw the terminal can register an App."""
    done: asyncio.Event = field(default_factory=asyncio.Event)

    def application(self) -> web.Application:
        app = web.Application()
        app.router.add_get("/", self._offer)
        app.router.add_get("/created", self._created, allow_head=False)
        return app

    async def _offer(self, request: web.Request) -> web.Response:
        self._check_state(request)
        # Use the address that the browser sees, which through a tunnel is not where we listen.
        back = str(request.url.origin() / "created")
        asked = manifest.manifest(
            name=self.name, url=self.url, redirect_url=back, public=self.public
        )
        return _page(
            "Register Warpwatch",
            f"The App will belong to {self.org or 'your personal account'}, and send its events "
            f"to {self.url}{manifest.WEBHOOK_PATH}. It asks for these repository permissions:",
            action=manifest.form_url(self.api_url, org=self.org, state=self.state),
            manifest=json.dumps(asked),
            permissions=manifest.PERMISSIONS | manifest.CHECK_PERMISSIONS,
            sign_in=who_can_sign_in(self.org, public=self.public),
        )

    async def _created(self, request: web.Request) -> web.Response:
        self._check_state(request)
        code = request.query.get("code", "")
        if not manifest.is_code(code):
            return _page("No code", "GitHub sends a code to this page, and none came.", status=400)
        try:
            app = await self.finish(code)
        except ServiceError as error:
            return _page("Not finished", f"{error} Reload this page to try again.", status=502)
        self.done.set()
        return _page(
            "Warpwatch is registered",
            "The terminal says where its settings are, and what to do next.",
            install=f"{app.html_url}/installations/new",
        )

    def _check_state(self, request: web.Request) -> None:
        given = request.query.get("state", "")
        if not (given.isascii() and secrets.compare_digest(given, self.state)):
            raise web.HTTPForbidden(text="Open the link that `warpwatch setup` printed.\n")


def who_can_sign_in(org: str | None, *, public: bool) -> str:
    if public:
        return "The App is public, so anyone on GitHub can install it and sign in to the dashboard."
    who = f"members of {org}" if org else "its owner, or an owning organisation's members,"
    return (
        f"Through a private App, only {who} can sign in to the dashboard "
        "to see private repositories. Outside collaborators cannot, unless the App is made public."
    )


def _page(title: str, text: str, *, status: int = 200, **more: object) -> web.Response:
    page = _PAGE.render(title=title, text=text, **more)
    return web.Response(text=page, status=status, content_type="text/html", headers=_HEADERS)
