"""Reads what is new in GitHub's list of deliveries, and stores the failures.

A busy App has a million deliveries in the list. So a pass reads only those since the last pass, and
leaves to the next ones whatever it has no calls left for.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from bot.github.deliveries import Delivery
from bot.history.maintenance import deliveries
from bot.history.tables.maintenance import FailedDeliveryRow, UnreadDeliveries
from bot.models.errors import RefusedError, ServiceError
from bot.service.context import Context

MAX_CALLS = 100  # These cover ten times what an App with 100,000 jobs a day gets between passes.
# A delivery that waited for our answer is listed late, so the next pass reads the newest again.
OVERLAP = timedelta(minutes=2)
MAX_OVERLAP = 300


async def scan_deliveries(ctx: Context, *, at: datetime, window: timedelta) -> None:
    """Bring the stored failures up to date, as far back as `window` before our time `at`."""
    async with ctx.db.read() as session:
        top, *older = await deliveries.unread(session)
    scan = _Scan(ctx, at - window)
    left = [await scan.read(top)]
    next_top = _top_after(scan.listed) or top
    left += [await scan.read(stretch) for stretch in older]
    delivered = {each.guid for each in scan.listed if each.succeeded}
    failures = [each for each in scan.listed if each.is_wanted and each.guid not in delivered]
    async with ctx.db.write() as session:
        await deliveries.save_failures(session, [_as_row(each) for each in failures])
        await deliveries.forget(session, delivered=delivered, before=scan.oldest_wanted)
        await deliveries.save_unread(session, [next_top, *filter(None, left)])


@dataclass
class _Scan:
    ctx: Context
    since: datetime
    calls: int = 0
    listed: list[Delivery] = field(default_factory=list)

    @property
    def oldest_wanted(self) -> datetime:
        return self.ctx.github.clock.theirs(self.since)

    async def read(self, stretch: UnreadDeliveries) -> UnreadDeliveries | None:
        """Read as much of a stretch as the calls allow, and return what is left of it."""
        while self.calls < MAX_CALLS:
            self.calls += 1
            try:
                page = await self.ctx.app.deliveries.page(stretch.link)
            except ServiceError as error:
                if self.calls == 1:
                    raise
                # What has been read is kept. A link that GitHub refuses has expired.
                self.calls = MAX_CALLS
                return replace(stretch, link=None) if isinstance(error, RefusedError) else stretch
            self.listed += page.content
            if page.following is None or any(self._ends(stretch, each) for each in page.content):
                return None
            stretch = replace(stretch, link=str(page.following))
        return stretch

    def _ends(self, stretch: UnreadDeliveries, delivery: Delivery) -> bool:
        oldest = max(stretch.last_at or self.oldest_wanted, self.oldest_wanted)
        return delivery.id == stretch.last_id or delivery.delivered_at < oldest


def _top_after(newest_first: Sequence[Delivery]) -> UnreadDeliveries | None:
    """Return the stretch that the next pass begins with, once these have been read."""
    if not (newest := newest_first[:MAX_OVERLAP]):
        return None
    settled = newest[0].delivered_at - OVERLAP
    last = next((each for each in newest if each.delivered_at < settled), newest[-1])
    return UnreadDeliveries(last_id=last.id, last_at=last.delivered_at)


def _as_row(failure: Delivery) -> FailedDeliveryRow:
    return FailedDeliveryRow(
        id=failure.id,
        guid=failure.guid,
        at=failure.delivered_at,
        status=failure.status_code or 0,
        redelivery=failure.redelivery,
    )
