"""Gathers the facts that a tracking issue rests on."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import sightings
from bot.history.branches import BranchHistory, BranchJobs, adjacent_runs
from bot.history.tables import FingerprintRow, JobRow, RunRow
from bot.models.facts import Sighting
from bot.models.findings import Finding
from bot.models.issues import IssueFacts, Story
from bot.models.text import Link
from bot.models.verdict_facts import BaseMatch
from bot.triage.symptoms import can_wander, wandering_flips

MAX_FINGERPRINTS = 10  # Only the sightings of a bug's latest fingerprints are loaded.
MAX_AFFECTED_JOBS = 300  # A matrix has at most 256.
MAX_BRANCHES = 5
MAX_RETURNS = 5

Shown = dict[Sighting, list[Finding]]
"""What each of some job attempts showed of a bug."""


async def gather_issue_facts(
    session: AsyncSession,
    *bugs: FingerprintRow,
    story: Story | None = None,
    fixed_at: datetime | None = None,
) -> IssueFacts:
    """Gather the facts of one bug's fingerprints, except its affected jobs. The first one leads.

    `story` is what its issue remembers, since only the latest runs are looked at. A sighting after
    `fixed_at` is a return, in whichever job.
    """
    story = story or Story()
    lead, names = bugs[0], tuple(bug.fingerprint for bug in bugs)
    latest_first = await _sightings(session, bugs)
    facts = IssueFacts(
        finding=lead.finding,
        fingerprints=names,
        example=lead.example,
        first=min((bug.first for bug in bugs), key=sightings.first_seen),
        sightings=latest_first,
        last_in_each_job=_last_in_each_job([*story.last_in_each_job, *latest_first]),
        wanders=await _wanders(session, bugs, latest_first),
        ever_flipped=any(bug.ever_flipped for bug in bugs),
    )
    source = jobs_showing(session, lead.repo_id, facts, lead.finding)
    around = await adjacent_runs(source, lead.finding, facts.tracked)
    returns = {*story.returns, *around.returns}
    if fixed_at and not any(at > fixed_at for at in returns):
        returns.update(sorted(e.run_at for e in facts.tracked if e.run_at > fixed_at)[:1])
    return replace(
        facts,
        isolated_failures=around.isolated,
        twice_in_a_row=around.in_a_row,
        returns=tuple(sorted(returns)[-MAX_RETURNS:]),
        keeps_returning=story.keeps_returning,
    )


async def shown_in(session: AsyncSession, facts: IssueFacts, seen: Sequence[Sighting]) -> Shown:
    jobs = [each.execution for each in seen]
    found = await sightings.findings_in(session, dict.fromkeys(facts.fingerprints, jobs))
    return {
        each: [by_job[each.execution] for by_job in found.values() if each.execution in by_job]
        for each in seen
    }


async def passing_jobs(session: AsyncSession, facts: IssueFacts) -> set[str]:
    """Return the jobs that ran clean in the run of the bug's latest sighting."""
    run = (facts.tracked or facts.sightings)[0].run
    query = select(JobRow.name).where(JobRow.run_id == run, JobRow.clean)
    return set(await session.scalars(query))


async def clean_branches(
    session: AsyncSession, repo_id: int, facts: IssueFacts, *, now: datetime
) -> tuple[Link, ...]:
    """Return the active tracked branches that ran the bug's job families and never showed it."""
    showing = {each.branch for each in facts.sightings}
    jobs = {each.job for each in facts.sightings}
    workflows = {each.workflow for each in facts.tracked}
    workflow = workflows.pop() if len(workflows) == 1 else None
    clean: list[Link] = []
    source = jobs_showing(session, repo_id, facts, facts.finding)
    async for branch in _branches(session, repo_id):
        if branch in showing or len(clean) == MAX_BRANCHES:
            continue
        history = BranchHistory(source, branch, facts.finding, workflow, jobs, BaseMatch.FAMILY)
        if latest := await history.latest(now, runs=2):
            since_it_began = await history.after(facts.first.position, runs=2)
            clean.append(Link(branch, (since_it_began or latest[-1:])[0].url))
    return tuple(clean)


async def tip_before(
    session: AsyncSession, repo_id: int, branch: str, moment: datetime
) -> str | None:
    """Return the last commit of a tracked branch whose run had started by `moment`."""
    return await session.scalar(
        select(RunRow.sha)
        .where(RunRow.repo_id == repo_id, RunRow.branch == branch, RunRow.created_at <= moment)
        .order_by(RunRow.created_at.desc())
        .limit(1)
    )


async def _sightings(session: AsyncSession, bugs: Sequence[FingerprintRow]) -> tuple[Sighting, ...]:
    """Return a bug's latest sightings. Of several in one job attempt, one that flipped is kept."""
    latest = sorted(bugs, key=lambda bug: bug.last_at, reverse=True)[:MAX_FINGERPRINTS]
    repo_id, names = bugs[0].repo_id, [bug.fingerprint for bug in latest]
    flipped = [bug.fingerprint for bug in latest if bug.ever_flipped]
    loaded = (
        await sightings.each_on_tracked_branches(session, repo_id, names),
        await sightings.each_on_pulls(session, repo_id, names),
        await sightings.flips_of_each(session, repo_id, flipped),
    )
    seen = [each for by_name in loaded for found in by_name.values() for each in found]
    seen = [each for each in seen if not each.stranger] or seen or [bug.example for bug in latest]
    once = {each.execution: each for each in sorted(seen, key=lambda each: bool(each.flip_url))}
    return tuple(sorted(once.values(), key=sightings.latest_first))


def _last_in_each_job(seen: Sequence[Sighting]) -> tuple[Sighting, ...]:
    in_order = sorted((each for each in seen if each.branch), key=lambda e: (e.position, e.at))
    last = {(each.branch, each.workflow, each.job): each for each in in_order}
    return tuple(sorted(last.values(), key=sightings.latest_first)[:MAX_AFFECTED_JOBS])


def jobs_showing(
    session: AsyncSession, repo_id: int, facts: IssueFacts, finding: Finding
) -> BranchJobs:
    others = set(facts.fingerprints) - {finding.fingerprint}
    return BranchJobs(session, repo_id, finding, aliases={finding.fingerprint: others})


async def _branches(session: AsyncSession, repo_id: int) -> AsyncIterator[str]:
    """Yield the tracked branches in order of name, with one index look-up for each."""
    first = select(func.min(RunRow.branch)).where(RunRow.repo_id == repo_id)
    branch: str | None = ""
    while branch := await session.scalar(first.where(RunRow.branch > branch)):
        yield branch


async def _wanders(
    session: AsyncSession, bugs: Sequence[FingerprintRow], seen: Sequence[Sighting]
) -> bool:
    """Say whether a bug is a wandering flake: it flipped, or each of its tests failed once."""
    lead = bugs[0]
    struck = len(seen) <= len(bugs) or any(bug.ever_flipped for bug in bugs)
    if lead.symptom is None or not can_wander(lead.finding) or not struck:
        return False
    alike = await sightings.of_symptom(session, lead.repo_id, lead.symptom)
    return bool(wandering_flips(alike, seen[0].job, now=seen[0].at))
