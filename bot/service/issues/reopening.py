"""Decides whether a closed issue's bug has come back."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from bot.github.code import Ancestry
from bot.history import issue_facts, pulls
from bot.history.tables import IssueRow
from bot.models.facts import Sighting
from bot.models.text import Link, Text
from bot.service.commits import NotComparedError, compare
from bot.service.context import Project
from bot.service.issues.observed import is_old_news
from bot.service.issues.status import BugStatus
from bot.triage.issues.closing import sightings_that_reopen

MAX_COMPARED = 3  # Only this many new sightings are checked for a reopening, at one call each.


async def why_reopen(
    project: Project, row: IssueRow, unfixed: Sequence[BugStatus], now: datetime
) -> Text:
    """Return the sentence that says why an issue is reopened, or nothing if it stays closed."""
    if unfixed and row.closed_by_override:
        return ("Reopened, as it is no longer muted or excused. ",)
    closed_at = row.closed_at or now
    for each in unfixed:
        later = sightings_that_reopen(each.facts.sightings, closed_at=closed_at)
        if later and await is_old_news(project, each, now=now):
            continue
        for sighting in later[:MAX_COMPARED]:
            if await _is_newer(project, sighting, closed_at, closed_by_us=row.closed_by_us):
                return ("Reopened, as it ", Link("came back", sighting.url), ". ")
    return ()


async def _is_newer(
    project: Project, sighting: Sighting, closed_at: datetime, *, closed_by_us: bool
) -> bool:
    """Say whether a sighting's commit contains the tip of its branch or base at `closed_at`."""
    repo, default = project.repo.id, project.repo.default_branch
    async with project.db.read() as session:
        pull = await pulls.get_pull(session, repo, sighting.pull) if sighting.pull else None
        branch = pull.base if pull else sighting.branch or default
        tip = await issue_facts.tip_before(session, repo, branch, closed_at)
        tip = tip or await issue_facts.tip_before(session, repo, default, closed_at)
    if tip is None or sighting.sha is None:
        return True
    if tip == sighting.sha:  # A person who closed the issue may be about to merge the fix.
        return closed_by_us
    with suppress(NotComparedError):
        return (await compare(project, tip, sighting.sha)).status is Ancestry.AHEAD
    # In doubt the bug is back, unless its commit was on the branch before the issue closed.
    return sighting.landed_at is None or sighting.landed_at > closed_at
