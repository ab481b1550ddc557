"""Keeps the daily counts in step with the runs, even if events repeat or come out of order."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import aliased

from bot.history.database import Database, insert
from bot.history.health import failed_attempts
from bot.history.tables import FailedTestRow, JobRow, RepoRow, RerunRow, RunRow, SightingRow
from bot.history.tables.daily_counts import Count, CountedRow, DailyCountRow, Measure
from bot.history.tables.record import FailedAttemptRow
from bot.models.decisions import IntentState
from bot.models.facts import LogState
from bot.models.runs import PASSED_OR_FAILED, Outcome

RUNS_AT_ONCE = 200  # Small batches keep each transaction short.

_LATER = aliased(RunRow)
# Closing and reopening a pull request retries its failed runs, but as new runs.
_REPEATED = select(RunRow.id).where(
    *(_LATER.repo_id == RunRow.repo_id, _LATER.pull == RunRow.pull),
    *(_LATER.pull_head == RunRow.pull_head, _LATER.workflow == RunRow.workflow),
    *(_LATER.id != RunRow.id, _LATER.created_at >= RunRow.at),
    *(RunRow.outcome == Outcome.FAILED, _LATER.outcome != Outcome.SKIPPED),
)


@dataclass
class _Facts:
    """One run's rows, with only the columns that are counted."""

    run: Any
    jobs: dict[int, Any] = field(default_factory=dict)
    sightings: list[Any] = field(default_factory=list)
    tests: list[Any] = field(default_factory=list)
    attempts: list[FailedAttemptRow] = field(default_factory=list)


async def recount(session: AsyncSession, run_ids: Collection[int]) -> None:
    """Count the runs as they now stand, in place of what they added before.

    Hold the repository's lock.
    """
    changes: Counter[tuple[int, Measure, date, str]] = Counter()
    counted = []
    for facts in await _load(session, run_ids):
        counts = _summed(_counts(facts))
        if counts != facts.run.counts:
            counted.append({"run_id": facts.run.id, "repo_id": facts.run.repo_id, "counts": counts})
            for sign, each in ((1, counts), (-1, facts.run.counts or ())):
                for measure, day, name, value in each:
                    changes[facts.run.repo_id, measure, day, name] += sign * value
    if counted:
        note = insert(session, CountedRow)
        latest = {"counts": note.excluded.counts}
        await session.execute(
            note.on_conflict_do_update(index_elements=["run_id"], set_=latest), counted
        )
    await _apply(session, changes)


async def runs_repeated_by(session: AsyncSession, run_id: int) -> set[int]:
    """Return the failed runs whose counts change because this run tests their commit again."""
    return set(await session.scalars(_REPEATED.where(_LATER.id == run_id)))


async def count_migrated_runs(database: Database) -> None:
    """Count the runs whose failed attempts a migration has listed without their results."""
    repos = select(RepoRow.id)
    uncounted = select(FailedAttemptRow.run_id, FailedAttemptRow.repo_id).where(
        FailedAttemptRow.repo_id.in_(repos), FailedAttemptRow.result.is_(None)
    )
    by_repo = defaultdict(list)
    async with database.read() as session:
        for run_id, repo_id in await session.execute(uncounted.distinct()):
            by_repo[repo_id].append(run_id)
    for repo_id, run_ids in by_repo.items():
        for start in range(0, len(run_ids), RUNS_AT_ONCE):
            async with database.write(lock=f"repo:{repo_id}") as session:
                await recount(session, run_ids[start : start + RUNS_AT_ONCE])


async def forget(
    session: AsyncSession, repo_id: int, run_ids: Collection[int], *, before: date
) -> None:
    """Delete the records of runs that are being pruned, and the counts of days `before`."""
    await session.execute(delete(CountedRow).where(CountedRow.run_id.in_(run_ids)))
    old = (
        DailyCountRow.repo_id == repo_id,
        DailyCountRow.measure.in_(Measure),
        DailyCountRow.day < before,
    )
    await session.execute(delete(DailyCountRow).where(*old))


