"""Keeps an issue from being opened or reopened for what was seen only in observe mode."""

from datetime import datetime

from bot.history import observed
from bot.history.affected_jobs import affected_jobs
from bot.service.context import Project
from bot.service.issues.status import BugStatus
from bot.triage.issues.closing import still_shows_it
from bot.triage.issues.opening import is_flaky, merged_flip


async def is_old_news(project: Project, status: BugStatus, *, now: datetime) -> bool:
    """Say whether nothing since the switch to `active` shows that a bug is still there."""
    facts, marked = status.facts, status.bugs[0].marked
    async with project.db.read() as session:
        old = await observed.among(session, {each.run for each in facts.sightings})
        recent = [each for each in facts.sightings if not (each.run in old or each.backfilled)]
        if not old or any(each.branch for each in recent):
            return False
        if not (recent or marked or merged_flip(facts)):
            return True
        if not facts.tracked or is_flaky(facts, marked):  # A pass says little about these.
            return False
        # A pull request on an old base still shows what its branch has mended since.
        jobs = await affected_jobs(session, project.repo.id, facts, (), now=now)
    return not any(map(still_shows_it, jobs))
