"""How this dashboard is set up, and who is visiting it."""

import base64
import hmac
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Self

from aiohttp import web
from cryptography.fernet import Fernet, InvalidToken
from yarl import URL

from bot.github.sign_in import SignIn
from bot.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Cookie:
    """Encrypted and signed, with its age checked here and not left to the browser."""

    name: str
    lasts: timedelta


SESSION = Cookie(name="warpwatch_session", lasts=timedelta(hours=8))  # as GitHub's own tokens do
ATTEMPT = Cookie(name="warpwatch_sign_in", lasts=timedelta(minutes=10))  # and its codes


@dataclass(frozen=True, kw_only=True)
class Site:
    root: str
    """The path of `WARPWATCH_URL`, which a proxy strips and our links must have."""
    secure: bool
    demo: bool
    sign_in: SignIn | None
    secret: bytes = field(repr=False)

    @classmethod
    def of(cls, settings: Settings, *, demo: bool) -> Self:
        """Servers that share an App share sessions, and a new key or client secret ends them."""
        public, sign_in, secret = settings.warpwatch_url, None, ""
        if settings.github_client_id and settings.github_client_secret:
            secret = settings.github_client_secret.get_secret_value()
            sign_in = SignIn(
                api_url=settings.github_api_url,
                client_id=settings.github_client_id,
                client_secret=secret,
                callback=public and f"{public}/auth/callback",
            )
        url = URL(public or "")
        return cls(
            root=url.raw_path.rstrip("/"),
            secure=url.scheme == "https",
            demo=demo,
            sign_in=sign_in,
            secret=(secret + settings.private_key.strip()).encode(),
        )

    def read(self, request: web.Request, cookie: Cookie) -> str | None:
        sealed = request.cookies.get(cookie.name)
        if not sealed or not self.sign_in:
            return None
        padding = "=" * (-len(sealed) % 4)  # left off, since a cookie with "=" in it gets quoted
        try:
            return self._seal(cookie).decrypt(sealed + padding, _seconds(cookie)).decode()
        except (InvalidToken, ValueError):
            return None

    def write(self, response: web.Response, cookie: Cookie, value: str | None) -> None:
        """None removes it."""
        sealed = self._seal(cookie).encrypt(value.encode()).decode().rstrip("=") if value else ""
        response.set_cookie(
            cookie.name,
            sealed,
            max_age=_seconds(cookie) if value else 0,
            path=f"{self.root}/",
            secure=self.secure,
            httponly=True,
            samesite="Lax",
        )

    def _seal(self, cookie: Cookie) -> Fernet:
        """Each cookie has its own key, so that one cannot pass for another."""
        key = hmac.digest(self.secret, cookie.name.encode(), "sha256")
        return Fernet(base64.urlsafe_b64encode(key))


SITE = web.AppKey("site", Site)


def viewer(request: web.Request) -> str | None:
    """The GitHub login of a visitor who has signed in."""
    return request.app[SITE].read(request, SESSION)


def _seconds(cookie: Cookie) -> int:
    return int(cookie.lasts.total_seconds())
