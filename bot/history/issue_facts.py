"""Gathers the facts that a tracking issue rests on."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import job_attempts, sightings
from bot.history.branches import (
    RUNS,
    STALE_AFTER,
    BranchHistory,
    BranchJobs,
    adjacent_runs,
    just_before,
)
from bot.history.tables import FingerprintRow, JobRow, RunRow
from bot.logs.findings import widened
from bot.models.facts import BranchResult, JobAttempt, Sighting
from bot.models.findings import Finding
from bot.models.issues import AffectedJob, AffectedTest, IssueFacts, Story
from bot.models.runs import PASSED_OR_FAILED
from bot.models.text import Link
from bot.models.verdict_facts import BaseMatch
from bot.triage.families import family
from bot.triage.issues.closing import QUIET_PERIOD
from bot.triage.symptoms import can_wander, wandering_flips

MAX_FINGERPRINTS = 10  # Only the sightings of a bug's latest fingerprints are loaded.
MAX_AFFECTED_JOBS = 24
MAX_BRANCHES = 5
MAX_RETURNS = 5
GONE_AFTER_RUNS = 3  # A job that is missing from this many runs may be renamed or dropped.

Shown = dict[Sighting, list[Finding]]
"""What each of some job attempts showed of a bug."""


async def gather_issue_facts(
    session: AsyncSession, *bugs: FingerprintRow, story: Story | None = None
) -> IssueFacts:
    """Gather the facts of one bug's fingerprints, except its affected jobs. The first one leads.

    `story` is what its issue remembers, since only the latest runs are looked at.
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
        wanders=await _wanders(session, bugs, latest_first),
        ever_flipped=any(bug.ever_flipped for bug in bugs),
    )
    source = _jobs_showing(session, lead.repo_id, facts, lead.finding)
    around = await adjacent_runs(source, lead.finding, facts.tracked)
    return replace(
        facts,
        isolated_failures=around.isolated,
        twice_in_a_row=around.in_a_row,
        returns=tuple(sorted({*story.returns, *around.returns})[-MAX_RETURNS:]),
        keeps_returning=story.keeps_returning,
    )


async def shown_in(session: AsyncSession, facts: IssueFacts, seen: Sequence[Sighting]) -> Shown:
    jobs = [each.execution for each in seen]
    found = await sightings.findings_in(session, dict.fromkeys(facts.fingerprints, jobs))
    return {
        each: [by_job[each.execution] for by_job in found.values() if each.execution in by_job]
        for each in seen
    }


def latest_of_each_job(facts: IssueFacts) -> list[Sighting]:
    in_order = sorted(facts.tracked, key=lambda each: (each.position, each.at))
    latest = {(each.branch, each.workflow, each.job): each for each in in_order}
    return sorted(latest.values(), key=sightings.latest_first)


async def affected_jobs(
    session: AsyncSession, repo_id: int, facts: IssueFacts, *, now: datetime
) -> tuple[AffectedJob, ...]:
    """Return the jobs on tracked branches that last showed the bug, with their recent results."""
    shown = await shown_in(session, facts, latest_of_each_job(facts)[:MAX_AFFECTED_JOBS])
    sources: dict[Finding, BranchJobs] = {}
    found = []
    for last, findings in shown.items():
        first, *others = sorted(findings or [facts.finding], key=lambda each: each.fingerprint)
        # Jobs that fail the same tests then share their look-ups.
        programs = tuple(name for each in (first, *others) for name in each.programs)
        whole = widened(first, others)
        finding = replace(whole, programs=programs, excerpt=None, log_line=None, count=1)
        source = sources.setdefault(finding, _jobs_showing(session, repo_id, facts, finding))
        found.append(await _affected_job(session, source, finding, last, now))
    return tuple(found)


