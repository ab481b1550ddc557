"""The App's webhook deliveries. GitHub never sends one again unless asked."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from pydantic import AwareDatetime

from bot.github.connection import Connection, ignore
from bot.github.payloads import Shape


class Delivery(Shape):
    """One attempt to deliver a webhook. A redelivery is another attempt with the same `guid`."""

    id: int
    guid: str
    delivered_at: AwareDatetime
    status_code: int | None = None
    """The status that we answered with. It is 0 or None if we did not answer."""
    event: str
    action: str | None = None
    redelivery: bool = False

    @property
    def succeeded(self) -> bool:
        return 200 <= (self.status_code or 0) < 300


class Hook(Shape):
    """The App's webhook settings."""

    url: str = ""
    secret: str | None = None
    """GitHub shows asterisks here if a secret is set."""
    insecure_ssl: str | int = 0


def unanswered(newest_first: Sequence[Delivery]) -> list[list[Delivery]]:
    """Return the attempts of each event that was never delivered, all oldest first."""
    events: dict[str, list[Delivery]] = {}
    for delivery in reversed(newest_first):
        events.setdefault(delivery.guid, []).append(delivery)
    return [tried for tried in events.values() if not any(each.succeeded for each in tried)]


@dataclass(frozen=True)
class Deliveries:
    _api: Connection

    async def recent(self) -> list[Delivery]:
        """Return the last hundred attempts, newest first."""
        return await self._api.get("/app/hook/deliveries{?per_page}", Delivery.many)

    async def failed(self, *, since: datetime) -> list[list[Delivery]]:
        """Return the failed attempts of each event first sent after `since`, all oldest first.

        A later attempt may have succeeded, but listing the successes too would take a call for
        each hundred events.
        """
        listed: list[Delivery] = []
        route = "/app/hook/deliveries{?status,per_page}"
        async for page in self._api.pages(route, Delivery.many, status="failure"):
            listed += [delivery for delivery in page if delivery.delivered_at >= since]
            if page and page[-1].delivered_at < since:
                break
        # A server that ignores `status` lists the successes as well.
        return [attempts for attempts in unanswered(listed) if not attempts[0].redelivery]

    def pages(self) -> AsyncIterator[list[Delivery]]:
        """Yield every attempt, newest first, a page at a time."""
        return self._api.pages("/app/hook/deliveries{?per_page}", Delivery.many)

    async def hook(self) -> Hook:
        return await self._api.get("/app/hook/config", Hook.one)

    async def redeliver(self, delivery_id: int) -> None:
        route = "/app/hook/deliveries/{id}/attempts"
        await self._api.write("POST", route, None, ignore, id=delivery_id)
