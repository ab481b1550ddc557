"""The three kinds of credentials: the App's key, an installation's token and a plain token."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol, cast

from gidgethub.apps import get_jwt

from bot.settings import rsa_key

# A JWT is valid for nine minutes, so one that is reused for five never expires in flight.
JWT_REUSE_SECONDS = 5 * 60
# A token is dropped this long before it expires, to allow for clock drift and slow calls.
EXPIRY_MARGIN_SECONDS = 5 * 60


class Credentials(Protocol):
    async def token(self) -> str:
        """Return the bearer token to send."""

    def reject(self, token: str) -> bool:
        """Record that GitHub answered 401 to `token`, and say whether a new one is worth trying."""


@dataclass(frozen=True)
class PlainToken:
    value: str = field(repr=False)

    async def token(self) -> str:
        return self.value

    def reject(self, token: str) -> bool:
        return False


class AppKey:
    def __init__(self, app_id: str, private_key: str) -> None:
        self._app_id = app_id
        self._private_key = private_key
        self._jwt = ""
        self._good_until = 0.0

    async def token(self) -> str:
        if time.time() >= self._good_until:
            key = cast(str, rsa_key(self._private_key))  # PyJWT takes a loaded key as well
            self._jwt = get_jwt(app_id=self._app_id, private_key=key)
            self._good_until = time.time() + JWT_REUSE_SECONDS
        return self._jwt

    def reject(self, token: str) -> bool:
        self._good_until = 0.0
        return False


class InstallationToken:
    """A cached token. Callers that need a new one at the same time share one request."""

    def __init__(self, mint: Callable[[], Awaitable[tuple[str, float]]]) -> None:
        """`mint` returns a new token and its expiry, in seconds since the epoch."""
        self._mint = mint
        self._token = ""
        self._good_until = 0.0
        self._renewal: asyncio.Task[str] | None = None

    async def token(self) -> str:
        if time.time() < self._good_until:
            return self._token
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew())
        return await asyncio.shield(self._renewal)

    def reject(self, token: str) -> bool:
        if token == self._token:
            self._good_until = 0.0
        return True

    async def _renew(self) -> str:
        self._token, expires_at = await self._mint()
        self._good_until = expires_at - EXPIRY_MARGIN_SECONDS
        return self._token
