"""What all our HTTP clients share: the session, and how a failure becomes one of our errors."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from http import HTTPStatus

import aiohttp

from bot.models.errors import (
    NotFoundError,
    RefusedError,
    ServiceError,
    TooSlowError,
    UnavailableError,
)
from bot.proxies import ProxySettings

CHUNK_BYTES = 256 * 1024
# GitHub's largest ordinary response is a 7 MB tree, and a Buildkite build takes about 4 kB a job.
MAX_BODY_BYTES = 32 * 1024 * 1024

PROXY_ERRORS = (aiohttp.ClientProxyConnectionError, aiohttp.ClientHttpProxyError)
"""The proxy is down or refused a tunnel, so the request never reached its server."""
# Neither says anything about the request, so it is tried again.
_NOT_REFUSALS = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.PROXY_AUTHENTICATION_REQUIRED)


def new_session(proxies: ProxySettings) -> aiohttp.ClientSession:
    """Make a session that keeps no cookies, since calls with different credentials share it."""

    class ProxiedRequest(aiohttp.ClientRequest):
        """Chooses the proxy for each request and redirect, whatever a library has asked for."""

        def update_proxy(self, proxy: object, proxy_auth: object, proxy_headers: object) -> None:
            super().update_proxy(proxies.proxy_for(self.url), None, None)

    return aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar(), request_class=ProxiedRequest)


def status_error(status: int, message: str) -> ServiceError:
    """Return the error for an unwanted status. Each client looks for its rate limit first."""
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        return NotFoundError(message, status=status)
    if 400 <= status < 500 and status not in _NOT_REFUSALS:
        return RefusedError(message, status=status)
    return UnavailableError(message)


@contextmanager
def network_errors(describe: Callable[[type[Exception]], str]) -> Iterator[None]:
    """Raise `UnavailableError` if a request cannot be sent or its response cannot be read.

    aiohttp's errors quote URLs and headers, so `describe` sees only the class and none is chained.
    """
    try:
        yield
    except PROXY_ERRORS as error:
        raise UnavailableError(f"{describe(type(error))} {_proxy_problem(error)}") from None
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise UnavailableError(describe(type(error))) from None


def _proxy_problem(error: aiohttp.ClientError) -> str:
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"The proxy answered {error.status}."
    return "The proxy cannot be reached."


async def read_body(response: aiohttp.ClientResponse, *, too_large: str) -> bytes:
    """Read a whole body, or raise `RefusedError(too_large)` once it passes the limit."""
    body = bytearray()
    async for chunk in response.content.iter_chunked(CHUNK_BYTES):
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise RefusedError(too_large)
    return bytes(body)


def header_number(headers: Mapping[str, str], name: str) -> int | None:
    """Return a header's value if it is a whole number. `Retry-After`, for one, may be a date."""
    value = headers.get(name, "")
    return int(value) if value.isdecimal() else None


@dataclass(frozen=True, kw_only=True)
class Pace:
    """The slowest download that we wait for. The time that its reader takes does not count."""

    bytes_per_second: int
    lag_seconds: float
    """How far the download may fall behind that rate. A fast start earns it no more than this."""
    total_seconds: float


# No working link is this slow. The total lets 1 GiB come at 1 MB/s, and leaves time to read it.
SLOWEST = Pace(bytes_per_second=1024, lag_seconds=30, total_seconds=1200)


async def paced(
    chunks: AsyncIterator[bytes], pace: Pace | None = None
) -> AsyncGenerator[bytes, None]:
    """Pass a download on, and raise `TooSlowError` once it falls behind `pace` or `SLOWEST`."""
    pace = pace or SLOWEST
    lag_left, waited, received = pace.lag_seconds, 0.0, 0
    try:
        while True:
            began = time.monotonic()
            try:
                async with asyncio.timeout(min(lag_left, pace.total_seconds - waited)):
                    chunk = await anext(chunks, None)
            except TimeoutError:
                progress = f"{received:,} bytes in {waited + time.monotonic() - began:.0f} s"
                raise TooSlowError(f"The download was too slow: {progress}.") from None
            if chunk is None:
                return
            took = time.monotonic() - began
            waited, received = waited + took, received + len(chunk)
            lag_left = min(lag_left - took + len(chunk) / pace.bytes_per_second, pace.lag_seconds)
            yield chunk
    finally:
        if isinstance(chunks, AsyncGenerator):
            await chunks.aclose()


@asynccontextmanager
async def within(seconds: float | None, what: str) -> AsyncIterator[None]:
    """Raise `TooSlowError` if the block, which fetches `what`, takes longer than `seconds`."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise TooSlowError(f"Fetching {what} took over {seconds} s.") from None
