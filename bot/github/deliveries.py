"""The App's webhook deliveries. GitHub never sends one again unless asked."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from pydantic import AwareDatetime
from yarl import URL

from bot.github.connection import Connection, ignore
from bot.github.paging import Page
from bot.github.payloads import Shape

_LIST = "/app/hook/deliveries{?per_page}"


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

    @property
    def is_wanted(self) -> bool:
        """Whether we may act on the event. Most are of unfinished jobs, or of their checks."""
        if self.event in ("check_run", "check_suite"):
            return self.action == "rerequested"
        return self.event != "workflow_job" or self.action in ("completed", None)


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
        return await self._api.collect(_LIST, Delivery.many, max_pages=1)

    async def page(self, link: str | None = None) -> Page[list[Delivery]]:
        """Return the newest attempts, or the older ones behind a page's link.

        The successes are listed too, because `status=failure` means only the codes 400 to 599, and
        would leave out each attempt that was redirected or not answered.
        """
        at = URL(link, encoded=True) if link else None
        return await self._api.page(_LIST, Delivery.many, at=at)

    def pages(self) -> AsyncIterator[list[Delivery]]:
        """Yield every attempt, newest first, a page at a time."""
        return self._api.pages(_LIST, Delivery.many)

    async def hook(self) -> Hook:
        return await self._api.get("/app/hook/config", Hook.one)

    async def redeliver(self, delivery_id: int) -> None:
        route = "/app/hook/deliveries/{id}/attempts"
        await self._api.write("POST", route, None, ignore, id=delivery_id)
