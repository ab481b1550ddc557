"""The three kinds of credentials: the App's key, an installation's token and a plain token."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

import jwt
from pydantic import AwareDatetime, Field

from bot.github.clock import GUESSES, GitHubClock
from bot.github.payloads import Shape
from bot.settings import rsa_key

# GitHub refuses a JWT from the future, or one that ends over ten minutes from now. These leave four
# minutes' room on each side, even for a JWT that is reused.
JWT_BACKDATED_SECONDS = 240
JWT_SECONDS = 330
JWT_REUSE_SECONDS = 60
# A token is dropped this long before it expires, to allow for slow calls.
EXPIRY_MARGIN_SECONDS = 5 * 60

_ABOUT_TIME = re.compile(r"\b(iat|exp|expir\w+|issued|future|clock)\b", re.IGNORECASE)


class AccessToken(Shape):
    token: str = Field(repr=False)
    expires_at: AwareDatetime
    permissions: dict[str, str] | None = None


class Credentials(Protocol):
    renewals: ClassVar[int]
    """How many new tokens one request may try."""

    async def token(self) -> str:
        """Return the bearer token to send."""

    def reject(self, token: str, message: str) -> bool:
        """Record that GitHub answered 401 to `token`, and say whether a new one is worth trying."""

    async def may_write(self, permission: str) -> bool:
        """Return False if the token is known to lack write access under this permission."""
        return True


@dataclass(frozen=True)
class PlainToken(Credentials):
    value: str = field(repr=False)
    renewals: ClassVar[int] = 0

    async def token(self) -> str:
        return self.value

    def reject(self, token: str, message: str) -> bool:
        return False


class AppKey(Credentials):
    """Signs JWTs with GitHub's time, which our own clock may be far from."""

    renewals: ClassVar[int] = len(GUESSES) + 1

    def __init__(self, app_id: str, private_key: str, clock: GitHubClock) -> None:
        self._app_id = app_id
        self._private_key = private_key
        self._clock = clock
        self._jwt = ""
        self._signed_at = 0
        self._ahead_when_signed = 0.0

    async def token(self) -> str:
        now = int(self._clock.time())
        if self._clock_has_moved() or not 0 <= now - self._signed_at < JWT_REUSE_SECONDS:
            times = {"iat": now - JWT_BACKDATED_SECONDS, "exp": now + JWT_SECONDS}
            claims = {"iss": self._app_id, **times}
            key = rsa_key(self._private_key) or self._private_key
            self._jwt = jwt.encode(claims, key, algorithm="RS256")
            self._signed_at, self._ahead_when_signed = now, self._clock.ahead
        return self._jwt

    def reject(self, token: str, message: str) -> bool:
        """A new JWT helps only if the refusal's `Date` or message shows that our time was wrong."""
        if token == self._jwt and not self._clock_has_moved() and _ABOUT_TIME.search(message):
            self._clock.guess_again()
        return token != self._jwt or self._clock_has_moved()

    def _clock_has_moved(self) -> bool:
        return self._clock.ahead != self._ahead_when_signed


class InstallationToken(Credentials):
    """A cached token. Callers that need a new one at the same time share one request."""

    renewals: ClassVar[int] = 1

    def __init__(self, mint: Callable[[], Awaitable[AccessToken]], clock: GitHubClock) -> None:
        self._mint = mint
        self._clock = clock
        self._token = ""
        self._permissions: dict[str, str] | None = None
        self._good_until = 0.0
        self._renewal: asyncio.Task[str] | None = None

    async def token(self) -> str:
        if self._clock.time() < self._good_until:
            return self._token
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew())
        return await asyncio.shield(self._renewal)

    def reject(self, token: str, message: str) -> bool:
        if token == self._token:
            self._good_until = 0.0
        return True

    async def may_write(self, permission: str) -> bool:
        await self.token()
        return self._permissions is None or self._permissions.get(permission) == "write"

    def forget(self) -> None:
        """Drop the token, which keeps the permissions that it was given."""
        self._good_until = 0.0

    async def _renew(self) -> str:
        minted = await self._mint()
        self._token, self._permissions = minted.token, minted.permissions
        self._good_until = minted.expires_at.timestamp() - EXPIRY_MARGIN_SECONDS
        return self._token
