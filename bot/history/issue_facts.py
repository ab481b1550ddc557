"""Gathers the facts that a tracking issue rests on."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, func, select, true
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import sightings
from bot.history.branches import STALE_AFTER, BranchHistory, BranchJobs, adjacent_runs, just_before
from bot.history.tables import FingerprintRow, JobRow, RunRow, SightingRow
from bot.models.facts import Sighting
from bot.models.findings import Finding
from bot.models.issues import AffectedJob, IssueFacts, Rate, RegressionRange
from bot.models.runs import PASSED_OR_FAILED
from bot.models.text import Link
from bot.models.verdict_facts import BaseMatch
from bot.triage.families import family
from bot.triage.issues import RATE_LEAD
from bot.triage.symptoms import can_wander, wandering_flips

MAX_AFFECTED_JOBS = 24
MAX_BRANCHES = 5
MAX_COUNTED = 30_000  # This many job results are thousands of runs, enough to rate a rare flake.
GONE_AFTER_RUNS = 3  # A job that is missing from this many runs was renamed or dropped.
RUN_ENDS_WITHIN = timedelta(days=1)  # Nearly all runs do, and this bounds an index search.


async def gather_issue_facts(session: AsyncSession, bug: FingerprintRow) -> IssueFacts:
    """Gather a fingerprint's facts, except the affected jobs, which only an issue needs."""
    key = (session, bug.repo_id, bug.fingerprint)
    tracked = await sightings.on_tracked_branches(*key)
    seen = {*tracked, *await sightings.on_pulls(*key)}
    if bug.ever_flipped:
        seen.update(await sightings.flips(*key))
    seen = {each for each in seen if not each.stranger} or seen
    latest_first = tuple(sorted(seen or {bug.example}, key=sightings.latest_first))
    around = await adjacent_runs(
        BranchJobs(session, bug.repo_id, bug.finding), bug.finding, tracked
    )
    return IssueFacts(
        finding=bug.finding,
        example=bug.example,
        first=bug.first,
        sightings=latest_first,
        wanders=await _wanders(session, bug, latest_first),
        ever_flipped=bug.ever_flipped,
        isolated_failures=around.isolated,
        twice_in_a_row=around.in_a_row,
        came_back_at=around.came_back_at,
    )


async def affected_jobs(
    session: AsyncSession, repo_id: int, facts: IssueFacts, *, now: datetime
) -> tuple[AffectedJob, ...]:
    """Return the jobs on tracked branches that last showed the bug, with their recent results."""
    latest = {(s.branch, s.workflow, s.job): s for s in reversed(facts.sightings) if s.branch}
    recent = sorted(latest.values(), key=sightings.latest_first)[:MAX_AFFECTED_JOBS]
    source = BranchJobs(session, repo_id, facts.finding)
    return tuple(
        [await _affected_job(session, source, facts.finding, each, now) for each in recent]
    )


async def rate(session: AsyncSession, repo_id: int, facts: IssueFacts) -> Rate:
    """Return the bug's rate from `RATE_LEAD` before its first sighting to its last one."""
    since, until = facts.first.at - RATE_LEAD, facts.sightings[0].at
    since = await countable_since(session, repo_id, facts, since, until)
    return await rate_between(session, repo_id, facts, since, until)


