"""Finds the fingerprints that are one bug, and the issue that the bug has."""

from datetime import datetime

from sqlalchemy import select, true
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import aliased

from bot.history.tables import FingerprintRow, IssueRow, JobRow, RunRow, SightingRow
from bot.history.tables.fingerprints import RECIPE
from bot.models.facts import Sighting
from bot.models.findings import Kind
from bot.models.repos import IssueState
from bot.triage.issues.opening import MAX_FILED_CAUSES


async def unfiled(
    session: AsyncSession, repo_id: int, key: str, *, since: datetime
) -> list[FingerprintRow]:
    """Return a bug's latest fingerprints that have no issue."""
    query = select(FingerprintRow).filter_by(repo_id=repo_id, bug_key=key, issue_id=None)
    latest = query.where(FingerprintRow.last_at >= since).order_by(FingerprintRow.last_at.desc())
    return list(await session.scalars(latest.limit(MAX_FILED_CAUSES)))


async def issues_of(session: AsyncSession, repo_id: int, key: str) -> list[IssueRow]:
    """Return the issues that hold a bug, the best place for it first.

    That is an open one, then one that is named after the bug, then the oldest.
    """
    holding = select(FingerprintRow.issue_id).filter_by(repo_id=repo_id, bug_key=key)
    primary = aliased(FingerprintRow)
    is_primary = (primary.repo_id == repo_id) & (
        primary.fingerprint == IssueRow.primary_fingerprint
    )
    rows = await session.execute(
        select(IssueRow, primary.bug_key)
        .outerjoin(primary, is_primary)
        .where(IssueRow.id.in_(holding))
    )
    ranked = {
        (issue.state is not IssueState.OPEN, own_key != key, issue.id): issue
        for issue, own_key in rows
    }
    return [ranked[rank] for rank in sorted(ranked)]


async def was_read_by_this_recipe(session: AsyncSession, repo_id: int, key: str) -> bool:
    """Say whether a bug has been seen since fingerprints last changed, so that its key is right."""
    of_bug = select(FingerprintRow.fingerprint).filter_by(repo_id=repo_id, bug_key=key)
    seen = select(SightingRow.job_id).filter_by(repo_id=repo_id, recipe=RECIPE)
    found = await session.scalar(seen.where(SightingRow.fingerprint.in_(of_bug)).limit(1))
    return found is not None


async def unknown_in_job(
    session: AsyncSession, repo_id: int, like: Sighting, *, since: datetime
) -> dict[int, list[FingerprintRow]]:
    """Return, by run, the unknown causes of a sighting's job on its tracked branch."""
    rows = await session.execute(
        select(JobRow.run_id, FingerprintRow)
        .join(RunRow, RunRow.id == JobRow.run_id)
        .join(SightingRow, SightingRow.job_id == JobRow.id)
        .join(
            FingerprintRow,
            (FingerprintRow.repo_id == repo_id)
            & (FingerprintRow.fingerprint == SightingRow.fingerprint),
        )
        .where(JobRow.repo_id == repo_id, JobRow.branch == like.branch, JobRow.name == like.job)
        .where(JobRow.landed_at >= since, RunRow.workflow == like.workflow)
        .where(SightingRow.tracked == true(), FingerprintRow.kind == Kind.UNKNOWN)
        .order_by(JobRow.landed_at.desc())
        .limit(MAX_FILED_CAUSES)
    )
    found: dict[int, list[FingerprintRow]] = {}
    for run, bug in rows:
        found.setdefault(run, []).append(bug)
    return found
