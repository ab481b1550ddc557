"""Finds where a failure's latest unbroken streak on a tracked branch began."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import exists, select, tuple_
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import sightings
from bot.history.health.job_results import Workflow, results_of
from bot.history.health.scope import Scope
from bot.history.tables import FingerprintRow, IssueRow, JobRow, SightingRow
from bot.models.facts import Sighting
from bot.models.runs import Outcome

MAX_JOBS = 3  # The jobs of a matrix nearly always begin to fail together.


async def broken_since(scope: Scope, fingerprint: str, failing_jobs: Sequence[int]) -> datetime:
    """Return when a failure began, or came back, in the job attempts that show it now."""
    session = scope.session
    jobs = failing_jobs[:MAX_JOBS]
    seen = [await _sighting(session, job, fingerprint) for job in jobs]
    start = min([await streak_start(session, scope.repo.id, fingerprint, s) for s in seen], key=_at)
    # A job that stays red for other causes has no pass, but the issue follows each of its tests.
    story = await session.scalar(
        select(IssueRow.story)
        .join(FingerprintRow, FingerprintRow.issue_id == IssueRow.id)
        .where(FingerprintRow.repo_id == scope.repo.id, FingerprintRow.fingerprint == fingerprint)
    )
    began = story.regression_range if story else None
    if began and began.came_back and began.first_bad.branch == start.branch:
        return max(start.at, began.first_bad.at)
    return start.at


async def streak_start(
    session: AsyncSession, repo_id: int, fingerprint: str, seen: Sighting
) -> Sighting:
    """Return the first sighting in the job of `seen` since that job last passed without it.

    Any fingerprint of the same bug counts, since an error can strike another test in each run.
    """
    bug = await session.get_one(FingerprintRow, (repo_id, fingerprint))
    is_the_bug = exists().where(
        FingerprintRow.repo_id == repo_id,
        FingerprintRow.fingerprint == SightingRow.fingerprint,
        FingerprintRow.bug_key == bug.bug_key,
    )
    shows_it = exists().where(SightingRow.job_id == JobRow.id, is_the_bug)
    position = tuple_(JobRow.landed_at, JobRow.run_at)
    results = results_of(repo_id, Workflow(seen.branch or "", seen.workflow), seen.job)
    results = results.where(position <= tuple(seen.position))
    passes = results.where(JobRow.outcome == Outcome.PASSED, ~shows_it)
    last_pass = passes.where(position < tuple(seen.position)).limit(1)
    positions = await session.execute(last_pass.with_only_columns(JobRow.landed_at, JobRow.run_at))
    if passed_at := positions.first():
        results = results.where(position > tuple(passed_at))
    oldest_first = results.order_by(None).order_by(JobRow.landed_at, JobRow.run_at, JobRow.attempt)
    first = await session.scalar(oldest_first.where(shows_it).limit(1))
    if first is None:
        return seen
    shown = select(SightingRow.fingerprint).where(SightingRow.job_id == first, is_the_bug)
    return await _sighting(session, first, await session.scalar(shown.limit(1)) or fingerprint)


async def _sighting(session: AsyncSession, job: int, fingerprint: str) -> Sighting:
    its_own = (SightingRow.job_id == job, SightingRow.fingerprint == fingerprint)
    return sightings.as_sighting((await session.execute(sightings.JOINED.where(*its_own))).one())


def _at(seen: Sighting) -> datetime:
    return seen.at
