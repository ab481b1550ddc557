"""The file storage host, to which the API redirects downloads."""

import asyncio
import secrets
from collections.abc import Callable, Iterable
from contextlib import suppress

from aiohttp import web
from cachetools import TTLCache

from bot.demo.github.faults import Faults

SIGNED_SECONDS = 60
_OPEN_LINKS = 100_000
_DRIPS_PER_SECOND = 10

Blob = Callable[[], Iterable[bytes]]


class Storage:
    def __init__(self) -> None:
        self.url = ""
        self.faults = Faults()
        self.downloads = 0
        self.trickle_rate = 10
        """How many bytes a second a download gets when it trickles."""
        self._links: TTLCache[str, tuple[Blob | None, bool]] = TTLCache(_OPEN_LINKS, SIGNED_SECONDS)

    def sign(self, blob: Blob | None, *, trickles: bool = False) -> str:
        """Return a URL that works for a minute, and only if the client does not quote it again."""
        path = f"/blobs/{secrets.token_hex(8)}?sp=r&sig={secrets.token_hex(16)}%2F%3A%3D"
        self._links[path] = (blob, trickles)
        return self.url + path

    async def handle(self, request: web.Request) -> web.StreamResponse:
        return await self.faults.apply(request, self._serve)

    async def _serve(self, request: web.Request) -> web.StreamResponse:
        if "Authorization" in request.headers:
            return _error(401, "InvalidAuthenticationInfo")
        if request.raw_path not in self._links:
            return _error(403, "AuthenticationFailed")
        blob, trickles = self._links[request.raw_path]
        if blob is None:
            return _error(404, "BlobNotFound")
        self.downloads += 1
        response = web.StreamResponse(headers={"Content-Type": "application/octet-stream"})
        with suppress(ConnectionError):  # A reader may stop early.
            await response.prepare(request)
            for chunk in filter(None, blob()):
                size = max(self.trickle_rate // _DRIPS_PER_SECOND, 1) if trickles else len(chunk)
                for start in range(0, len(chunk), size):
                    await response.write(chunk[start : start + size])
                    await asyncio.sleep(size / self.trickle_rate if trickles else 0)
        return response


def _error(status: int, code: str) -> web.Response:
    text = f'<?xml version="1.0" encoding="utf-8"?><Error><Code>{code}</Code></Error>'
    return web.Response(status=status, text=text, content_type="application/xml")
