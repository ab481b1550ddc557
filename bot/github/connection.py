"""Reads and writes with one set of credentials, which has its own rate limits and ETag cache."""

import json
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any, Literal, TypeVar

from cachetools import LRUCache
from gidgethub import sansio
from yarl import URL

from bot.github.credentials import Credentials
from bot.github.limits import Limits
from bot.github.transport import Request, Response, Transport
from bot.models.errors import RefusedError, UnavailableError
from bot.models.repos import BeforeWrite, Repo, refuse_write

T = TypeVar("T")
Value = str | int | list[str] | None
"""A value for a URI template (RFC 6570). None leaves a query parameter out."""
Parser = Callable[[Any], T]
"""Turns a response's JSON into a value, or raises `ValueError`."""

RAW = "application/vnd.github.raw+json"
PAGE_SIZE = 100
# 10,000 entries are more than any list that we need, and the limit ends a loop of links.
MAX_PAGES = 100
# A renamed repository redirects once, and a transferred issue in it redirects twice.
MAX_REDIRECTS = 3
# This holds the jobs of about twenty large runs.
CACHE_BYTES = 8 * 1024 * 1024
# An estimate of the memory that a cached response takes beside its body.
CACHE_ENTRY_BYTES = 4096


def _size(response: Response) -> int:
    return len(response.body) + CACHE_ENTRY_BYTES


def ignore(_data: object) -> None:
    """Parse a response whose content we do not need."""


