"""What all our HTTP clients share: the session, and how a failure becomes one of our errors."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus

import aiohttp

from bot.models.errors import NotFoundError, RefusedError, ServiceError, UnavailableError

CHUNK_BYTES = 256 * 1024
# GitHub's largest ordinary response is a 7 MB tree, and a Buildkite build takes about 4 kB a job.
MAX_BODY_BYTES = 32 * 1024 * 1024


def new_session() -> aiohttp.ClientSession:
    """Make a session that keeps no cookies, since calls with different credentials share it."""
    return aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar())


def status_error(status: int, message: str) -> ServiceError:
    """Return the error for an unwanted status. Each client looks for its rate limit first."""
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        return NotFoundError(message, status=status)
    if 400 <= status < 500 and status != HTTPStatus.REQUEST_TIMEOUT:
        return RefusedError(message, status=status)
    return UnavailableError(message)


@contextmanager
def network_errors(describe: Callable[[type[Exception]], str]) -> Iterator[None]:
    """Raise `UnavailableError` if a request cannot be sent or its response cannot be read.

    aiohttp's errors quote URLs and headers, so `describe` sees only the class and none is chained.
    """
    try:
        yield
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise UnavailableError(describe(type(error))) from None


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
