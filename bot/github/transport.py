"""Sends one request to GitHub or its file storage, and turns any failure into one of our errors."""

import json
import re
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus

import aiohttp
from gidgethub import sansio
from prometheus_client import Counter
from yarl import URL

from bot import http
from bot.github.clock import GitHubClock
from bot.models.errors import (
    NotFoundError,
    RefusedError,
    ServiceError,
    TokenRefusedError,
    UnavailableError,
)

API_VERSION = "2022-11-28"
JSON = "application/vnd.github+json"
# GitHub itself gives up on a request after ten seconds.
TIMEOUT_SECONDS = 30.0
# This fits any of GitHub's error messages, and cuts a proxy's longer ones short.
MAX_MESSAGE_CHARS = 300
# Only its words tell this 403 from others, such as the one for a locked conversation.
_NOT_PERMITTED = re.compile(r"not accessible by|must have \w+ (access|rights)", re.IGNORECASE)

CALLS = Counter("warpwatch_github_calls", "Calls to GitHub's API", ["method", "route", "status"])


class MovedError(RefusedError):
    """GitHub answered with a redirect that we did not follow."""


@dataclass(frozen=True, kw_only=True)
class Request:
    method: str
    route: str
    """The URL's template, which labels the request in metrics."""
    url: URL
    accept: str = JSON
    body: object = None

    def __str__(self) -> str:
        return f"{self.method} {self.url.path}"


@dataclass(frozen=True, kw_only=True)
class Response:
    status: int
    headers: Mapping[str, str] = field(repr=False)
    body: bytes = field(repr=False)
    next_page: URL | None
    location: URL | None = field(repr=False)

    @property
    def message(self) -> str:
        """The error message in the body, or an empty string if there is none."""
        if self.status < HTTPStatus.BAD_REQUEST:
            return ""
        try:
            data = json.loads(self.body)
            errors = data.get("errors")
            details = [
                each.get("message") or each.get("code") if isinstance(each, dict) else each
                for each in errors or ()
            ]
            words = [data.get("message"), *([errors] if isinstance(errors, str) else details)]
        except (ValueError, AttributeError, TypeError):
            return ""
        return ": ".join(str(word) for word in words if word)[:MAX_MESSAGE_CHARS]

    def error(self, request: Request) -> ServiceError:
        """Return the error to raise for this unsuccessful response."""
        if self.location is not None:
            text = f"GitHub redirected {request}: it has moved"
            return MovedError(text, status=self.status)
        text = f"GitHub answered {self.status} to {request}"
        text = f"{self.message} ({text})" if self.message else text
        lacks_permission = self.status == HTTPStatus.FORBIDDEN and _NOT_PERMITTED.search(text)
        if self.status == HTTPStatus.UNAUTHORIZED or lacks_permission:
            return TokenRefusedError(text, status=self.status)
        return http.status_error(self.status, text)


@dataclass(frozen=True)
class Transport:
    session: aiohttp.ClientSession
    api_url: str
    timeout: float = TIMEOUT_SECONDS
    clock: GitHubClock = field(default_factory=GitHubClock)

    def is_api(self, url: URL) -> bool:
        api = URL(self.api_url)
        return (url.scheme, url.host, url.port) == (api.scheme, api.host, api.port)

    async def send(self, request: Request, token: str | None, etag: str | None = None) -> Response:
        """Send a request once, without following redirects, and read the whole response."""
        if not self.is_api(request.url):
            raise RefusedError("GitHub pointed to another host, which may not have our token")
        headers = sansio.create_headers("warpwatch", accept=request.accept)
        if token is not None:
            headers["authorization"] = f"Bearer {token}"
        headers["x-github-api-version"] = API_VERSION
        if etag is not None:
            headers["if-none-match"] = etag
        status = "none"
        try:
            with http.network_errors(lambda e: f"GitHub did not answer {request} ({e.__name__})"):
                async with self.session.request(
                    request.method,
                    request.url,
                    headers=headers,
                    json=request.body,
                    allow_redirects=False,
                    timeout=aiohttp.ClientTimeout(total=self.timeout),
                ) as response:
                    status = str(response.status)
                    # A 5xx may be a proxy's, and carry its time.
                    if response.status < HTTPStatus.INTERNAL_SERVER_ERROR:
                        self.clock.observe(response.headers)
                    return await _read(request, response)
        finally:
            CALLS.labels(request.method, request.route, status).inc()

    def stream(self, signed: URL) -> AsyncIterator[bytes]:
        """Stream a file from storage. The URL is itself a credential, so no error may quote it."""
        return http.paced(self._stream(signed))

    async def _stream(self, signed: URL) -> AsyncIterator[bytes]:
        timeout = aiohttp.ClientTimeout(connect=self.timeout)
        with http.network_errors(lambda e: f"A download from GitHub failed ({e.__name__})"):
            async with self.session.get(signed, timeout=timeout) as response:
                if response.status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
                    raise NotFoundError("GitHub's storage has no such file", status=response.status)
                if response.status != HTTPStatus.OK:  # Even a 403 is retried, with a new URL.
                    raise UnavailableError(f"GitHub's storage answered {response.status}")
                async for chunk in response.content.iter_chunked(http.CHUNK_BYTES):
                    yield chunk


async def _read(request: Request, response: aiohttp.ClientResponse) -> Response:
    too_large = f"GitHub's answer to {request} is over {http.MAX_BODY_BYTES:,} bytes"
    body = await http.read_body(response, too_large=too_large)
    following = response.links.get("next")
    location = response.headers.get("location") if 300 <= response.status < 400 else None
    return Response(
        status=response.status,
        headers=response.headers,
        body=body,
        next_page=URL(following["url"]) if following else None,
        # Quoting a signed URL again would break its signature.
        location=request.url.join(URL(location, encoded=True)) if location else None,
    )
