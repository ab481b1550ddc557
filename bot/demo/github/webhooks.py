"""Signed webhooks, which a script can hold, drop, repeat and reorder."""

import asyncio
import hmac
import json
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import aiohttp

from bot.demo.github.clock import WallClock

Json = dict[str, Any]

# GitHub waits this long for an answer.
TIMEOUT_SECONDS = 10


@dataclass(kw_only=True, eq=False)
class Event:
    name: str
    action: str | None
    body: bytes = field(repr=False)
    guid: str = field(default_factory=lambda: str(uuid.uuid4()))
    acknowledged: bool = False

    @property
    def payload(self) -> Json:
        return dict(json.loads(self.body))


@dataclass(frozen=True, kw_only=True)
class Attempt:
    id: int
    event: Event
    status: int
    """The response's status, or 0 if there was no response."""
    redelivery: bool
    at: datetime
    seconds: float

    @property
    def succeeded(self) -> bool:
        return 200 <= self.status < 300


class Webhooks:
    def __init__(self, secret: str, clock: WallClock) -> None:
        self._clock = clock
        self.secret = secret
        self.url: str | None = None
        """Where webhooks are sent. Until it is set, events are recorded but go nowhere."""
        self.events: list[Event] = []
        self.attempts: list[Attempt] = []
        self.held: list[Event] = []
        self.copies = 1
        """How many times each event is sent."""
        self.drop: Callable[[Event], bool] = lambda event: False
        """Picks the events that never arrive. They are listed as failed, and can be redelivered."""
        self.dropped_status = 0
        """The status that a dropped event is listed with, such as a proxy's 301 or 502."""
        self._holding = False
        self._tried: set[str] = set()
        self._background: set[asyncio.Task[object]] = set()
        self._session: aiohttp.ClientSession | None = None

    def hold(self) -> None:
        """Keep new events in `held` until `release`."""
        self._holding = True

    async def release(self, order: Callable[[list[Event]], Iterable[Event]] = list) -> None:
        """Send the held events in `order`, such as `reversed`. Any that it omits are lost."""
        events, self.held, self._holding = self.held, [], False
        for event in order(events):
            await self._offer(event)

    async def send(self, name: str, payload: Json) -> None:
        await self._dispatch(self._record(name, payload))

    def send_soon(self, name: str, payload: Json) -> None:
        """Send a webhook in the background, so that the API call that caused it does not wait."""
        self._keep(asyncio.create_task(self._dispatch(self._record(name, payload))))

    def redeliver_soon(self, event: Event) -> None:
        self._keep(asyncio.create_task(self.deliver(event)))

    async def drain(self) -> None:
        """Wait for the webhooks that API calls have set off."""
        while self._background:
            await asyncio.wait(self._background)

    async def deliver(self, event: Event) -> int:
        """Send an event now, ignoring `hold` and `drop`, and return the response's status."""
        if self.url is None:
            return 0
        self._session = self._session or aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)
        )
        digest = hmac.new(self.secret.encode(), event.body, "sha256").hexdigest()
        headers = {
            "Content-Type": "application/json",
            "User-Agent": "GitHub-Hookshot/stand-in",
            "X-GitHub-Event": event.name,
            "X-GitHub-Delivery": event.guid,
            "X-Hub-Signature-256": f"sha256={digest}",
        }
        began, status = self._clock.now(), 0
        try:
            async with self._session.post(
                self.url, data=event.body, headers=headers, allow_redirects=False
            ) as response:
                await response.read()
                status = response.status
        except (aiohttp.ClientError, TimeoutError):
            pass  # The attempt is listed below as a failure with no status.
        self._list(event, status, began)
        return status

    async def close(self) -> None:
        for task in self._background:
            task.cancel()
        await self.drain()
        if self._session is not None:
            await self._session.close()

    def _record(self, name: str, payload: Json) -> Event:
        event = Event(name=name, action=payload.get("action"), body=json.dumps(payload).encode())
        self.events.append(event)
        return event

    async def _dispatch(self, event: Event) -> None:
        if self._holding:
            self.held.append(event)
        else:
            await self._offer(event)

    async def _offer(self, event: Event) -> None:
        if self.drop(event):
            self._list(event, self.dropped_status, self._clock.now())
            return
        for _ in range(self.copies):
            await self.deliver(event)

    def _list(self, event: Event, status: int, began: datetime) -> None:
        now = self._clock.now()
        attempt = Attempt(
            id=2**53 + len(self.attempts),  # Real ids are also too large for a float.
            event=event,
            status=status,
            redelivery=event.guid in self._tried,
            at=now,
            seconds=(now - began).total_seconds(),
        )
        self._tried.add(event.guid)
        self.attempts.append(attempt)
        event.acknowledged |= attempt.succeeded

    def _keep(self, task: asyncio.Task[object]) -> None:
        self._background.add(task)
        task.add_done_callback(self._background.discard)
