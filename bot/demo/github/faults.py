"""A record of the calls that arrive, and ways to make them go wrong."""

import asyncio
import random
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import web

from bot.demo.github.webhooks import Json

DEFAULT_PAGE_SIZE = 30
DRIP_SECONDS = 0.1

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


@dataclass(kw_only=True)
class Call:
    method: str
    path: str
    query: dict[str, str]
    body: Json | None = field(repr=False)
    status: int = 0
    """The response's status, which is 0 until the call is answered."""

    @property
    def is_write(self) -> bool:
        """Whether the call asks for a change to a repository."""
        return self.method != "GET" and self.path != "/graphql" and "/app/" not in self.path


@dataclass(kw_only=True)
class Fault:
    method: str
    path: str
    status: int | None
    message: str
    headers: dict[str, str]
    after: bool
    hang: float
    times: int | None
    rate: float
    pages_over: int
    errors: list[Json]
    trickles: bool
    hits: int = 0
    spared: int = 0
    """How many matching calls are still to be served before the first one fails."""


class Faults:
    def __init__(self) -> None:
        self.rules: list[Fault] = []
        self.random = random.Random(0)
        self._released = asyncio.Event()

    def add(
        self,
        method: str = "",
        path: str = "",
        *,
        status: int | None = 502,
        message: str = "Server Error",
        headers: dict[str, str] | None = None,
        after: bool = False,
        hang: float = 0,
        times: int | None = 1,
        rate: float = 1,
        pages_over: int = 0,
        errors: list[Json] | None = None,
        trickles: bool = False,
    ) -> Fault:
        """Fail the calls whose method and path match these patterns, `times` times (None: always).

        With `after`, the call takes effect first. It then waits `hang` seconds and gets `status`,
        or has its connection cut if that is None. `rate` is the share of matching calls to fail.
        With `pages_over`, only calls that ask for more entries a page than that are failed.
        With `trickles`, the answer is a text that comes a byte at a time and never ends.
        """
        fault = Fault(
            method=method,
            path=path,
            status=status,
            message=message,
            headers=headers or {},
            after=after,
            hang=hang,
            times=times,
            rate=rate,
            pages_over=pages_over,
            errors=errors or [],
            trickles=trickles,
        )
        self.rules.append(fault)
        return fault

    def throttle(
        self,
        method: str = "",
        path: str = "",
        *,
        status: int = 403,
        retry_after: int | None = 1,
        times: int | None = 1,
        rate: float = 1,
    ) -> Fault:
        """Refuse the matching calls as a secondary rate limit would."""
        return self.add(
            method,
            path,
            status=status,
            message="You have exceeded a secondary rate limit. Please wait a few minutes.",
            headers={} if retry_after is None else {"retry-after": str(retry_after)},
            times=times,
            rate=rate,
        )

    def too_quick(self, method: str = "POST", path: str = "", *, times: int | None = 1) -> Fault:
        """Refuse the matching writes as GitHub does those that follow each other too closely."""
        errors = [{"code": "abuse", "field": "base", "message": "was submitted too quickly"}]
        message = "Validation Failed"
        return self.add(method, path, status=422, message=message, errors=errors, times=times)

    def chaos(self, rate: float, *, seed: int, hang: float = 1) -> None:
        """Fail about that share of all calls, in each of the ways that a retry can get past."""
        self.random.seed(seed)
        self.add(status=502, times=None, rate=rate / 3)
        self.throttle(status=403, times=None, rate=rate / 6)
        self.throttle(status=429, times=None, rate=rate / 6)
        self.add(status=500, after=True, times=None, rate=rate / 6)
        self.add(status=None, after=True, hang=hang, times=None, rate=rate / 6)

    def clear(self) -> None:
        """Remove the rules, and release the calls that are hanging."""
        self.rules.clear()
        self._released.set()
        self._released = asyncio.Event()

    async def apply(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        fault = next((rule for rule in self.rules if self._matches(rule, request)), None)
        if fault is None:
            return await handler(request)
        if fault.spared:
            fault.spared -= 1
            return await handler(request)
        fault.hits += 1
        if fault.trickles:
            return await self._trickle(request)
        if fault.after:
            await handler(request)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._released.wait(), fault.hang)
        if fault.status is None and request.transport is not None:
            request.transport.abort()
        body = {"message": fault.message, **({"errors": fault.errors} if fault.errors else {})}
        return web.json_response(body, status=fault.status or 502, headers=fault.headers)

    async def _trickle(self, request: web.Request) -> web.StreamResponse:
        released, response = self._released, web.StreamResponse()
        response.content_type = "text/plain"
        with suppress(ConnectionError):  # The reader gives up.
            await response.prepare(request)
            while not released.is_set():
                await response.write(b".")
                await asyncio.sleep(DRIP_SECONDS)
        return response

    def _matches(self, fault: Fault, request: web.Request) -> bool:
        return (
            (fault.times is None or fault.hits < fault.times)
            and re.search(fault.method, request.method) is not None
            and re.search(fault.path, request.path) is not None
            and int(request.query.get("per_page", DEFAULT_PAGE_SIZE)) > fault.pages_over
            and self.random.random() < fault.rate
        )
