"""The health of runners and pools, worked out from the jobs that they ran."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import ColumnElement, select, true, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.tables import JobRow, OutageRow, RunRow, SightingRow
from bot.history.tables.actions import PastOutageRow
from bot.models.facts import JobAttempt
from bot.models.machines import Machines, RunnerJob
from bot.models.repos import Repo
from bot.triage.machines import SICK_AFTER, is_sick, streak

MAX_STREAK = 300  # This reaches past one large matrix and its rerun, to another change.


def machines_of(job: JobAttempt | JobRow) -> list[Machines]:
    pool = [Machines("pool", job.pool)] if job.pool else []
    return pool + ([Machines("runner", job.runner)] if job.runner else [])


async def current_faults(
    session: AsyncSession, installation: int, machines: Machines
) -> list[RunnerJob]:
    """Return the machine faults since the last job that had none, latest first."""
    return await _streak(session, installation, machines, true(), newest=True)


async def sick_pool(
    session: AsyncSession, installation: int, jobs: Iterable[JobAttempt]
) -> str | None:
    for pool in sorted({job.pool for job in jobs if job.pool}):
        if is_sick(await current_faults(session, installation, Machines("pool", pool))):
            return pool
    return None


async def ran_on_sick_machines(
    session: AsyncSession, repo: Repo, job: JobAttempt, fingerprint: str
) -> bool:
    """Say whether a job's fault is part of an outage, even one recognised later or now over.

    A single unrelated fault beside one change's many is chance, and makes no outage of them.
    """
    for machines in machines_of(job):
        faults = await _faults_around(session, repo.installation, machines, job.at)
        own = {fault.change for fault in faults if fault.run == job.run}
        others = [fault.run for fault in faults if fault.change not in own]
        alike = select(SightingRow.job_id).where(
            SightingRow.run_id.in_(others), SightingRow.fingerprint == fingerprint
        )
        if is_sick(faults) and (len(others) > 1 or await session.scalar(alike.limit(1))):
            return True
    return False


async def forget_faults(session: AsyncSession, repo_id: int, pull: int) -> None:
    """Stop a stranger's pull request from counting against the machines that it ran on."""
    its_runs = select(RunRow.id).filter_by(repo_id=repo_id, pull=pull)
    faults = update(JobRow).where(JobRow.run_id.in_(its_runs), JobRow.machine_fault == true())
    await session.execute(faults.values(machine_fault=None))


async def outages(session: AsyncSession, installation: int) -> list[OutageRow]:
    query = select(OutageRow).where(OutageRow.installation == installation)
    return list(await session.scalars(query.order_by(OutageRow.key)))


async def end_outage(session: AsyncSession, outage: OutageRow) -> None:
    """Delete an outage, and keep only which issue was about it."""
    if outage.issue is not None:
        onset = outage.faults[0]
        past = PastOutageRow(repo_id=onset.repo, key=outage.key, issue=outage.issue, at=onset.at)
        await session.merge(past)
    await session.delete(await session.merge(outage))


async def sick_at(
    session: AsyncSession, installation: int, at: datetime
) -> dict[Machines, list[RunnerJob]]:
    """Return the runners and pools that were sick at that time, with their faults until then."""
    faulty = select(JobRow).filter_by(installation=installation, machine_fault=True)
    latest = faulty.where(JobRow.at <= at).order_by(JobRow.at.desc()).limit(MAX_STREAK)
    suspects = {each for job in await session.scalars(latest) for each in machines_of(job)}
    faults = {
        each: await _streak(session, installation, each, JobRow.at <= at, newest=True)
        for each in suspects
    }
    return {each: found for each, found in faults.items() if is_sick(found)}


async def _faults_around(
    session: AsyncSession, installation: int, machines: Machines, at: datetime
) -> list[RunnerJob]:
    before = await _streak(session, installation, machines, JobRow.at <= at, newest=True)
    return before + await _streak(session, installation, machines, JobRow.at > at, newest=False)


async def _streak(
    session: AsyncSession,
    installation: int,
    machines: Machines,
    span: ColumnElement[bool],
    *,
    newest: bool,
) -> list[RunnerJob]:
    query = (
        select(
            *(JobRow.at, JobRow.repo_id, JobRow.pull, JobRow.sha, JobRow.run_id),
            *(JobRow.machine_fault, JobRow.name, JobRow.url),
        )
        .where(JobRow.installation == installation, span, JobRow.machine_fault.is_not(None))
        .where((JobRow.pool if machines.scope == "pool" else JobRow.runner) == machines.name)
        .order_by(JobRow.at.desc() if newest else JobRow.at, JobRow.machine_fault)
    )
    faults: list[RunnerJob] = []
    for limit in (SICK_AFTER, MAX_STREAK):  # Nearly every streak is short, so try a few rows first.
        faults = streak(
            RunnerJob(
                at=row.at,
                fault=row.machine_fault,
                repo=row.repo_id,
                run=row.run_id,
                pull=row.pull,
                sha=row.sha,
                job=row.name,
                url=row.url,
            )
            for row in await session.execute(query.limit(limit))
        )
        if len(faults) < limit:
            break
    return faults
