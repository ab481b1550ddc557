"""A repository's health at a glance."""

from collections import Counter
from dataclasses import dataclass

from bot.config import Config
from bot.history.dashboard.record import Figures, Reruns, figures
from bot.history.health import broken
from bot.history.health.failures import Failure, Show, ranking
from bot.history.health.scope import Day, Page, Paging, Scope, hours
from bot.history.tables.daily_counts import DailyCountRow, Measure

WORST_FEW = Paging(page=1, size=5)

_RUNS = {"green": Measure.GREEN_RUNS, "rescued": Measure.RESCUED_RUNS, "red": Measure.RED_RUNS}


@dataclass(frozen=True)
class Runs:
    green: int
    rescued: int
    """The runs that were green only after a rerun."""
    red: int

    @property
    def total(self) -> int:
        return self.green + self.rescued + self.red


@dataclass(frozen=True, kw_only=True)
class Overview:
    latest_runs: list[broken.LatestRun]
    broken: Page[broken.Breakage]
    in_green_jobs: Page[Failure]
    flaky: Page[Failure]
    branch_runs: Runs
    pull_runs: Runs
    branch_trend: list[Day]
    pull_trend: list[Day]
    automatic_reruns: Reruns
    requested_reruns: Reruns
    record: Figures
    failed_job_hours: float
    machine_fault_hours: float


async def overview(scope: Scope, config: Config, paging: Paging) -> Overview:
    health = await broken.branch_health(scope, config)
    breakages = await broken.breakages(scope, health, offset=paging.offset, limit=paging.limit)
    runs = await scope.totals(*_RUNS.values())
    on_pulls = runs.pop("", Counter())
    record = await figures(scope)
    by_pool = await scope.totals(Measure.FAILED_SECONDS, Measure.FAULT_SECONDS)
    seconds = sum(by_pool.values(), Counter[Measure]())
    return Overview(
        latest_runs=health.latest_runs,
        broken=paging.of(breakages),
        in_green_jobs=(await ranking(scope, Show.GREEN, WORST_FEW)).failures,
        flaky=(await ranking(scope, Show.FLAKY, WORST_FEW)).failures,
        branch_runs=_runs(sum(runs.values(), Counter[Measure]())),
        pull_runs=_runs(on_pulls),
        branch_trend=await branch_trend(scope),
        pull_trend=await pull_trend(scope),
        automatic_reruns=record.automatic_reruns,
        requested_reruns=record.requested_reruns,
        record=record,
        failed_job_hours=hours(seconds[Measure.FAILED_SECONDS]),
        machine_fault_hours=hours(seconds[Measure.FAULT_SECONDS]),
    )


async def branch_trend(scope: Scope) -> list[Day]:
    return await scope.daily(_RUNS, DailyCountRow.name != "")


async def pull_trend(scope: Scope) -> list[Day]:
    return await scope.daily(_RUNS, DailyCountRow.name == "")


def _runs(counts: Counter[Measure]) -> Runs:
    return Runs(**{label: counts[measure] for label, measure in _RUNS.items()})