async def _apply(session: AsyncSession, changes: Counter[tuple[int, Measure, date, str]]) -> None:
    columns = ("repo_id", "measure", "day", "name")
    rows = [dict(zip(columns, key, strict=True), value=by) for key, by in changes.items() if by]
    if rows:
        add = insert(session, DailyCountRow)
        total = {"value": DailyCountRow.value + add.excluded.value}
        await session.execute(add.on_conflict_do_update(index_elements=columns, set_=total), rows)


async def _load(session: AsyncSession, run_ids: Collection[int]) -> Collection[_Facts]:
    """Load what is counted for each run. Runs whose logs were not needed take two queries."""
    runs = await session.execute(
        select(
            *(RunRow.id, RunRow.repo_id, RunRow.branch, RunRow.workflow, RunRow.outcome),
            *(RunRow.attempt, RunRow.created_at, CountedRow.counts),
        )
        .outerjoin(CountedRow, CountedRow.run_id == RunRow.id)
        .where(RunRow.id.in_(run_ids), RunRow.branch.is_not(None) | RunRow.pull.is_not(None))
    )
    found = {run.id: _Facts(run) for run in runs}
    jobs = await session.execute(
        select(
            *(JobRow.id, JobRow.run_id, JobRow.attempt, JobRow.outcome, JobRow.at, JobRow.log),
            *(JobRow.name, JobRow.seconds, JobRow.pool, JobRow.runner, JobRow.machine_fault),
            JobRow.soft_failed,
        ).where(JobRow.run_id.in_(found))
    )
    read, failed = set(), set()
    for job in jobs:
        found[job.run_id].jobs[job.id] = job
        if job.log is not LogState.NOT_NEEDED:
            read.add(job.run_id)
        if job.outcome is Outcome.FAILED:
            failed.add(job.run_id)
    if read:
        await _load_failures(session, {run_id: found[run_id] for run_id in read})
    if failed:
        await _follow_up_attempts(session, {run_id: found[run_id] for run_id in failed})
    return found.values()


async def _load_failures(session: AsyncSession, found: dict[int, _Facts]) -> None:
    sightings = select(
        SightingRow.run_id, SightingRow.job_id, SightingRow.fingerprint, SightingRow.flipped
    )
    for sighting in await session.execute(sightings.where(SightingRow.run_id.in_(found))):
        found[sighting.run_id].sightings.append(sighting)
    tests = select(JobRow.run_id, FailedTestRow.name, FailedTestRow.at).where(
        JobRow.run_id.in_(found), FailedTestRow.job_id == JobRow.id, ~FailedTestRow.victim
    )
    for test in await session.execute(tests):
        found[test.run_id].tests.append(test)


async def _follow_up_attempts(session: AsyncSession, found: dict[int, _Facts]) -> None:
    """Store what came of each failed attempt, so that the lists agree with the counts."""
    stored: defaultdict[int, dict[int, FailedAttemptRow]] = defaultdict(dict)
    for row in await session.scalars(
        select(FailedAttemptRow).where(FailedAttemptRow.run_id.in_(found))
    ):
        stored[row.run_id][row.attempt] = row
    rerun = [run_id for run_id, facts in found.items() if facts.run.attempt > 1]
    askers: defaultdict[int, dict[int, str | None]] = defaultdict(dict)
    if rerun:
        intents = select(RerunRow.run_id, RerunRow.attempt, RerunRow.asked_by)
        intents = intents.where(RerunRow.run_id.in_(rerun), RerunRow.state != IntentState.DROPPED)
        for run_id, attempt, asked_by in await session.execute(intents):
            askers[run_id][attempt] = asked_by
    repeated = set(await session.scalars(_REPEATED.where(RunRow.id.in_(found))))
    for run_id, facts in found.items():
        jobs = list(facts.jobs.values())
        facts.attempts = failed_attempts.follow_up(
            facts.run, jobs, stored[run_id], askers[run_id], is_repeated=run_id in repeated
        )
        session.add_all(facts.attempts)
        # A run tells only who began its latest attempt, and for our reruns that is us.
        last = next((row for row in facts.attempts if row.attempt == facts.run.attempt - 1), None)
        if last and not (last.rerun_by or last.attempt in askers[run_id]):
            run = await session.scalar(select(RunRow.run).where(RunRow.id == run_id))
            last.rerun_by = run.started_by if run else None