@dataclass(frozen=True)
class Connection:
    transport: Transport
    credentials: Credentials
    before_write: BeforeWrite = refuse_write
    limits: Limits = field(default_factory=Limits)
    cache: LRUCache[tuple[URL, str], Response] = field(
        default_factory=lambda: LRUCache(CACHE_BYTES, getsizeof=_size), repr=False
    )
    repo: Repo | None = None

    def within(self, repo: Repo) -> "Connection":
        """Return a view of this connection whose routes are relative to the repository."""
        return replace(self, repo=repo)

    async def get(self, route: str, parse: Parser[T], /, **values: Value) -> T:
        request = self._request("GET", route, values)
        return _parse(request, await self._fetch(request), parse)

    async def get_unless_moved(self, route: str, parse: Parser[T], /, **values: Value) -> T:
        """Like `get`, but raise `MovedError` for something that moved to another repository."""
        request = self._request("GET", route, values)
        ours = f"/repositories/{self.repo.id}/" if self.repo else "/"
        return _parse(request, await self._fetch(request, only_to=ours), parse)

    async def get_raw(self, route: str, /, **values: Value) -> bytes:
        return (await self._fetch(replace(self._request("GET", route, values), accept=RAW))).body

    async def date(self, route: str, /) -> datetime | None:
        """Return the time by GitHub's clock, which even an error shows, if its answer has one."""
        response = await self._send(self._request("GET", route, {}))
        try:
            return parsedate_to_datetime(response.headers.get("date", "")).replace(tzinfo=UTC)
        except ValueError:
            return None

    async def pages(
        self, route: str, parse: Parser[T], /, *, max_pages: int = MAX_PAGES, **values: Value
    ) -> AsyncIterator[T]:
        """Yield each page, up to `max_pages`. The route must take `per_page`."""
        request = self._request("GET", route, values)
        for _ in range(max_pages):
            response = await self._fetch(request)
            yield _parse(request, response, parse)
            if response.next_page is None:
                return
            request = replace(request, url=response.next_page)

    async def collect(self, route: str, parse: Parser[list[T]], /, **values: Value) -> list[T]:
        """Return the entries of all pages."""
        pages = self.pages(route, parse, max_pages=MAX_PAGES, **values)
        return [entry async for page in pages for entry in page]

    async def download(self, route: str, /, **values: Value) -> AsyncIterator[bytes]:
        """Stream the file that a route redirects to, without giving its storage our token."""
        request = self._request("GET", route, values)
        response = await self._follow(request)
        if response.location is None:
            raise response.error(request)
        async for chunk in self.transport.stream(response.location):
            yield chunk

    async def write(
        self,
        method: Literal["POST", "PATCH"],
        route: str,
        body: object,
        parse: Parser[T],
        /,
        **values: Value,
    ) -> T:
        """Make a change on GitHub. Every write comes here, and none that may have worked is resent.

        PUT and DELETE are not offered, because aiohttp resends them when the connection drops.
        """
        self.limits.check()
        if self.repo is not None:
            await self.before_write(self.repo)
        request = replace(self._request(method, route, values), body=body)
        return _parse(request, _require_success(request, await self._send(request)), parse)

    def _request(self, method: str, route: str, values: dict[str, Value]) -> Request:
        values = {"per_page": PAGE_SIZE, **values}  # A route that has no `per_page` ignores it.
        if self.repo is not None:
            route = "/repos{/repo*}" + route
            values = {"repo": self.repo.name.split("/"), **values}
        url = sansio.format_url(route, values, base_url=self.transport.api_url)
        return Request(method=method, route=_route_label(route), url=URL(url, encoded=True))

    async def _fetch(self, request: Request, *, only_to: str = "/") -> Response:
        return _require_success(request, await self._follow(request, only_to=only_to))

    async def _follow(self, request: Request, *, only_to: str = "/") -> Response:
        """Send a read, and follow its permanent redirects to paths that contain `only_to`."""
        for _ in range(MAX_REDIRECTS + 1):
            response = await self._revalidate(request)
            target = response.location
            if target is None or response.status == HTTPStatus.FOUND or only_to not in target.path:
                return response
            request = replace(request, url=target)
        raise RefusedError(f"GitHub redirected {request} too many times")

    async def _revalidate(self, request: Request) -> Response:
        """Send a read with its cached ETag, since a 304 does not count against the rate limit."""
        key = (request.url, request.accept)
        cached = self.cache.get(key)
        response = await self._send(request, cached.headers["etag"] if cached else None)
        if cached and response.status == HTTPStatus.NOT_MODIFIED:
            # A full last page keeps its ETag when the list grows, so ask again for its next link.
            if response.next_page is None and cached.next_page is None and _is_full_page(cached):
                response = await self._send(request)
            else:
                return replace(cached, next_page=response.next_page or cached.next_page)
        cacheable = response.status == HTTPStatus.OK and "etag" in response.headers
        if cacheable and _size(response) <= self.cache.maxsize // 4:
            self.cache[key] = response
        return response

    async def _send(self, request: Request, etag: str | None = None) -> Response:
        self.limits.check()
        token = await self.credentials.token()
        response = await self.transport.send(request, token, etag)
        # A request that got a 401 had no effect, so even a write may be sent again.
        if response.status == HTTPStatus.UNAUTHORIZED and self.credentials.reject(token):
            response = await self.transport.send(request, await self.credentials.token(), etag)
        self.limits.observe(response.status, response.headers, response.message)
        return response


def _is_full_page(response: Response) -> bool:
    """Say whether the body is a full bare list. A wrapped list's count changes its ETag anyway."""
    return response.body.startswith(b"[") and len(json.loads(response.body)) >= PAGE_SIZE


def _require_success(request: Request, response: Response) -> Response:
    if not 200 <= response.status < 300:
        raise response.error(request)
    return response


def _parse(request: Request, response: Response, parse: Parser[T]) -> T:
    try:
        return parse(json.loads(response.body) if response.body else None)
    except ValueError as error:
        raise UnavailableError(f"GitHub's answer to {request} cannot be read: {error}") from None


def _route_label(route: str) -> str:
    """Turn a URI template into a metric's label, such as `/repos/{repo}/pulls`."""
    return route.partition("{?")[0].replace("{/", "/{").replace("*}", "}")
