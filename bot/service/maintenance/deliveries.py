"""Asks GitHub to redeliver the webhooks that did not get through."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from http import HTTPStatus

from prometheus_client import Counter

from bot.github.deliveries import Delivery
from bot.history.recovery import NO_REPO, Schedule, due_retries
from bot.models.errors import RefusedError
from bot.service.context import Context
from bot.service.maintenance.task import skip_on_outage
from bot.service.work import QueueName, Work, declare

REDELIVERY_WINDOW = timedelta(days=3)  # GitHub redelivers nothing older than this.
# These are the waits after an event's first failure, its second, and so on. All fit the window.
WAITS = tuple(timedelta(minutes=minutes) for minutes in (0, 0, 15, 60, 240, 720, 1440, 1440))
# We rejected these deliveries ourselves. One more try helps if an upgrade has fixed the cause.
REJECTIONS = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
MAX_REJECTIONS = 2
# A failure stays listed after its redelivery has succeeded, so each is asked for only once.
# GitHub takes 180 such calls a minute.
REDELIVERIES = Schedule(kind="delivery", waits=(REDELIVERY_WINDOW,), limit=1000)

REQUESTED = Counter("warpwatch_redeliveries", "Failed webhooks that GitHub was asked to send again")


@declare("recover-deliveries", queue=QueueName.PERIODIC)
class RecoverDeliveries(Work):
    """Find the webhooks that never got through and are due another try."""

    at: datetime

    @skip_on_outage
    async def handle(self, ctx: Context) -> list[Work]:
        events = await ctx.github.deliveries.failed(since=self.at - REDELIVERY_WINDOW)
        missing = [str(failures[-1].id) for failures in events if _is_due(failures, self.at)]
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
            await ctx.github.deliveries.redeliver(int(self.attempt))
            REQUESTED.inc()
        return []


def _is_due(failures: Sequence[Delivery], now: datetime) -> bool:
    latest = failures[-1]
    if latest.event == "workflow_job" and latest.action not in ("completed", None):
        return False  # We ignore these events, and they are most of what an outage loses.
    rejections = sum(failure.status_code in REJECTIONS for failure in failures)
    if rejections >= MAX_REJECTIONS or len(failures) > len(WAITS):
        return False
    # GitHub's clock may be ahead of ours.
    return max(now - latest.delivered_at, timedelta()) >= WAITS[len(failures) - 1]
