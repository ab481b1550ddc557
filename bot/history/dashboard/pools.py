"""Runner pools and their machine faults.

A pool serves a whole installation, whose other repositories the viewer may have no right to see.
So every count and job here is this repository's own. Only `sick` reflects the other repositories.
"""

from dataclasses import dataclass

from sqlalchemy import func, select

from bot.history import machines, privacy
from bot.history.dashboard.jobs import JobLine, job_lines
from bot.history.health.scope import Day, Page, Paging, Scope, hours
from bot.history.tables import JobRow
from bot.history.tables.daily_counts import IS_FAULT, DailyCountRow, Measure
from bot.models.machines import Machines
from bot.triage.machines import is_sick

MAX_POOLS = 50
MAX_RUNNERS = 10


@dataclass(frozen=True, kw_only=True)
class Pool:
    name: str | None
    """The pool's name, or None for the jobs whose CI system names no pool."""
    jobs: int
    faults: int
    job_hours: float
    """The job-hours lost to those faults."""
    sick: bool


@dataclass(frozen=True)
class FaultyRunner:
    name: str
    faults: int
    sick: bool


@dataclass(frozen=True, kw_only=True)
class Pools:
    pools: list[Pool]
    runners: list[FaultyRunner]
    """The runners with the most faults, leaving out those that had only one."""
    trend: list[Day]
    faults: Page[JobLine]


async def pools(scope: Scope, paging: Paging) -> Pools:
    ids = await scope.session.scalars(
        select(JobRow.id)
        .where(JobRow.repo_id == scope.repo.id, IS_FAULT)
        .order_by(JobRow.at.desc(), JobRow.id.desc())
        .offset(paging.offset)
        .limit(paging.limit)
    )
    faults = await job_lines(scope, list(ids))
    return Pools(
        pools=await _pools(scope),
        runners=await _runners(scope),
        trend=await trend(scope),
        faults=paging.of(list(faults.values())),
    )


async def trend(scope: Scope) -> list[Day]:
    return await scope.daily({"faults": Measure.FAULTS})


async def _pools(scope: Scope) -> list[Pool]:
    totals = await scope.totals(Measure.JOBS, Measure.FAULTS, Measure.FAULT_SECONDS)
    worst = sorted(totals, key=lambda name: (-totals[name][Measure.FAULTS], name))[:MAX_POOLS]
    found = [
        Pool(
            name=await _name(scope, Machines("pool", name), rank) if name else None,
            jobs=totals[name][Measure.JOBS],
            faults=totals[name][Measure.FAULTS],
            job_hours=hours(totals[name][Measure.FAULT_SECONDS]),
            sick=await _is_sick(scope, Machines("pool", name)),
        )
        for rank, name in enumerate(worst, 1)
    ]
    return sorted(found, key=lambda pool: not pool.sick)


async def _runners(scope: Scope) -> list[FaultyRunner]:
    total = func.sum(DailyCountRow.value)
    rows = await scope.session.execute(
        select(DailyCountRow.name, total)
        .where(scope.counted(Measure.RUNNER_FAULTS))
        .group_by(DailyCountRow.name)
        .having(total > 1)
        .order_by(total.desc(), DailyCountRow.name)
        .limit(MAX_RUNNERS)
    )
    worst = [(Machines("runner", name), int(faults)) for name, faults in rows]
    return [
        FaultyRunner(await _name(scope, runner, rank), faults, await _is_sick(scope, runner))
        for rank, (runner, faults) in enumerate(worst, 1)
    ]


async def _name(scope: Scope, which: Machines, rank: int) -> str:
    repo, withheld = scope.repo, scope.withheld
    is_public = await privacy.may_name(scope.session, repo.id, repo.installation, which, withheld)
    return which.name if is_public else f"private {which.scope} {rank}"


async def _is_sick(scope: Scope, which: Machines) -> bool:
    return is_sick(await machines.current_faults(scope.session, scope.repo.installation, which))
