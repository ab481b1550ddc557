"""Reads and writes under one identity: its token, its limits and its ETag cache."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from typing import Any, Literal, TypeVar

from cachetools import LRUCache
from gidgethub import sansio
from yarl import URL

from bot.github.credentials import Credentials
from bot.github.limits import Limits
from bot.github.transport import Answer, Call, Transport
from bot.models.errors import RefusedError, UnavailableError
from bot.models.repos import Repo

T = TypeVar("T")
Value = str | int | list[str] | None
"""A value for a URI template (RFC 6570). None leaves a query parameter out."""
Reader = Callable[[Any], T]
"""Turns an answer's JSON into a value, or raises `ValueError`."""

RAW = "application/vnd.github.raw+json"
PAGE_SIZE = 100
# 10,000 entries: past any list that we need whole, and an end to a loop of links.
MAX_PAGES = 100
# A renamed repository redirects once; a transferred issue in it, twice.
MAX_REDIRECTS = 3
# Holds the jobs of some twenty large runs.
CACHE_BYTES = 8 * 1024 * 1024
# What an entry's headers and objects cost beside its body.
CACHE_ENTRY_BYTES = 4096


def _size(answer: Answer) -> int:
    return len(answer.body) + CACHE_ENTRY_BYTES


async def _unpaced() -> None:
    """For identities that create no content."""


def ignore(_data: object) -> None:
    """The reader for an answer that says nothing we need."""


@dataclass(frozen=True)
class Connection:
    transport: Transport
    credentials: Credentials
    pace: Callable[[], Awaitable[None]] = _unpaced
    limits: Limits = field(default_factory=Limits)
    cache: LRUCache[tuple[URL, str], Answer] = field(
        default_factory=lambda: LRUCache(CACHE_BYTES, getsizeof=_size), repr=False
    )
    repo: Repo | None = None

    def within(self, repo: Repo) -> "Connection":
        """The same identity, with routes taken as relative to a repository."""
        return replace(self, repo=repo)

    async def get(self, route: str, read: Reader[T], /, **values: Value) -> T:
        call = self._call("GET", route, values)
        return _parse(call, await self._fetch(call), read)

    async def get_here(self, route: str, read: Reader[T], /, **values: Value) -> T:
        """Like `get`, but what has moved to another repository raises `MovedError`."""
        call = self._call("GET", route, values)
        ours = f"/repositories/{self.repo.id}/" if self.repo else "/"
        return _parse(call, await self._fetch(call, only_to=ours), read)

    async def get_raw(self, route: str, /, **values: Value) -> bytes:
        return (await self._fetch(replace(self._call("GET", route, values), accept=RAW))).body

    async def pages(
        self, route: str, read: Reader[T], /, *, most: int = MAX_PAGES, **values: Value
    ) -> AsyncIterator[T]:
        """Read each page, up to `most`. The route must take `per_page`."""
        call = self._call("GET", route, {"per_page": PAGE_SIZE, **values})
        for _ in range(most):
            answer = await self._fetch(call)
            yield _parse(call, answer, read)
            if answer.next_page is None:
                return
            call = replace(call, url=answer.next_page)

    async def collect(self, route: str, read: Reader[list[T]], /, **values: Value) -> list[T]:
        """The entries of all pages."""
        pages = self.pages(route, read, most=MAX_PAGES, **values)
        return [entry async for page in pages for entry in page]

    async def download(self, route: str, /, **values: Value) -> AsyncIterator[bytes]:
        """Stream the file that a route redirects to, without giving its storage our token."""
        call = self._call("GET", route, values)
        answer = await self._follow(call)
        if answer.location is None:
            raise answer.error(call)
        async for chunk in self.transport.stream(answer.location):
            yield chunk

    async def write(
        self,
        method: Literal["POST", "PATCH"],
        route: str,
        body: object,
        read: Reader[T],
        /,
        **values: Value,
    ) -> T:
        """The one way to change anything on GitHub. What may have been applied is not resent.

        Only POST and PATCH: aiohttp itself resends a PUT or a DELETE whose connection drops.
        """
        self.limits.check()
        await self.pace()
        call = replace(self._call(method, route, values), body=body)
        return _parse(call, _succeeded(call, await self._send(call)), read)

    def _call(self, method: str, route: str, values: dict[str, Value]) -> Call:
        if self.repo is not None:
            route = "/repos{/repo*}" + route
            values = {"repo": self.repo.name.split("/"), **values}
        url = sansio.format_url(route, values, base_url=self.transport.api_url)
        return Call(method=method, route=_label(route), url=URL(url, encoded=True))

    async def _fetch(self, call: Call, *, only_to: str = "/") -> Answer:
        return _succeeded(call, await self._follow(call, only_to=only_to))

    async def _follow(self, call: Call, *, only_to: str = "/") -> Answer:
        """Follow a read's permanent redirects on the API's host, to paths that hold `only_to`."""
        for _ in range(MAX_REDIRECTS + 1):
            answer = await self._revalidate(call)
            target = answer.location
            if target is None or answer.status == HTTPStatus.FOUND or only_to not in target.path:
                return answer
            call = replace(call, url=target)
        raise RefusedError(f"GitHub redirected {call} too many times")

    async def _revalidate(self, call: Call) -> Answer:
        """A 304 costs none of the primary limit."""
        key = (call.url, call.accept)
        known = self.cache.get(key)
        answer = await self._send(call, known.headers["etag"] if known else None)
        if known and answer.status == HTTPStatus.NOT_MODIFIED:
            # The ETag covers the body alone: a full last page stays the same as the list grows.
            if answer.next_page is None and known.next_page is None and _is_full_page(known):
                answer = await self._send(call)
            else:
                return replace(known, next_page=answer.next_page or known.next_page)
        cacheable = answer.status == HTTPStatus.OK and "etag" in answer.headers
        if cacheable and _size(answer) <= self.cache.maxsize // 4:
            self.cache[key] = answer
        return answer

    async def _send(self, call: Call, etag: str | None = None) -> Answer:
        self.limits.check()
        token = await self.credentials.token()
        answer = await self.transport.send(call, token, etag)
        # A 401 was certainly not applied, so even a write may go again.
        if answer.status == HTTPStatus.UNAUTHORIZED and self.credentials.reject(token):
            answer = await self.transport.send(call, await self.credentials.token(), etag)
        self.limits.observe(answer.status, answer.headers, answer.message)
        return answer


def _is_full_page(answer: Answer) -> bool:
    """Only of a bare list: one inside an object comes with a count, which changes the ETag."""
    return answer.body.startswith(b"[") and len(json.loads(answer.body)) >= PAGE_SIZE


def _succeeded(call: Call, answer: Answer) -> Answer:
    if not 200 <= answer.status < 300:
        raise answer.error(call)
    return answer


def _parse(call: Call, answer: Answer, read: Reader[T]) -> T:
    try:
        return read(json.loads(answer.body) if answer.body else None)
    except ValueError as error:
        raise UnavailableError(f"GitHub's answer to {call} cannot be read: {error}") from None


def _label(route: str) -> str:
    """A template without its query, as a person would write it: `/repos/{repo}/pulls`."""
    return route.partition("{?")[0].replace("{/", "/{").replace("*}", "}")
