"""The experiments that people have requested, their minutes and their results."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, func, or_, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.tables import RunRow
from bot.history.tables.commands import ExperimentRow
from bot.models.decisions import WriteState
from bot.models.experiments import Experiment, ExperimentKind
from bot.models.repos import Repo
from bot.triage.experiments.heads import HeadSeen

MAX_SHOWN = 4  # A comment or an issue has room for one of each kind.
# A row that names no workflow is an earlier release's, and is not followed up. Its run had this.
SANITIZE_TIMEOUT = timedelta(hours=3)


async def update_experiment(session: AsyncSession, request: str, **values: object) -> None:
    await session.execute(update(ExperimentRow).where(ExperimentRow.id == request).values(values))


async def experiment_of_run(
    session: AsyncSession, repo_id: int, *, run: str, request: str | None
) -> ExperimentRow | None:
    """Find an experiment by its run's id or, until that is known, by the request in its title."""
    unclaimed = (ExperimentRow.id == request) & ExperimentRow.run.is_(None)
    return await session.scalar(
        select(ExperimentRow).where(
            ExperimentRow.repo_id == repo_id, or_(ExperimentRow.run == run, unclaimed)
        )
    )


async def unfinished(session: AsyncSession, repo_id: int) -> list[ExperimentRow]:
    """Return the experiments that are running, or about to be started."""
    query = select(ExperimentRow).where(ExperimentRow.repo_id == repo_id, _is_unfinished())
    return list(await session.scalars(query))


async def minutes_spent(session: AsyncSession, repo_id: int, *, since: datetime) -> int:
    """Add up the minutes of the experiments since then, and of any older one that still runs."""
    query = select(func.sum(ExperimentRow.minutes)).where(
        ExperimentRow.repo_id == repo_id,
        ExperimentRow.progress != WriteState.REFUSED,
        (ExperimentRow.asked_at > since) | _is_unfinished(),
    )
    return int(await session.scalar(query) or 0)


async def ended_on_branches(session: AsyncSession, repo_id: int) -> list[ExperimentRow]:
    """Return the ended experiments on a known bug that ran no pull request's code."""
    query = select(ExperimentRow).filter_by(repo_id=repo_id, pull=None, fork=False)
    has_ended = ExperimentRow.fingerprint.is_not(None), ExperimentRow.result.is_not(None)
    return list(await session.scalars(query.where(*has_ended).order_by(ExperimentRow.at)))


async def heads_tested(session: AsyncSession, repo_id: int, pull: int) -> list[HeadSeen]:
    """Return the head that each run of a pull request was started for."""
    query = select(RunRow.created_at, RunRow.pull_head).filter_by(repo_id=repo_id, pull=pull)
    return [HeadSeen(at, sha) for at, sha in await session.execute(query) if sha]


async def of_pull(
    session: AsyncSession, repo: Repo, number: int, sha: str
) -> tuple[Experiment, ...]:
    return await _latest(session, repo, (ExperimentRow.pull == number) & (ExperimentRow.sha == sha))


async def of_issue(
    session: AsyncSession,
    repo: Repo,
    number: int | None,
    *,
    tests: Collection[str],
    fingerprints: Collection[str],
) -> tuple[Experiment, ...]:
    """Return the ended experiments on an issue's bugs or tests. A fork can forge its own."""
    its_own: ColumnElement[bool] = ExperimentRow.test.in_(tests)
    if number is not None:
        its_own |= ExperimentRow.issue == number
    concerned = ExperimentRow.fingerprint.in_(fingerprints) | (
        (ExperimentRow.kind == ExperimentKind.SANITIZE) & its_own
    )
    # Bisecting a pull request's own commits says nothing of where its base got the bug.
    of_a_change = (ExperimentRow.kind == ExperimentKind.BISECT) & ExperimentRow.pull.is_not(None)
    has_ended = ExperimentRow.result.is_not(None)
    return await _latest(session, repo, concerned & has_ended & ~ExperimentRow.fork & ~of_a_change)


def as_experiment(row: ExperimentRow, repo: Repo) -> Experiment:
    return Experiment(
        kind=row.kind,
        test=row.test,
        fingerprint=row.fingerprint,
        sha=row.sha,
        before=row.before_sha,
        pull=row.pull,
        fork=row.fork,
        url=row.url,
        repo_url=repo.url,
        result=row.result,
    )


def _is_unfinished() -> ColumnElement[bool]:
    is_recent = ExperimentRow.at > datetime.now(UTC) - SANITIZE_TIMEOUT
    return (
        ExperimentRow.result.is_(None)
        & (ExperimentRow.progress != WriteState.REFUSED)
        & (ExperimentRow.workflow.is_not(None) | is_recent)
    )


async def _latest(
    session: AsyncSession, repo: Repo, concerned: ColumnElement[bool]
) -> tuple[Experiment, ...]:
    """Return the latest few, those that showed something first. No later try hides one of those."""
    rows = await session.scalars(
        select(ExperimentRow)
        .where(ExperimentRow.repo_id == repo.id, ExperimentRow.progress == WriteState.SENT)
        .where(concerned)
        .order_by(ExperimentRow.at)
    )
    latest: dict[tuple[object, ...], Experiment] = {}
    for each in (as_experiment(row, repo) for row in rows):
        subject = (each.kind, each.test or each.fingerprint, each.sha)
        latest.pop((*subject, False), None)
        latest.pop((*subject, _showed_something(each)), None)
        latest[*subject, _showed_something(each)] = each
    return tuple(sorted(latest.values(), key=_showed_something)[::-1][:MAX_SHOWN])


def _showed_something(experiment: Experiment) -> bool:
    result = experiment.result
    return result is not None and bool(result.findings or result.tally.failures or result.culprit)
