"""Reads and writes with one set of credentials, which has its own rate limits and ETag cache."""

import json
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from http import HTTPStatus
from typing import Any, Literal, TypeVar

from cachetools import LRUCache, TTLCache
from gidgethub import sansio
from yarl import URL

from bot.github.budget import count_call
from bot.github.credentials import Credentials
from bot.github.limits import Limits
from bot.github.paging import PAGE_SIZE, Page, page_size, resized, smaller_sizes
from bot.github.transport import Request, Response, Transport
from bot.models.errors import NotFoundError, RefusedError, UnavailableError
from bot.models.repos import BeforeWrite, Repo, refuse_write

T = TypeVar("T")
Value = str | int | list[str] | None
"""A value for a URI template (RFC 6570). None leaves a query parameter out."""
Parser = Callable[[Any], T]
"""Turns a response's JSON into a value, or raises `ValueError`."""

RAW = "application/vnd.github.raw+json"
# 10,000 entries are more than any list that we need, and the limit ends a loop of links.
MAX_PAGES = 100
# A costly page takes GitHub ten seconds to refuse, and a run's jobs are listed at each event.
SMALL_PAGES_SECONDS = 3600
CACHED_PAGE_SIZES = 256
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
    limits: Limits
    before_write: BeforeWrite = refuse_write
    cache: LRUCache[tuple[URL, str], Response] = field(
        default_factory=lambda: LRUCache(CACHE_BYTES, getsizeof=_size), repr=False
    )
    page_sizes: TTLCache[str, int] = field(
        default_factory=lambda: TTLCache(CACHED_PAGE_SIZES, SMALL_PAGES_SECONDS), repr=False
    )
    """The size that worked, for each path whose larger pages have failed."""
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

    async def page(
        self, route: str, parse: Parser[T], /, *, at: URL | None = None, **values: Value
    ) -> Page[T]:
        """Fetch a listing's first page, or the one `at` a link. The route must take `per_page`.

        GitHub can fail a costly page every time, so a smaller one is tried in its place.
        """
        request = self._request("GET", route, values)
        url = at or request.url
        if (known := self.page_sizes.get(url.path)) and known in smaller_sizes(url):
            url = resized(url, known)
        first_try = url
        while True:
            try:
                response = await self._fetch(replace(request, url=url))
                break
            except UnavailableError:
                if not (smaller := smaller_sizes(url)):
                    raise
                url = resized(url, smaller[0])
        if url != first_try:
            self.page_sizes[url.path] = page_size(url)
        return Page(_parse(request, response, parse), page_size(url), response.next_page)

    async def date(self, route: str, /) -> datetime:
        """Ask for the time by GitHub's clock, which even an error shows."""
        await self._send(self._request("GET", route, {}))
        return self.transport.clock.now()

    async def pages(
        self, route: str, parse: Parser[T], /, *, max_pages: int = MAX_PAGES, **values: Value
    ) -> AsyncIterator[T]:
        """Yield each page, until they have covered as much as `max_pages` of the full size."""
        link, left = None, max_pages * PAGE_SIZE
        while left > 0:
            page = await self.page(route, parse, at=link, **values)
            yield page.content
            if page.following is None:
                return
            link, left = page.following, left - page.size

    async def collect(
        self, route: str, parse: Parser[list[T]], /, *, max_pages: int = MAX_PAGES, **values: Value
    ) -> list[T]:
        """Return the entries of the pages."""
        pages = self.pages(route, parse, max_pages=max_pages, **values)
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
        """Make a change on GitHub. A request that may have had its effect is never sent again.

        The method cannot be PUT or DELETE, because aiohttp resends those if the connection drops.
        """
        self.limits.check(is_write=True)
        if self.repo is not None:
            await self.before_write(self.repo)
        request = replace(self._request(method, route, values), body=body)
        return _parse(request, _require_success(request, await self._send(request)), parse)

    async def delete(self, route: str, /, **values: Value) -> None:
        """Delete something that may be gone already, as it is if aiohttp has resent the request."""
        if self.repo is not None:
            await self.before_write(self.repo)
        request = self._request("DELETE", route, values)
        with suppress(NotFoundError):
            _require_success(request, await self._send(request))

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
            is_last = response.next_page is None and cached.next_page is None
            if is_last and _is_full_page(request, cached):
                response = await self._send(request)
            else:
                return replace(cached, next_page=response.next_page or cached.next_page)
        cacheable = response.status == HTTPStatus.OK and "etag" in response.headers
        if cacheable and _size(response) <= self.cache.maxsize // 4:
            self.cache[key] = response
        return response

    async def _send(self, request: Request, etag: str | None = None) -> Response:
        is_write = request.method != "GET"
        self.limits.check(is_write=is_write)
        count_call()
        # A request that got a 401 had no effect, so even a write may be sent again.
        for _ in range(1 + self.credentials.renewals):
            token = await self.credentials.token()
            response = await self.transport.send(request, token, etag)
            refused = response.status == HTTPStatus.UNAUTHORIZED
            if not (refused and self.credentials.reject(token, response.message)):
                break
        self.limits.observe(response.status, response.headers, response.message, is_write=is_write)
        return response


def _is_full_page(request: Request, response: Response) -> bool:
    """Say whether the body is a full bare list. A wrapped list's count changes its ETag anyway."""
    body = response.body
    return body.startswith(b"[") and len(json.loads(body)) >= page_size(request.url)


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
