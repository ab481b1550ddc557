"""Recognises an event from observe mode that is handled only after the switch to `active`."""

from datetime import datetime

from bot.history import observed
from bot.models.config import Mode
from bot.service.context import Project
from bot.service.reminders import after
from bot.service.work import Event, Work

# Only a run's last event shows that it had ended, so an earlier one leaves this long for it.
BACKLOG_SECONDS = 30


async def was_observed(project: Project, event: Event) -> bool:
    """Say whether an event was queued in observe mode, or failed to reach us then."""
    if event.observed or event.guid is None:
        return event.observed
    theirs = project.ctx.github.clock.theirs
    async with project.db.read() as session:
        return await observed.failed_before_the_switch(session, project.repo.id, event.guid, theirs)


async def after_the_backlog(
    project: Project, event: Event, work: Work, *, at: datetime | None = None
) -> Work:
    """Return an event's work, which waits if the event is from before the switch."""
    if not await was_observed(project, event):
        return work
    if at is not None:
        async with project.db.write() as session:
            await observed.record_event(session, project.repo.id, at)
    return work if project.ctx.mode is Mode.OBSERVE else after(BACKLOG_SECONDS, work)
