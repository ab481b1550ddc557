"""What the jobs that have shown a bug on tracked branches did before it and since."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import ColumnElement, select, tuple_
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import job_attempts
from bot.history.branches import STALE_AFTER, BranchHistory, BranchJobs, just_before
from bot.history.issue_facts import jobs_showing, shown_in
from bot.history.tables import JobRow, RunRow
from bot.models.facts import BranchResult, JobAttempt, Position, Sighting
from bot.models.findings import Finding
from bot.models.issues import AffectedJob, AffectedTest, IssueFacts
from bot.models.runs import PASSED_OR_FAILED
from bot.models.verdict_facts import BaseMatch
from bot.triage.families import family
from bot.triage.issues.closing import QUIET_PERIOD, STEADY_CLEAN_RUNS
from bot.triage.issues.results import LastFailure

GONE_AFTER_RUNS = 3  # A job that is missing from this many runs may be renamed or dropped.
MAX_LATER_ATTEMPTS = STEADY_CLEAN_RUNS + 1


async def affected_jobs(
    session: AsyncSession,
    repo_id: int,
    facts: IssueFacts,
    unmended: Sequence[AffectedTest],
    *,
    now: datetime,
) -> tuple[AffectedJob, ...]:
    """Return each job that has shown the bug, with its recent results.

    A job may stop at its first failure, so a clean run must pass its `unmended` tests too.
    """
    sources: dict[Finding, BranchJobs] = {}
    recent: dict[tuple[str | None, str], dict[int, set[str]]] = {}
    found = []
    for last, shown in (await shown_in(session, facts, facts.last_in_each_job)).items():
        place = (last.branch, last.workflow)
        if place not in recent:
            recent[place] = await _last_runs(session, repo_id, last, until=now)
        finding = _as_one(shown or [facts.finding])
        job = AffectedJob(branch=last.branch or "", job=last.job, finding=finding, results=())
        if next(iter(recent[place]), None) != last.run or last.flip_url:
            own = [
                test
                for test in unmended
                if (test.branch, test.workflow, test.job) == (*place, last.job)
            ]
            wanted = _with_tests(finding, own)
            # Jobs that fail the same tests share their look-ups.
            source = sources.setdefault(wanted, jobs_showing(session, repo_id, facts, wanted))
            history = await _history(session, source, wanted, last)
            job = await _with_results(session, job, history, last, recent[place], now)
        found.append(job)
    return tuple(found)


async def attempts_since(
    session: AsyncSession, repo_id: int, test: AffectedTest
) -> list[JobAttempt]:
    """Return the latest attempts of the job in which a test last failed, oldest first."""
    query = select(JobRow).where(*_since(repo_id, test, test.position))
    latest = query.order_by(JobRow.landed_at.desc(), JobRow.run_at.desc())
    return await job_attempts.load(session, latest.limit(MAX_LATER_ATTEMPTS), with_tests=True)


async def result_before(
    session: AsyncSession, repo_id: int, facts: IssueFacts, bad: Sighting
) -> BranchResult | None:
    """Return the last result of a sighting's job before it, or else that of the job's family."""
    finding = _as_one((await shown_in(session, facts, [bad]))[bad] or [facts.finding])
    history = await _history(session, jobs_showing(session, repo_id, facts, finding), finding, bad)
    for match in (BaseMatch.JOB, BaseMatch.FAMILY):
        if earlier := await replace(history, match=match).until(just_before(bad.position)):
            return earlier[-1]
    return None


def _as_one(findings: Sequence[Finding]) -> Finding:
    """Join what one job showed of a bug, less what differs between jobs with the same tests."""
    first = min(findings, key=lambda each: each.fingerprint)
    return replace(
        first,
        failed_tests=tuple(sorted({test for each in findings for test in each.failed_tests})),
        programs=tuple(sorted({name for each in findings for name in each.programs})),
        excerpt=None,
        log_line=None,
        count=1,
    )


def _with_tests(finding: Finding, tests: Sequence[AffectedTest]) -> Finding:
    cases = {case for test in tests if not test.is_program for case in test.cases}
    programs = {test.name for test in tests if test.is_program}
    return replace(
        finding,
        failed_tests=tuple(sorted(cases.union(finding.failed_tests)))
        if finding.failed_tests
        else (),
        programs=tuple(sorted(programs.union(finding.programs))),
    )


async def _history(
    session: AsyncSession, source: BranchJobs, finding: Finding, seen: Sighting
) -> BranchHistory:
    then = LastFailure()
    if (row := await session.get(JobRow, seen.execution)) and row.summary:
        programs = row.summary.programs
        then = LastFailure(ran_tests=bool(row.passed_tests or programs), programs=programs)
    return BranchHistory(
        source,
        seen.branch or "",
        finding,
        seen.workflow,
        [seen.job],
        # A bug that turns its job red is absent from a green one, even if that job's log is lost.
        trusts_passes=not (finding.kind.from_sanitizer or seen.job_passed),
        for_an_issue=then,
    )


async def _with_results(
    session: AsyncSession,
    job: AffectedJob,
    history: BranchHistory,
    last: Sighting,
    recent: dict[int, set[str]],
    now: datetime,
) -> AffectedJob:
    repo_id = history.source.repo_id
    names = {name for run in recent.values() for name in run}
    gone = last.job not in names and len(recent) in (0, GONE_AFTER_RUNS)
    if gone:  # A sibling that passed beside the bug says nothing of it, so only a new job counts.
        then = await _last_runs(session, repo_id, last, until=last.run_at)
        if new := {n for n in names.difference(*then.values()) if family(n) == family(last.job)}:
            results = await replace(history, jobs=new).latest(now)
            return replace(job, results=tuple(results), renamed=True)
    job = replace(job, results=tuple(await history.latest(now)))
    position = max([last.position, *(result.job.position for result in job.results)])
    later = select(JobRow.run_id).where(*_since(repo_id, last, position)).distinct()
    is_dropped = gone and now - position.run_at >= QUIET_PERIOD
    return replace(
        job,
        retired=is_dropped and job.clean_runs < STEADY_CLEAN_RUNS,
        silent_runs=len(list(await session.scalars(later.limit(STEADY_CLEAN_RUNS)))),
    )


def _since(
    repo_id: int, job: AffectedTest | Sighting, position: Position
) -> list[ColumnElement[bool]]:
    """Return the conditions for a job's passes and failures after a position on its branch."""
    return [
        JobRow.repo_id == repo_id,
        JobRow.branch == job.branch,
        JobRow.name == job.job,
        tuple_(JobRow.landed_at, JobRow.run_at) > tuple(position),
        JobRow.outcome.in_(PASSED_OR_FAILED),
        job_attempts.WORKFLOW.in_([job.workflow]),
    ]


async def _last_runs(
    session: AsyncSession, repo_id: int, like: Sighting, *, until: datetime
) -> dict[int, set[str]]:
    """Return the last few runs of a sighting's workflow, latest first, with their jobs' names."""
    runs = await session.scalars(
        select(RunRow.id)
        .where(RunRow.repo_id == repo_id, RunRow.branch == like.branch)
        .where(RunRow.workflow == like.workflow, RunRow.outcome.in_(PASSED_OR_FAILED))
        .where(RunRow.created_at.between(until - STALE_AFTER, until))
        .order_by(RunRow.created_at.desc())
        .limit(GONE_AFTER_RUNS)
    )
    names: dict[int, set[str]] = {run: set() for run in runs}
    jobs = select(JobRow.run_id, JobRow.name).where(JobRow.run_id.in_(names))
    for run, name in await session.execute(jobs):
        names[run].add(name)
    return names