async def attempts_since(
    session: AsyncSession, repo_id: int, test: AffectedTest
) -> list[JobAttempt]:
    """Return the latest attempts of the job in which a test last failed, oldest first."""
    query = (
        select(JobRow)
        .where(JobRow.repo_id == repo_id, JobRow.branch == test.branch, JobRow.name == test.job)
        .where(JobRow.landed_at >= test.position.landed_at, JobRow.run_at != test.position.run_at)
        .where(JobRow.outcome.in_(PASSED_OR_FAILED), job_attempts.WORKFLOW.in_([test.workflow]))
        .order_by(JobRow.landed_at.desc(), JobRow.run_at.desc())
        .limit(RUNS // 2)
    )
    return await job_attempts.load(session, query, with_tests=True)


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
    source = _jobs_showing(session, repo_id, facts, facts.finding)
    async for branch in _branches(session, repo_id):
        if branch in showing or len(clean) == MAX_BRANCHES:
            continue
        history = BranchHistory(source, branch, facts.finding, workflow, jobs, BaseMatch.FAMILY)
        if latest := await history.latest(now, runs=2):
            since_it_began = await history.after(facts.first.position, runs=2)
            clean.append(Link(branch, (since_it_began or latest[-1:])[0].url))
    return tuple(clean)


async def result_before(
    session: AsyncSession, repo_id: int, facts: IssueFacts, bad: Sighting
) -> BranchResult | None:
    """Return the last result of a sighting's job before it, or else that of the job's family."""
    finding = next(iter((await shown_in(session, facts, [bad]))[bad]), facts.finding)
    source = _jobs_showing(session, repo_id, facts, finding)
    for match in (BaseMatch.JOB, BaseMatch.FAMILY):
        history = BranchHistory(
            source,
            bad.branch or "",
            finding,
            bad.workflow,
            [bad.job],
            match,
            trusts_passes=_turns_its_job_red(finding, bad),
            by_its_error=True,
        )
        if earlier := await history.until(just_before(bad.position)):
            return earlier[-1]
    return None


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


def _jobs_showing(
    session: AsyncSession, repo_id: int, facts: IssueFacts, finding: Finding
) -> BranchJobs:
    others = set(facts.fingerprints) - {finding.fingerprint}
    return BranchJobs(session, repo_id, finding, aliases={finding.fingerprint: others})


def _turns_its_job_red(finding: Finding, seen: Sighting) -> bool:
    """Say whether the job's pass shows the bug to be absent, even if its log is lost."""
    return not (finding.kind.from_sanitizer or seen.job_passed)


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


async def _affected_job(
    session: AsyncSession, source: BranchJobs, finding: Finding, last: Sighting, now: datetime
) -> AffectedJob:
    repo_id, branch = source.repo_id, last.branch or ""
    recent = await _jobs_of_last_runs(session, repo_id, last, now - STALE_AFTER, now)
    names = {name for run in recent for name in run}
    gone = last.job not in names and len(recent) in (0, GONE_AFTER_RUNS)
    successors: set[str] = set()
    if gone:  # A sibling that passed beside the bug says nothing of it, so only a new job counts.
        then = await _jobs_of_last_runs(
            session, repo_id, last, last.run_at - STALE_AFTER, last.run_at
        )
        successors = {name for name in names.difference(*then) if family(name) == family(last.job)}
    trusts = _turns_its_job_red(finding, last)
    history = BranchHistory(
        source, branch, finding, last.workflow, [last.job], trusts_passes=trusts, by_its_error=True
    )
    own = await history.latest(now)
    results = await replace(history, jobs=successors).latest(now) if successors else own
    job = AffectedJob(
        branch=branch,
        job=last.job,
        finding=finding,
        results=tuple(results),
        renamed=bool(successors),
    )
    last_ran = max([last.run_at, *(result.run_at for result in own)])
    is_dropped = gone and not successors and now - last_ran >= QUIET_PERIOD
    return replace(job, retired=is_dropped and job.clean_runs < GONE_AFTER_RUNS)


async def _jobs_of_last_runs(
    session: AsyncSession, repo_id: int, like: Sighting, since: datetime, until: datetime
) -> list[set[str]]:
    """Return the names of the jobs in each of the last few runs of a sighting's workflow."""
    runs = await session.scalars(
        select(RunRow.id)
        .where(RunRow.repo_id == repo_id, RunRow.branch == like.branch)
        .where(RunRow.workflow == like.workflow, RunRow.created_at.between(since, until))
        .where(RunRow.outcome.in_(PASSED_OR_FAILED))
        .order_by(RunRow.created_at.desc())
        .limit(GONE_AFTER_RUNS)
    )
    names: dict[int, set[str]] = {run: set() for run in runs}
    jobs = select(JobRow.run_id, JobRow.name).where(JobRow.run_id.in_(names))
    for run, name in await session.execute(jobs):
        names[run].add(name)
    return list(names.values())
