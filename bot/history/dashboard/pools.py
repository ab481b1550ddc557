"""Runner pools and their machine faults.

A pool serves a whole installation, whose other repositories the viewer may have no right to see.
So every count, job and issue here is this repository's own. Only `sick` and `alerted` reflect the
other repositories.

A pool's or a runner's page is addressed by one of its faults, since its name may be private.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, Select, func, select

from bot.history import machines, privacy
from bot.history.dashboard.jobs import JobLine, job_lines
from bot.history.health.scope import Day, Page, Paging, Scope, hours
from bot.history.tables import JobRow, OutageRow
from bot.history.tables.actions import PastOutageRow
from bot.history.tables.daily_counts import IS_FAULT, DailyCountRow, Measure
from bot.models.machines import Machines
from bot.triage.machines import is_sick

MAX_POOLS = 50
MAX_RUNNERS = 10
MAX_PAST_ALERTS = 10

_FAULTS = {"pool": Measure.FAULTS, "runner": Measure.RUNNER_FAULTS}


@dataclass(frozen=True, kw_only=True)
class Alert:
    """The issue about an outage."""

    number: int
    url: str
    at: datetime
    recovered: bool


@dataclass(frozen=True, kw_only=True)
class Health:
    """What is known of a pool or a runner."""

    name: str | None
    """It is None for the jobs whose CI system names no pool."""
    faults: int
    sick: bool
    alerted: bool
    """Its present outage has had an alert, which may be in Slack or in another repository."""
    alerts: list[Alert]
    """This repository's issues about its outages, latest first."""
    page: str | None
    """The path of its own page, after the repository's. It has none until it has had a fault."""


@dataclass(frozen=True, kw_only=True)
class Pool(Health):
    jobs: int
    cured: int
    """The faults whose job passed on a rerun."""
    job_hours: float
    """The job-hours lost to its faults."""


@dataclass(frozen=True, kw_only=True)
class Fault(JobLine):
    pool_page: str
    runner_page: str | None


@dataclass(frozen=True, kw_only=True)
class Pools:
    pools: list[Pool]
    runners: list[Health]
    """The runners with the most faults, leaving out those that had only one."""
    trend: list[Day]
    faults: Page[Fault]


@dataclass(frozen=True, kw_only=True)
class MachinesPage:
    kind: Literal["pool", "runner"]
    machines: Health
    faults: Page[Fault]


async def pools(scope: Scope, paging: Paging) -> Pools:
    outages = await machines.outages(scope.session, scope.repo.installation)
    totals = await scope.totals(
        Measure.JOBS, Measure.FAULTS, Measure.CURED_FAULTS, Measure.FAULT_SECONDS
    )
    worst = await _most_faults(scope, "pool")
    worst |= {name: 0 for name in sorted(totals) if not totals[name][Measure.FAULTS]}
    found = [
        _pool(await _health(scope, Machines("pool", name), worst, outages), totals[name])
        for name in list(worst)[:MAX_POOLS]
    ]
    runners = await _most_faults(scope, "runner")
    return Pools(
        pools=sorted(found, key=lambda pool: not pool.sick),
        runners=[
            await _health(scope, Machines("runner", name), runners, outages)
            for name in runners
            if runners[name] > 1
        ],
        trend=await trend(scope),
        faults=await _faults(scope, paging),
    )


async def machines_page(
    scope: Scope, kind: Literal["pool", "runner"], fault: int, paging: Paging
) -> MachinesPage | None:
    """Describe the pool or the runner that had a fault, which is given as its job's row."""
    job = await scope.session.get(JobRow, fault)
    if job is None or job.repo_id != scope.repo.id or not job.machine_fault:
        return None
    which = Machines(kind, (job.pool if kind == "pool" else job.runner) or "")
    if kind == "runner" and not which.name:
        return None
    outages = await machines.outages(scope.session, scope.repo.installation)
    health = await _health(scope, which, await _most_faults(scope, kind), outages)
    totals = await scope.totals(_FAULTS[kind], names=[which.name])  # It may be below the ranking.
    return MachinesPage(
        kind=kind,
        machines=replace(health, faults=totals[which.name][_FAULTS[kind]]),
        faults=await _faults(scope, paging, _ran_on(which)),
    )


