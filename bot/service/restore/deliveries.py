"""Finds the webhooks that we once accepted, and that the database does not know."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from bot.github.connection import MAX_PAGES
from bot.github.deliveries import Delivery
from bot.github.paging import PAGE_SIZE
from bot.history import workers
from bot.service.context import Context
from bot.service.maintenance.deliveries import REDELIVERY_WINDOW

CLOCK_SKEW = timedelta(minutes=10)  # Our clock may have been set since the gap began.
# Each of these is always stored, so one that is missing proves a loss. A job's event says no more
# than its run's, and maintenance asks GitHub itself about installations and repositories.
_STORED = {
    "workflow_run": ("completed",),
    "status": (None,),
    "pull_request": ("opened", "synchronize", "reopened", "closed", "edited"),
    "issues": ("closed", "reopened", "deleted", "transferred"),
}


@dataclass
class Forgotten:
    """Deliveries by their GUIDs, newest first."""

    events: dict[str, Delivery] = field(default_factory=dict)
    comments: dict[str, Delivery] = field(default_factory=dict)
    """These prove nothing, since a comment is stored only if it holds a command."""
    is_complete: bool = False
    """GitHub's list has every delivery of the gap."""

    @property
    def may_be_a_loss(self) -> bool:
        return bool(self.events) or not self.is_complete


async def find_forgotten(ctx: Context, since: datetime, until: datetime) -> Forgotten:
    """Read GitHub's deliveries back to `since`, and return those that the database lacks."""
    found, theirs, listed = Forgotten(), ctx.github.clock.theirs, 0
    async for page in ctx.app.deliveries.pages():
        earliest, listed = theirs(since) - CLOCK_SKEW, listed + len(page)
        async with ctx.db.read() as session:
            stored = await workers.delivery_times(session, [each.guid for each in page])
        for each in page:
            if not each.succeeded or each.guid in stored or each.delivered_at < earliest:
                continue
            if each.action in _STORED.get(each.event, ()):
                found.events[each.guid] = each
            elif (each.event, each.action) == ("issue_comment", "created"):
                found.comments[each.guid] = each
        found.is_complete = any(at <= since for at in stored.values()) or any(
            each.delivered_at < earliest for each in page
        )
        if found.is_complete:
            break
    if not found.is_complete and listed < MAX_PAGES * PAGE_SIZE:
        # A new or quiet App's list ends early. It is whole, unless it lacks what we have stored.
        oldest = until - REDELIVERY_WINDOW
        async with ctx.db.read() as session:
            found.is_complete = since > oldest and not await workers.has_webhook_between(
                session, oldest, since
            )
    if not found.events:  # After an ordinary restart, this leaves none.
        span = theirs(since).replace(microsecond=0), theirs(until)
        comments = found.comments.items()
        found.comments = {k: c for k, c in comments if span[0] <= c.delivered_at <= span[1]}
    return found
