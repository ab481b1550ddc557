"""Identifies a visitor through the App's OAuth flow. Their token is used once and not kept.

https://docs.github.com/en/apps/creating-github-apps/authenticating-with-a-github-app/generating-a-user-access-token-for-a-github-app
"""

import base64
import hashlib
from dataclasses import dataclass, field

import aiohttp
from pydantic import Field
from yarl import URL

from bot import http
from bot.github.app import GitHubToken
from bot.github.payloads import Shape
from bot.github.transport import TIMEOUT_SECONDS
from bot.models.errors import RefusedError
from bot.proxies import ProxySettings


class _Grant(Shape):
    """The result of exchanging a code. GitHub refuses one with status 200 and an `error`."""

    access_token: str | None = Field(default=None, repr=False)
    error: str = "no token"


@dataclass(frozen=True, kw_only=True)
class SignIn:
    api_url: str
    client_id: str
    client_secret: str = field(repr=False)
    callback: str | None
    """Where GitHub sends the visitor back to. With None, it uses the App's first callback URL."""
    proxies: ProxySettings = field(repr=False)

    def start_url(self, *, state: str, verifier: str) -> URL:
        """Return the URL that starts a sign-in. Its code will work only with `verifier` (PKCE)."""
        digest = hashlib.sha256(verifier.encode()).digest()
        challenge = base64.urlsafe_b64encode(digest).rstrip(b"=").decode()
        asked = {"state": state, "code_challenge": challenge, "code_challenge_method": "S256"}
        return (web_url(self.api_url) / "login/oauth/authorize").with_query(self._client | asked)

    async def identify(self, *, code: str, verifier: str) -> str:
        """Return the login of the person to whom GitHub gave `code`."""
        async with http.new_session(self.proxies) as session:
            token = await self._exchange(session, code, verifier)
            return await GitHubToken(session, token=token, api_url=self.api_url).login()

    @property
    def _client(self) -> dict[str, str]:
        callback = {"redirect_uri": self.callback} if self.callback else {}
        return {"client_id": self.client_id, **callback}

    async def _exchange(self, session: aiohttp.ClientSession, code: str, verifier: str) -> str:
        proof = {"client_secret": self.client_secret, "code": code, "code_verifier": verifier}
        with http.network_errors(lambda e: f"GitHub did not answer the sign-in ({e.__name__})"):
            async with session.post(
                web_url(self.api_url) / "login/oauth/access_token",
                data=self._client | proof,
                headers={"Accept": "application/json"},
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS),
                raise_for_status=True,
            ) as response:
                body = await http.read_body(response, too_large="GitHub's answer is too large")
            grant = _Grant.model_validate_json(body)
        if not grant.access_token:
            raise RefusedError(f"GitHub refused the sign-in ({grant.error})")
        return grant.access_token


def web_url(api_url: str) -> URL:
    """Return the web address of an API, which is at `api.HOST`, or `HOST/api/v3` on a server."""
    api = URL(api_url)
    if api.path.endswith("/api/v3"):
        return api.with_path(api.path.removesuffix("api/v3"))
    return api.with_host((api.host or "").removeprefix("api."))
