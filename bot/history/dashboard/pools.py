"""Runner pools and their machine faults.

A pool serves a whole installation, whose other repositories the viewer may have no right to see.
So every count, job and issue here is this repository's own. Only `sick` and `alerted` reflect the
other repositories.

A pool's or a runner's page is addressed by one of its faults, since its name may be private.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, Select, select

from bot.history import machines, privacy
from bot.history.dashboard.jobs import JobLine, job_lines
from bot.history.health.scope import Day, Page, Paging, Scope, hours
from bot.history.tables import JobRow, OutageRow
from bot.history.tables.actions import PastOutageRow
from bot.history.tables.daily_counts import IS_FAULT, Measure
from bot.models.machines import Machines
from bot.triage.machines import is_sick

MAX_POOLS = 50
MAX_RUNNERS = 10
MAX_PAST_ALERTS = 10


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
    worst = _ranked({name: counts[Measure.FAULTS] for name, counts in totals.items()})
    found = [
        _pool(await _health(scope, Machines("pool", name), worst, outages), totals[name])
        for name in list(worst)[:MAX_POOLS]
    ]
    runners = await _faults_by_name(scope, "runner")
    return Pools(
        pools=sorted(found, key=lambda pool: not pool.sick),
        runners=[
            await _health(scope, Machines("runner", name), runners, outages)
            for name in list(runners)[:MAX_RUNNERS]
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
    return MachinesPage(
        kind=kind,
        machines=await _health(scope, which, await _faults_by_name(scope, kind), outages),
        faults=await _faults(scope, paging, _ran_on(which)),
    )


async def trend(scope: Scope) -> list[Day]:
    return await scope.daily({"faults": Measure.FAULTS})


async def _faults_by_name(scope: Scope, kind: Literal["pool", "runner"]) -> dict[str, int]:
    measure = Measure.FAULTS if kind == "pool" else Measure.RUNNER_FAULTS
    return _ranked({name: each[measure] for name, each in (await scope.totals(measure)).items()})


def _ranked(faults: dict[str, int]) -> dict[str, int]:
    return dict(sorted(faults.items(), key=lambda each: (-each[1], each[0])))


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
