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
    """An encrypted and signed cookie, whose age we check instead of trusting the browser."""

    name: str
    lasts: timedelta


# These last as long as GitHub's own user tokens and sign-in codes do.
SESSION = Cookie(name="warpwatch_session", lasts=timedelta(hours=8))
ATTEMPT = Cookie(name="warpwatch_sign_in", lasts=timedelta(minutes=10))


@dataclass(frozen=True, kw_only=True)
class Site:
    root: str = ""
    """The path of `WARPWATCH_URL`, which a proxy strips and our links must have."""
    secure: bool = False
    demo: bool = False
    sign_in: SignIn | None = None
    secret: bytes = field(default=b"", repr=False)
    scanned: int | None = None
    """For `warpwatch scan --serve`, the one repository that is served."""
    notices: tuple[str, ...] = ()
    """What that scan did not cover."""

    @classmethod
    def of(cls, settings: Settings, *, demo: bool) -> Self:
        """Build the site. An App's servers share sessions until its key or secret changes."""
        public, sign_in, secret = settings.warpwatch_url, None, ""
        if settings.github_client_id and settings.github_client_secret:
            secret = settings.github_client_secret.get_secret_value()
            sign_in = SignIn(
                api_url=settings.github_api_url,
                client_id=settings.github_client_id,
                client_secret=secret,
                callback=public and f"{public}/auth/callback",
                proxies=settings,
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
        token = request.cookies.get(cookie.name)
        if not token or not self.sign_in:
            return None
        padding = "=" * (-len(token) % 4)  # It was stripped, as a cookie with "=" gets quoted.
        try:
            return self._cipher(cookie).decrypt(token + padding, _seconds(cookie)).decode()
        except (InvalidToken, ValueError):
            return None

    def write(self, response: web.Response, cookie: Cookie, value: str | None) -> None:
        """Set a cookie, or remove it if `value` is None."""
        token = self._cipher(cookie).encrypt(value.encode()).decode().rstrip("=") if value else ""
        response.set_cookie(
            cookie.name,
            token,
            max_age=_seconds(cookie) if value else 0,
            path=f"{self.root}/",
            secure=self.secure,
            httponly=True,
            samesite="Lax",
        )

    def _cipher(self, cookie: Cookie) -> Fernet:
        """Return the cookie's own cipher, so that one cookie cannot pass for another."""
        key = hmac.digest(self.secret, cookie.name.encode(), "sha256")
        return Fernet(base64.urlsafe_b64encode(key))


SITE = web.AppKey("site", Site)


def viewer(request: web.Request) -> str | None:
    """The GitHub login of a visitor who has signed in."""
    return request.app[SITE].read(request, SESSION)


def _seconds(cookie: Cookie) -> int:
    return int(cookie.lasts.total_seconds())
