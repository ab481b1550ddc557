"""How a workflow's recent runs look when nothing cuts them short, for the check to compare."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import timedelta

from sqlalchemy import ColumnElement, select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import job_attempts
from bot.history.tables import JobRow, RunRow
from bot.models.checks import CleanRuns
from bot.models.facts import JobAttempt
from bot.models.runs import PASSED_OR_FAILED, Outcome

RECENT_RUNS = 10  # What only some changes skip is run by one of this many.
ENOUGH_RUNS = 3  # With fewer of pull requests, the base's runs count too.
WITHIN = timedelta(days=45)  # Older runs have lost their tests.

_IS_CLEAN = RunRow.outcome == Outcome.PASSED


async def clean_runs(
    session: AsyncSession, run: RunRow, *, base: str, red: Collection[str]
) -> CleanRuns:
    """Compare with other runs of a failed run's workflow. `red` are its failed jobs."""
    ids = await _recent(session, run, _IS_CLEAN, RunRow.pull.is_not(None))
    if not (has_enough := len(ids) >= ENOUGH_RUNS):
        ids += await _recent(session, run, _IS_CLEAN, RunRow.branch == base)
    jobs = await job_attempts.of_runs(session, ids)
    ran: dict[int, set[str]] = defaultdict(set)
    skipped: dict[int, set[str]] = defaultdict(set)
    for job in jobs:
        (skipped if job.outcome is Outcome.SKIPPED else ran)[job.run].add(job.name)
    last_pass, skipped_steps, failed_steps = {}, {}, {}
    for name in red:
        passes = [job for job in jobs if job.name == name and job.outcome is Outcome.PASSED]
        if last := await _last_pass(session, run, base, name, passes):
            last_pass[name] = last
            skipped_steps[name] = _in_all(job.steps.skipped for job in (last, *passes))
        if failure := await _last_on(session, run, base, name, Outcome.FAILED):
            failed_steps[name] = set(failure.steps.failed)
    return CleanRuns(
        jobs=_in_all(ran.values()) if has_enough else set(),
        skipped_jobs=_in_all(skipped[each] - names for each, names in ran.items()),
        ever_skipped=set().union(*skipped.values()),
        skipped_steps=skipped_steps,
        last_pass=last_pass,
        failed_steps=failed_steps,
        reports_others=await _fails_with_others(session, run, red),
    )


def _in_all(groups: Iterable[Collection[str]]) -> set[str]:
    sets = [set(each) for each in groups]
    return set.intersection(*sets) if sets else set()


async def _recent(session: AsyncSession, run: RunRow, *which: ColumnElement[bool]) -> list[int]:
    query = select(RunRow.id).filter_by(repo_id=run.repo_id, workflow=run.workflow)
    query = query.where(RunRow.at >= run.at - WITHIN, RunRow.sha != run.sha, *which)
    return list(await session.scalars(query.order_by(RunRow.at.desc()).limit(RECENT_RUNS)))


async def _last_pass(
    session: AsyncSession, run: RunRow, base: str, name: str, others: Sequence[JobAttempt]
) -> JobAttempt | None:
    """Prefer the base's pass, since a pull request may have left tests out."""
    if (found := await _last_on(session, run, base, name, Outcome.PASSED)) or not others:
        return found
    query = select(JobRow).filter_by(id=others[-1].id)
    return (await job_attempts.load(session, query, with_tests=True))[0]


async def _last_on(
    session: AsyncSession, run: RunRow, branch: str, name: str, outcome: Outcome
) -> JobAttempt | None:
    query = select(JobRow).filter_by(repo_id=run.repo_id, branch=branch, name=name, outcome=outcome)
    query = query.where(job_attempts.WORKFLOW.in_([run.workflow]))
    query = query.order_by(JobRow.landed_at.desc(), JobRow.run_at.desc()).limit(1)
    return next(iter(await job_attempts.load(session, query, with_tests=True)), None)


async def _fails_with_others(
    session: AsyncSession, run: RunRow, red: Collection[str]
) -> dict[str, bool]:
    """Say how each failed job has fared in earlier attempts in which another of them failed."""
    if len(red) < 2:
        return {}
    failed_runs = await _recent(session, run, ~_IS_CLEAN)
    columns = select(JobRow.run_id, JobRow.attempt, JobRow.name, JobRow.outcome)
    columns = columns.where(JobRow.run_id.in_(failed_runs), JobRow.name.in_(red), ~JobRow.tolerated)
    attempts: dict[tuple[int, int], dict[str, Outcome]] = defaultdict(dict)
    for job in await session.execute(columns):
        attempts[job.run_id, job.attempt][job.name] = job.outcome
    found: dict[str, bool] = {}
    for outcomes in attempts.values():
        failed = {name for name, outcome in outcomes.items() if outcome is Outcome.FAILED}
        for name, outcome in outcomes.items():
            if outcome in PASSED_OR_FAILED and failed - {name}:
                found[name] = found.get(name, True) and name in failed
    return found
