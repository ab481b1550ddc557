"""The App's webhook deliveries. GitHub never sends one again unless asked."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import AwareDatetime

from bot.github.connection import Connection, ignore
from bot.github.payloads import Shape


class Delivery(Shape):
    """One attempt. A redelivery is another attempt with the same `guid`."""

    id: int
    guid: str
    delivered_at: AwareDatetime
    status_code: int | None = None
    """0 or None where we did not answer."""
    event: str
    action: str | None = None
    redelivery: bool = False

    @property
    def succeeded(self) -> bool:
        return 200 <= (self.status_code or 0) < 300


@dataclass(frozen=True)
class Deliveries:
    _api: Connection

    async def recent(self) -> list[Delivery]:
        """The last hundred attempts, newest first."""
        route = "/app/hook/deliveries{?per_page}"
        return await self._api.get(route, Delivery.many, per_page=100)

    async def failed(self, *, since: datetime) -> list[Delivery]:
        """The latest failed attempt of each event since then, oldest first.

        A later attempt may have succeeded: skip the `guid`s that are already stored. Listing the
        successes too would take a call for each hundred events.
        """
        latest: dict[str, Delivery] = {}
        route = "/app/hook/deliveries{?status,per_page}"
        async for page in self._api.pages(route, Delivery.many, status="failure"):
            for delivery in page:
                if delivery.delivered_at >= since:
                    latest.setdefault(delivery.guid, delivery)
            if page and page[-1].delivered_at < since:
                break
        # A server that ignores `status` lists the successes as well.
        return [delivery for delivery in reversed(latest.values()) if not delivery.succeeded]

    async def redeliver(self, delivery_id: int) -> None:
        route = "/app/hook/deliveries/{id}/attempts"
        await self._api.write("POST", route, None, ignore, id=delivery_id)
