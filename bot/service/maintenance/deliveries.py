"""Asks GitHub to redeliver the webhooks that did not get through."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from http import HTTPStatus

from prometheus_client import Counter

from bot.history.maintenance import deliveries
from bot.history.maintenance.recovery import NO_REPO, Schedule, due_retries
from bot.history.tables.maintenance import FailedDeliveryRow
from bot.models.errors import RefusedError
from bot.service.context import Context
from bot.service.maintenance.delivery_scan import scan_deliveries
from bot.service.maintenance.task import skip_on_outage
from bot.service.retries import in_minutes
from bot.service.work import QueueName, Work, declare

REDELIVERY_WINDOW = timedelta(days=3)  # GitHub redelivers nothing older than this.
# These are the waits after an event's first failure, its second, and so on. All fit the window.
WAITS = in_minutes(0, 0, 15, 60, 240, 720, 1440, 1440)
# We rejected these deliveries ourselves. One more try helps if an upgrade has fixed the cause.
REJECTIONS = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
MAX_REJECTIONS = 2
# Each failure is asked for only once. If the redelivery fails too, it is listed as a new one.
# GitHub takes 180 such calls a minute.
REDELIVERIES = Schedule(kind="delivery", waits=(REDELIVERY_WINDOW,), limit=1000)

REQUESTED = Counter("warpwatch_redeliveries", "Failed webhooks that GitHub was asked to send again")


@declare("recover-deliveries", queue=QueueName.PERIODIC)
class RecoverDeliveries(Work):
    """Find the webhooks that never got through and are due another try."""

    at: datetime

    @skip_on_outage
    async def handle(self, ctx: Context) -> list[Work]:
        await scan_deliveries(ctx, at=self.at, window=REDELIVERY_WINDOW)
        now = ctx.github.clock.theirs(self.at)
        async with ctx.db.read() as session:
            events = await deliveries.failures_by_event(session)
        missing = [str(failures[-1].id) for failures in events if _is_due(failures, now)]
        async with ctx.db.write() as session:
            retries = await due_retries(session, NO_REPO, REDELIVERIES, missing, self.at)
        return [Redeliver(attempt=attempt) for attempt in retries.due]


@declare("redeliver", queue=QueueName.PERIODIC)
class Redeliver(Work):
    """Ask GitHub to send one webhook again."""

    attempt: str
    """The delivery's id. It is text, because the number is too large for some JSON parsers."""

    async def handle(self, ctx: Context) -> list[Work]:
        with suppress(RefusedError):  # The delivery has become too old to send again.
            await ctx.app.deliveries.redeliver(int(self.attempt))
            REQUESTED.inc()
        return []


def _is_due(failures: Sequence[FailedDeliveryRow], now: datetime) -> bool:
    if failures[0].redelivery:  # The first attempt got through, or is too old.
        return False
    rejections = sum(failure.status in REJECTIONS for failure in failures)
    if rejections >= MAX_REJECTIONS or len(failures) > len(WAITS):
        return False
    # A delivery may have failed since this pass was queued.
    return max(now - failures[-1].at, timedelta()) >= WAITS[len(failures) - 1]