async def trend(scope: Scope) -> list[Day]:
    return await scope.daily({"faults": Measure.FAULTS})


async def _most_faults(scope: Scope, kind: Literal["pool", "runner"]) -> dict[str, int]:
    """Rank the pools or runners with the most faults. A private one is named after its rank."""
    total = func.sum(DailyCountRow.value)
    rows = await scope.session.execute(
        select(DailyCountRow.name, total)
        .where(scope.counted(_FAULTS[kind]))
        .group_by(DailyCountRow.name)
        .order_by(total.desc(), DailyCountRow.name)
        .limit(MAX_POOLS if kind == "pool" else MAX_RUNNERS)
    )
    return {name: int(faults) for name, faults in rows}


def _pool(health: Health, counts: Counter[Measure]) -> Pool:
    return Pool(
        **vars(health),
        jobs=counts[Measure.JOBS],
        cured=counts[Measure.CURED_FAULTS],
        job_hours=hours(counts[Measure.FAULT_SECONDS]),
    )


async def _health(
    scope: Scope, which: Machines, ranking: dict[str, int], outages: Sequence[OutageRow]
) -> Health:
    session, repo = scope.session, scope.repo
    latest = _latest_faults(scope, _ran_on(which)).with_only_columns(JobRow.id, JobRow.pool)
    fault = (await session.execute(latest.limit(1))).first()
    sick = is_sick(await machines.current_faults(session, repo.installation, which))
    # A runner that falls sick with its pool has no outage of its own.
    its_pool = Machines("pool", fault.pool or "") if fault and sick else None
    by_machines = {each.machines: each for each in outages}
    outage = by_machines.get(which) or (by_machines.get(its_pool) if its_pool else None)
    return Health(
        name=await _name(scope, which, ranking) if which.name else None,
        faults=ranking.get(which.name, 0),
        sick=sick,
        alerted=outage is not None and outage.alerted,
        alerts=await _alerts(scope, which, outage) if fault else [],
        page=_path(which.scope, fault.id) if fault else None,
    )


async def _name(scope: Scope, which: Machines, ranking: dict[str, int]) -> str:
    repo, withheld = scope.repo, scope.withheld
    if await privacy.may_name(scope.session, repo.id, repo.installation, which, withheld):
        return which.name
    rank = f" {list(ranking).index(which.name) + 1}" if which.name in ranking else ""
    return f"private {which.scope}{rank}"


async def _alerts(scope: Scope, which: Machines, outage: OutageRow | None) -> list[Alert]:
    def alert(number: int, at: datetime, *, recovered: bool) -> Alert:
        url = f"{scope.repo.url}/issues/{number}"
        return Alert(number=number, url=url, at=at, recovered=recovered)

    query = select(PastOutageRow).filter_by(repo_id=scope.repo.id, key=which.key)
    past = await scope.session.scalars(
        query.order_by(PastOutageRow.issue.desc()).limit(MAX_PAST_ALERTS)
    )
    found = [alert(each.issue, each.at, recovered=True) for each in past]
    if outage and outage.issue and outage.faults[0].repo == scope.repo.id:
        found.insert(0, alert(outage.issue, outage.faults[0].at, recovered=False))
    return found


async def _faults(scope: Scope, paging: Paging, *which: ColumnElement[bool]) -> Page[Fault]:
    query = _latest_faults(scope, *which).offset(paging.offset).limit(paging.limit)
    runners = dict((await scope.session.execute(query)).all())
    faults = [
        Fault(
            **vars(line),
            pool_page=_path("pool", job_id),
            runner_page=_path("runner", job_id) if runners[job_id] else None,
        )
        for job_id, line in (await job_lines(scope, list(runners))).items()
    ]
    return paging.of(faults)


def _latest_faults(scope: Scope, *which: ColumnElement[bool]) -> Select[int, str | None]:
    query = select(JobRow.id, JobRow.runner).where(JobRow.repo_id == scope.repo.id, IS_FAULT)
    return query.where(*which).order_by(JobRow.at.desc(), JobRow.id.desc())


def _ran_on(which: Machines) -> ColumnElement[bool]:
    column = JobRow.pool if which.scope == "pool" else JobRow.runner
    return column == which.name if which.name else column.is_(None)


def _path(kind: str, fault: int) -> str:
    return f"/pools/{kind}-of/{fault}"
