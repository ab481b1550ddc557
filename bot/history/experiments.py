"""The sanitizer runs that people have requested, and their results."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, or_, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.tables.commands import ExperimentRow
from bot.models.decisions import WriteState
from bot.models.experiments import SanitizerRun

MAX_SANITIZER_RUNS = 3  # One comment or issue shows at most this many.


async def update_experiment(session: AsyncSession, request: str, **values: object) -> None:
    await session.execute(update(ExperimentRow).where(ExperimentRow.id == request).values(values))


async def experiment_of_run(
    session: AsyncSession, repo_id: int, *, run: str, request: str
) -> ExperimentRow | None:
    """Find an experiment by its run's id or, until that is known, by the request in its title."""
    unclaimed = (ExperimentRow.id == request) & ExperimentRow.run.is_(None)
    return await session.scalar(
        select(ExperimentRow).where(
            ExperimentRow.repo_id == repo_id, or_(ExperimentRow.run == run, unclaimed)
        )
    )


async def running_experiments(
    session: AsyncSession, repo_id: int, sha: str, *, since: datetime
) -> list[ExperimentRow]:
    query = select(ExperimentRow).where(
        ExperimentRow.repo_id == repo_id,
        ExperimentRow.sha == sha,
        ExperimentRow.at > since,
        ExperimentRow.progress == WriteState.SENT,
        ExperimentRow.result.is_(None),
    )
    return list(await session.scalars(query))


async def sanitizer_runs_of_pull(
    session: AsyncSession, repo_id: int, number: int, sha: str
) -> tuple[SanitizerRun, ...]:
    return await _sanitizer_runs(
        session, repo_id, (ExperimentRow.pull == number) & (ExperimentRow.sha == sha)
    )


async def sanitizer_runs_of_issue(
    session: AsyncSession, repo_id: int, number: int | None, tests: Collection[str]
) -> tuple[SanitizerRun, ...]:
    """Return the ended runs that were requested on an issue, or that ran one of its tests."""
    concerned: ColumnElement[bool] = ExperimentRow.test.in_(tests)
    if number is not None:
        concerned = concerned | (ExperimentRow.issue == number)
    return await _sanitizer_runs(session, repo_id, concerned & ExperimentRow.result.is_not(None))


async def _sanitizer_runs(
    session: AsyncSession, repo_id: int, concerned: ColumnElement[bool]
) -> tuple[SanitizerRun, ...]:
    """Return the latest few sanitizer runs, putting those that found a fault first."""
    rows = await session.scalars(
        select(ExperimentRow)
        .where(
            ExperimentRow.repo_id == repo_id, ExperimentRow.progress == WriteState.SENT, concerned
        )
        .order_by(ExperimentRow.at)
    )
    latest: dict[tuple[str, str, bool], SanitizerRun] = {}
    for row in rows:
        run = SanitizerRun(
            test=row.test, sha=row.sha, pull=row.pull, url=row.url, result=row.result
        )
        key = (row.test, row.sha, _found_a_fault(run))
        latest.pop(key, None)
        latest[key] = run
    ranked = sorted(latest.values(), key=_found_a_fault)[::-1]
    return tuple(ranked[:MAX_SANITIZER_RUNS])


def _found_a_fault(run: SanitizerRun) -> bool:
    return bool(run.result and run.result.findings)
