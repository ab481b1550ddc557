"""The HTTP client for one CI server. Requests and credentials never go to any other address."""

import json
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import TypeVar
from urllib.parse import urlencode, urljoin

import aiohttp
from pydantic import BaseModel
from yarl import URL

from bot import http
from bot.ci.addresses import segments_under
from bot.ci.rate_limit import RateLimit
from bot.models.errors import RefusedError, ServiceError, UnavailableError

Model = TypeVar("Model", bound=BaseModel)
Query = Mapping[str, str | int | Sequence[str]]

# This is short, so that a server that hangs does not keep a worker from other repositories.
CALL_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=5, sock_read=10)
# Once connected, a download is bounded by its pace.
LOG_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5)
# A proxy may redirect to tidy a path. More redirects than this are taken for a loop.
_MAX_REDIRECTS = 3
_LOGIN_PATH = re.compile(r"(?<!/job)/(commence)?(log|sign)[-_]?in/?(\?|$)", re.IGNORECASE)
# What to say for each failure. The first row that fits is used.
_FAILURES = (
    (TimeoutError, "{} did not answer in time."),
    (aiohttp.ClientSSLError, "No secure connection to {} could be made."),
    (http.PROXY_ERRORS, "{} cannot be reached."),
    (aiohttp.ClientConnectorError, "{} is down, or cannot be reached."),
    (ValueError, "The address or token of {} cannot be used in a request."),
    (Exception, "{} broke off its answer."),
)


class Server:
    """A CI server's API. Paths are encoded and relative to `url`, and errors are safe to show."""

    def __init__(
        self,
        session: aiohttp.ClientSession,
        *,
        name: str,
        url: str,
        authorization: str | None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.url = url.rstrip("/")
        self.limit = RateLimit(name, clock)
        self._session = session
        self._name = name
        self._credential = {"Authorization": authorization} if authorization else {}

    async def get(self, path: str, model: type[Model], query: Query | None = None) -> Model:
        too_large = f"{self._name}'s answer is over {http.MAX_BODY_BYTES >> 20} MiB."
        async with self._open(path, query, "application/json", CALL_TIMEOUT) as response:
            body = await http.read_body(response, too_large=too_large)
        try:
            return model.model_validate(json.loads(body))
        except (ValueError, RecursionError):
            if body.lstrip().startswith(b"<"):
                raise self._login_page() from None
            raise RefusedError(f"{self._name}'s answer is not in a form that we know.") from None

    def stream(
        self, path: str, query: Query | None = None, *, accept: str = "text/plain"
    ) -> AsyncGenerator[bytes, None]:
        return http.paced(self._stream(path, query, accept))

    async def _stream(self, path: str, query: Query | None, accept: str) -> AsyncIterator[bytes]:
        async with self._open(path, query, accept, LOG_TIMEOUT) as response:
            async for chunk in response.content.iter_chunked(http.CHUNK_BYTES):
                yield chunk

    async def location(self, path: str) -> str:
        """Return where a path redirects to, without going there. The address may be a secret."""
        url = f"{self.url}/{path}"
        async with self._request("GET", url, "application/json", CALL_TIMEOUT) as response:
            if target := self._redirect(url, response):
                return target
        raise RefusedError(f"{self._name} did not say where the file is.")

    async def send(self, method: str, path: str) -> None:
        """Send a request that makes a change. It is never repeated, and no redirect is followed."""
        url = f"{self.url}/{path}"
        async with self._request(method, url, "application/json", CALL_TIMEOUT) as response:
            target = self._redirect(url, response)
            if target is None:
                understood = response.content_type != "text/html"
            else:
                # Jenkins confirms by sending the browser back up to the job's page.
                understood = (
                    response.status in (HTTPStatus.FOUND, HTTPStatus.SEE_OTHER)
                    and bool(segments_under(self.url, target))
                    and url.startswith(target)
                )
            if not understood:
                raise UnavailableError(f"{self._name} did not say whether it took our request.")

    @asynccontextmanager
    async def _open(
        self, path: str, query: Query | None, accept: str, timeouts: aiohttp.ClientTimeout
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        url = f"{self.url}/{path}" + (f"?{urlencode(query, doseq=True)}" if query else "")
        for _ in range(1 + _MAX_REDIRECTS):
            async with self._request("GET", url, accept, timeouts) as response:
                if target := self._redirect(url, response):
                    url = target
                    continue
                if response.content_type == "text/html" and accept != "text/html":
                    raise self._login_page()
                yield response
                return
        raise RefusedError(f"{self._name} kept redirecting us.")

    @asynccontextmanager
    async def _request(
        self, method: str, url: str, accept: str, timeouts: aiohttp.ClientTimeout
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        if segments_under(self.url, url) is None:
            raise RefusedError(f"{self._name} sent us to another address, which we do not follow.")
        self.limit.spend()
        with http.network_errors(self._describe):
            async with self._session.request(
                method,
                URL(url, encoded=True),
                headers={"Accept": accept, **self._credential},
                allow_redirects=False,
                timeout=timeouts,
                middlewares=None if method == "GET" else (self._send_once,),
            ) as response:
                self.limit.learn(response.headers)
                if response.status >= HTTPStatus.BAD_REQUEST:
                    raise self._error(response)
                yield response

    async def _send_once(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """Stop aiohttp from resending a PUT whose connection drops, which would build twice."""
        try:
            return await send(request)
        except aiohttp.ClientConnectorError:
            raise
        except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError):
            raise UnavailableError(self._describe(aiohttp.ServerDisconnectedError)) from None

    def _redirect(self, url: str, response: aiohttp.ClientResponse) -> str | None:
        if response.status < HTTPStatus.MULTIPLE_CHOICES:
            return None
        location = response.headers.get("Location", "")
        if _LOGIN_PATH.search(location):
            raise self._login_page()
        try:
            return urljoin(url, location)
        except ValueError:
            return location

    def _error(self, response: aiohttp.ClientResponse) -> ServiceError:
        status = response.status
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            return self.limit.refusal(response.headers)
        what = f"refused the request (HTTP {status})"
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.REQUEST_TIMEOUT:
            what = f"is down (HTTP {status})"
        elif status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
            what = f"no longer has it, or hides it from us (HTTP {status})"
        elif status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            why = (
                "our token is wrong or lacks a permission"
                if self._credential
                else "no token is set"
            )
            what = f"refused us (HTTP {status}): {why}"
        return http.status_error(status, f"{self._name} {what}.")

    def _login_page(self) -> RefusedError:
        return RefusedError(f"{self._name} answered with a login page.")

    def _describe(self, failure: type[Exception]) -> str:
        text = next(text for kind, text in _FAILURES if issubclass(failure, kind))
        return text.format(self._name)