async def countable_since(
    session: AsyncSession, repo_id: int, facts: IssueFacts, since: datetime, until: datetime
) -> datetime:
    """Return `since`, or a later time if the span holds more than `MAX_COUNTED` job results."""
    families = _families(facts)
    for name in families:
        since = (
            await session.scalar(
                select(JobRow.at)
                .where(JobRow.repo_id == repo_id, JobRow.family == name)
                .where(JobRow.at.between(since, until))
                .order_by(JobRow.at.desc())
                .offset(MAX_COUNTED // len(families))
                .limit(1)
            )
            or since
        )
    return since


async def rate_between(
    session: AsyncSession,
    repo_id: int,
    facts: IssueFacts,
    since: datetime,
    until: datetime,
    *,
    tracked_only: bool = False,
) -> Rate:
    hits = await session.scalar(
        select(func.count(SightingRow.run_id.distinct()))
        .where(SightingRow.repo_id == repo_id, SightingRow.at.between(since, until))
        .where(SightingRow.fingerprint == facts.finding.fingerprint)
        .where(SightingRow.tracked.in_({True, tracked_only}))
    )
    where = [JobRow.outcome.in_(PASSED_OR_FAILED), JobRow.at.between(since, until)]
    if tracked_only:
        where.append(JobRow.pull.is_(None))
    runs = await _count_runs(session, repo_id, facts, *where)
    return Rate(hits=hits or 0, runs=max(runs, hits or 0))


async def clean_runs(
    session: AsyncSession, repo_id: int, facts: IssueFacts, since: datetime
) -> int:
    return await _count_runs(session, repo_id, facts, JobRow.clean == true(), JobRow.at > since)


async def passed_meanwhile(session: AsyncSession, repo_id: int, facts: IssueFacts) -> bool:
    """Say whether a pull request passed the bug's jobs while a tracked branch failed them."""
    tracked = [each for each in facts.sightings if each.branch]
    since, until = min(each.run_at for each in tracked), max(each.at for each in tracked)
    return bool(
        await _count_runs(
            session,
            repo_id,
            facts,
            JobRow.at.between(since, until + RUN_ENDS_WITHIN),
            JobRow.clean == true(),
            JobRow.pull.is_not(None),
            JobRow.name.in_({each.job for each in tracked}),
            JobRow.run_at.between(since, until),
        )
    )


async def passing_jobs(session: AsyncSession, repo_id: int, facts: IssueFacts) -> set[str]:
    """Return the jobs that ran clean in the run of the bug's latest sighting."""
    tracked = [each for each in facts.sightings if each.branch]
    run = (tracked or facts.sightings)[0].run
    query = select(JobRow.name).where(JobRow.run_id == run, JobRow.clean)
    return set(await session.scalars(query))


async def clean_branches(
    session: AsyncSession, repo_id: int, facts: IssueFacts, *, now: datetime
) -> tuple[Link, ...]:
    """Return the active tracked branches that ran the bug's job families and never showed it."""
    showing = {each.branch for each in facts.sightings}
    jobs = {each.job for each in facts.sightings}
    clean: list[Link] = []
    source = BranchJobs(session, repo_id, facts.finding)
    async for branch in _branches(session, repo_id):
        if branch in showing or len(clean) == MAX_BRANCHES:
            continue
        history = BranchHistory(source, branch, facts.finding, None, jobs, BaseMatch.FAMILY)
        if latest := await history.latest(now, runs=2):
            since_it_began = await history.after(facts.first.position, runs=2)
            clean.append(Link(branch, (since_it_began or latest[-1:])[0].url))
    return tuple(clean)


async def regression_range(
    session: AsyncSession, repo_id: int, facts: IssueFacts
) -> RegressionRange | None:
    first = facts.example
    if first.branch is None or first.sha is None:
        return None
    source = BranchJobs(session, repo_id, facts.finding)
    for match in (BaseMatch.JOB, BaseMatch.FAMILY):
        history = BranchHistory(
            source, first.branch, facts.finding, first.workflow, [first.job], match
        )
        if earlier := await history.until(just_before(first.position)):
            good = earlier[-1]
            known_good = not good.present and good.sha != first.sha
            return RegressionRange(first_bad=first.sha, last_good=good.sha if known_good else None)
    return RegressionRange(first_bad=first.sha)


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


async def _branches(session: AsyncSession, repo_id: int) -> AsyncIterator[str]:
    """Yield the tracked branches in order of name, with one index look-up for each."""
    first = select(func.min(RunRow.branch)).where(RunRow.repo_id == repo_id)
    branch: str | None = ""
    while branch := await session.scalar(first.where(RunRow.branch > branch)):
        yield branch


async def _wanders(session: AsyncSession, bug: FingerprintRow, seen: Sequence[Sighting]) -> bool:
    """Say whether a bug is a strike of a wandering flake: it flipped, or was seen only once."""
    if (
        bug.symptom is None
        or not can_wander(bug.finding)
        or not (len(seen) == 1 or bug.ever_flipped)
    ):
        return False
    alike = await sightings.of_symptom(session, bug.repo_id, bug.symptom)
    return bool(wandering_flips(alike, seen[0].job, now=seen[0].at))


def _families(facts: IssueFacts) -> list[str]:
    return sorted({family(each.job) for each in facts.sightings})


async def _count_runs(
    session: AsyncSession, repo_id: int, facts: IssueFacts, *where: ColumnElement[bool]
) -> int:
    count = await session.scalar(
        select(func.count(JobRow.run_id.distinct())).where(
            JobRow.repo_id == repo_id, JobRow.family.in_(_families(facts)), *where
        )
    )
    return count or 0


async def _affected_job(
    session: AsyncSession, source: BranchJobs, finding: Finding, last: Sighting, now: datetime
) -> AffectedJob:
    repo_id, branch = source.repo_id, last.branch or ""
    recent = list(
        await session.scalars(
            select(RunRow.id)
            .where(RunRow.repo_id == repo_id, RunRow.branch == branch)
            .where(RunRow.workflow == last.workflow, RunRow.created_at >= now - STALE_AFTER)
            .where(RunRow.outcome.in_(PASSED_OR_FAILED))
            .order_by(RunRow.created_at.desc())
            .limit(GONE_AFTER_RUNS)
        )
    )
    names = set(await session.scalars(select(JobRow.name).where(JobRow.run_id.in_(recent))))
    gone = last.job not in names and len(recent) in (0, GONE_AFTER_RUNS)
    match = BaseMatch.FAMILY if gone else BaseMatch.JOB
    history = BranchHistory(source, branch, finding, last.workflow, [last.job], match)
    found = await history.latest(now)
    since = [result for result in found if result.run_at > last.run_at]
    retired = gone and not since
    return AffectedJob(branch=branch, job=last.job, results=tuple(found), retired=retired)