def _summed(counts: Iterator[Count]) -> tuple[Count, ...]:
    totals: defaultdict[tuple[Measure, date, str], int] = defaultdict(int)
    for measure, day, name, value in counts:
        totals[measure, day, name] += value
    return tuple(sorted((*key, value) for key, value in totals.items() if value))


def _counts(facts: _Facts) -> Iterator[Count]:
    jobs = [job for job in facts.jobs.values() if job.outcome in PASSED_OR_FAILED]
    yield from _of_run(facts.run, jobs, facts.attempts)
    for attempt in facts.attempts:
        yield from failed_attempts.counts(attempt)
    cured = _cured_faults(jobs)
    for job in jobs:
        yield from _of_job(job, cured=job.id in cured)
    seen = Measure.BRANCH_SIGHTINGS if facts.run.branch else Measure.PULL_SIGHTINGS
    for sighting in facts.sightings:
        job = facts.jobs[sighting.job_id]
        where = (job.at.date(), sighting.fingerprint)
        yield seen, *where, 1
        yield Measure.FLIPS, *where, int(sighting.flipped)
        yield Measure.CURES, *where, int(job.id in cured and not sighting.flipped)
        if job.outcome is Outcome.FAILED:
            yield Measure.COST_SECONDS, *where, job.seconds
        elif job.outcome is Outcome.PASSED:
            yield Measure.GREEN_SIGHTINGS, *where, 1
    for test in facts.tests:
        yield Measure.TEST_FAILURES, test.at.date(), test.name, 1


def _of_run(run: Any, jobs: Sequence[Any], attempts: Sequence[FailedAttemptRow]) -> Iterator[Count]:
    day = run.created_at.date()
    if run.branch:
        yield Measure.WORKFLOW_RUNS, day, f"{run.branch} {run.workflow}", 1
    # A failed run stays red until its rerun ends.
    was_red = any(job.outcome is Outcome.FAILED and job.attempt < run.attempt for job in jobs)
    if run.outcome is Outcome.PASSED:
        was_rerun = any(each.result in failed_attempts.ENDED_RERUNS for each in attempts)
        yield Measure.RESCUED_RUNS if was_rerun else Measure.GREEN_RUNS, day, run.branch or "", 1
    elif was_red or run.outcome is Outcome.FAILED:
        yield Measure.RED_RUNS, day, run.branch or "", 1


def _cured_faults(jobs: Sequence[Any]) -> set[int]:
    """Return the machine faults whose job passed in a later attempt of the run."""
    passes = sorted((job.attempt, job.name) for job in jobs if job.outcome is Outcome.PASSED)
    last_pass = {name: attempt for attempt, name in passes}
    return {j.id for j in jobs if j.machine_fault and last_pass.get(j.name, 0) > j.attempt}


def _of_job(job: Any, *, cured: bool) -> Iterator[Count]:
    where = (job.at.date(), job.pool or "")
    yield Measure.JOBS, *where, 1
    if job.outcome is Outcome.FAILED:
        yield Measure.FAILED_SECONDS, *where, job.seconds
    if job.machine_fault:
        yield Measure.FAULTS, *where, 1
        yield Measure.CURED_FAULTS, *where, int(cured)
        yield Measure.FAULT_SECONDS, *where, job.seconds
        if job.runner:
            yield Measure.RUNNER_FAULTS, job.at.date(), job.runner, 1
