"""Finds out whether a fingerprint was flaky when it was last seen."""

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import sightings
from bot.history.branches import BranchJobs, adjacent_runs
from bot.history.tables import FingerprintRow
from bot.triage.flakes import counts_as_flaky, why_flaky


async def is_flaky(session: AsyncSession, bug: FingerprintRow) -> bool:
    key = (session, bug.repo_id, bug.fingerprint)
    flips = await sightings.flips(*key) if bug.ever_flipped else []
    why = why_flaky(bug.kind, flips, (), now=bug.last_at)
    if not (why or bug.marked):  # Looking at the runs around each failure takes many queries.
        tracked = await sightings.on_tracked_branches(*key)
        source = BranchJobs(session, bug.repo_id, bug.finding)
        adjacent = await adjacent_runs(source, bug.finding, tracked)
        why = why_flaky(bug.kind, flips, adjacent.isolated, now=bug.last_at)
    return counts_as_flaky(bug.marked, why)
