"""The stand-in's sign-in: the two OAuth routes, and `GET /user` for the tokens that they give."""

import base64
import hashlib
import secrets

from aiohttp import web
from yarl import URL

from bot.demo.github.faults import Handler
from bot.demo.github.server import FakeGitHub


class FakeOAuth:
    """GitHub's OAuth routes. Create this before `github` starts."""

    client_id = "Iv23liWarpwatch"

    def __init__(self, github: FakeGitHub) -> None:
        self.client_secret = secrets.token_hex(20)
        self.callback = ""
        """The App's registered callback URL, used where the request names none."""
        self.visitor: str | None = None
        """The login of the person at the browser. With None, they decline to sign in."""
        self.tokens: dict[str, str] = {}
        """Each token given out, and whose it is."""
        self._codes: dict[str, tuple[str, str]] = {}
        self._world = github.world
        github.application.router.add_get("/login/oauth/authorize", self._authorize)
        github.application.router.add_post("/login/oauth/access_token", self._exchange)
        github.application.middlewares.append(self._know_users)

    @property
    def environment(self) -> dict[str, str]:
        return {"GITHUB_CLIENT_ID": self.client_id, "GITHUB_CLIENT_SECRET": self.client_secret}

    async def _authorize(self, request: web.Request) -> web.Response:
        query = request.query
        if query.get("client_id") != self.client_id:
            return web.Response(status=404)
        answer = {"error": "access_denied"}
        if self.visitor:
            answer = {"code": secrets.token_hex(10)}
            self._codes[answer["code"]] = (self.visitor, query.get("code_challenge", ""))
        back = URL(query.get("redirect_uri", self.callback))
        location = back.with_query(answer | {"state": query.get("state", "")})
        return web.Response(status=302, headers={"Location": str(location)})

    async def _exchange(self, request: web.Request) -> web.Response:
        """Exchange a code for a token. As on GitHub, a refusal is a 200 and a code works once."""
        form = {name: str(value) for name, value in (await request.post()).items()}
        client = (form.get("client_id"), form.get("client_secret"))
        if client != (self.client_id, self.client_secret):
            return web.json_response({"error": "incorrect_client_credentials"})
        login, challenge = self._codes.pop(form.get("code", ""), (None, ""))
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        if not login or challenge not in ("", base64.urlsafe_b64encode(digest).decode()[:-1]):
            return web.json_response({"error": "bad_verification_code"})
        token = f"ghu_{secrets.token_hex(18)}"
        self.tokens[token] = login
        return web.json_response({"access_token": token, "token_type": "bearer", "scope": ""})

    @web.middleware
    async def _know_users(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        login = self.tokens.get(request.headers.get("Authorization", "").partition(" ")[2])
        if login and request.path.endswith("/user"):
            return web.json_response(self._world.user(login))
        return await handler(request)
