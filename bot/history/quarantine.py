"""The stored quarantines, the failures and jobs that they cover, and what a flake has cost."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import clock, issues
from bot.history.tables import FingerprintRow, IssueRow, JobRow, SightingRow
from bot.models.quarantine import Covered, FlakeCost, Forgiving, Quarantine
from bot.models.repos import IssueState
from bot.models.runs import Outcome
from bot.triage.families import family
from bot.triage.flakes import FLAKY_WINDOW


async def save(session: AsyncSession, issue_id: int, quarantine: Quarantine) -> None:
    """Store a quarantine. If the issue's text changes with it, its next sync writes it at once."""
    row = await session.get_one(IssueRow, issue_id)
    was = row.quarantine
    if quarantine.ended and not quarantine.ended_at:
        quarantine = replace(quarantine, ended_at=clock.now())
    row.quarantine = quarantine
    row.quarantined_until = None if quarantine.ended else quarantine.until
    if was is None or (was.at, was.ended) != (quarantine.at, quarantine.ended):
        row.digest = None
        row.is_theirs &= bool(quarantine.ended)  # Only our block can list what is covered.
    members = await issues.members(session, row)
    await issues.flag_changed(session, row.repo_id, [bug.fingerprint for bug in members[:1]])


async def in_force(session: AsyncSession, repo_id: int) -> list[IssueRow]:
    query = select(IssueRow).filter_by(repo_id=repo_id, state=IssueState.OPEN)
    return list(await session.scalars(query.where(IssueRow.quarantined_until.is_not(None))))


async def covering(
    session: AsyncSession, repo_id: int, bugs: Sequence[FingerprintRow]
) -> dict[str, Covered]:
    """Return the quarantine of each of these bugs that has one, even if its time is up."""
    if not any(bug.issue_id for bug in bugs):
        return {}
    found = {}
    for row in await in_force(session, repo_id):
        if (whole := row.quarantine) is None:
            continue
        steady = {each.fingerprint: each.steady for each in whole.failures}
        for bug in (bug for bug in bugs if bug.issue_id == row.id):
            if names := [n for n in (bug.fingerprint, *bug.predecessors) if n in steady]:
                found[bug.fingerprint] = Covered(
                    by=whole.by,
                    reason=whole.reason,
                    at=whole.at,
                    until=whole.until,
                    steady=steady[names[0]],
                )
    return found


async def forgiving_since(session: AsyncSession, repo_id: int, since: datetime) -> Forgiving:
    """Return where `warpwatch run` may have forgiven a failure, in a run that began then."""
    query = select(IssueRow).where(IssueRow.repo_id == repo_id, IssueRow.quarantine.is_not(None))
    families, is_steady = set(), False
    for row in await session.scalars(query):
        held = row.quarantine
        if held and held.failures and (held.ended_at is None or held.ended_at >= since):
            families |= {family(job) for job in row.story.jobs} if row.story else set()
            is_steady |= any(each.steady for each in held.failures)
    return Forgiving(families=frozenset(families), any_steady=is_steady)


async def cost_of(
    session: AsyncSession, repo_id: int, fingerprints: Collection[str], *, now: datetime
) -> FlakeCost:
    shown = select(SightingRow.job_id).where(
        SightingRow.repo_id == repo_id,
        SightingRow.fingerprint.in_(fingerprints),
        SightingRow.at >= now - FLAKY_WINDOW,
    )
    totals = select(func.count(), func.count(JobRow.pull.distinct()), func.sum(JobRow.seconds))
    failed = totals.where(JobRow.id.in_(shown), JobRow.outcome == Outcome.FAILED)
    jobs, pulls, seconds = (await session.execute(failed)).one()
    return FlakeCost(days=FLAKY_WINDOW.days, jobs=jobs, pulls=pulls, seconds=int(seconds or 0))
