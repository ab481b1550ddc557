"""Finds out whether a fingerprint was flaky when it was last seen."""

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import sightings
from bot.history.issue_facts import gather_issue_facts
from bot.history.tables import FingerprintRow
from bot.triage.flakes import counts_as_flaky, why_flaky
from bot.triage.issues import opening


async def is_flaky(session: AsyncSession, bug: FingerprintRow) -> bool:
    key = (session, bug.repo_id, bug.fingerprint)
    flips = await sightings.flips(*key) if bug.ever_flipped else []
    why = why_flaky(bug.kind, flips, (), now=bug.last_at)
    if why or bug.marked:  # These settle it without the many queries that all the facts take.
        return counts_as_flaky(bug.marked, why)
    return opening.is_flaky(await gather_issue_facts(session, bug), bug.marked)
