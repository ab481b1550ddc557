"""What ended before a repository last went from `observe` to `active`, and so causes no write.

The switch has no time on the CI's clock, and ours may differ. So the runs that had ended are
marked when we see the switch, and whatever comes to light later is dated against those runs, and
against the events that were sent before the switch.
"""

from collections.abc import Callable, Collection
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import clock
from bot.history.tables import RepoRow, RunRow
from bot.history.tables.commands import OutboxRow
from bot.history.tables.maintenance import FailedDeliveryRow
from bot.models.decisions import WriteState
from bot.models.runs import Outcome

_IS_OBSERVED = RunRow.observed_attempt == RunRow.attempt


async def record_mode(session: AsyncSession, repo_id: int, *, observing: bool) -> None:
    """Record a switch of mode, unless another worker has. Hold the repository's lock."""
    repo = await session.get_one(RepoRow, repo_id)
    if repo.observing and not observing:
        ended = RunRow.repo_id == repo_id, RunRow.outcome != Outcome.PENDING
        unmarked = RunRow.observed_attempt.is_distinct_from(RunRow.attempt)
        unsent = OutboxRow.repo_id == repo_id, OutboxRow.progress == WriteState.DUE
        for statement in (
            update(RunRow).where(*ended, unmarked).values(observed_attempt=RunRow.attempt),
            update(OutboxRow).where(*unsent).values(progress=WriteState.REFUSED),
        ):
            await session.execute(statement, execution_options={"synchronize_session": False})
        repo.activated_at = datetime.now(UTC)
    repo.observing = observing


async def failed_before_the_switch(
    session: AsyncSession, repo_id: int, guid: str, theirs: Callable[[datetime], datetime]
) -> bool:
    """Say whether GitHub had tried to deliver an event by the switch. `theirs` is its clock."""
    first = await session.scalar(select(func.min(FailedDeliveryRow.at)).filter_by(guid=guid))
    if first is None:
        return False
    repo = await session.get_one(RepoRow, repo_id)
    return repo.observing or (repo.activated_at is not None and first <= theirs(repo.activated_at))


async def record_event(session: AsyncSession, repo_id: int, at: datetime) -> None:
    """Record the time of an event from observe mode, since whatever had ended by then was too."""
    if at < clock.horizon():  # A time in the future would silence every later run.
        is_later = RepoRow.observed_until.is_(None) | (RepoRow.observed_until < at)
        statement = update(RepoRow).where(RepoRow.id == repo_id, is_later).values(observed_until=at)
        await session.execute(statement, execution_options={"synchronize_session": False})


async def mark_if_late(session: AsyncSession, run: RunRow) -> None:
    """Mark a run that ended before the switch, though we heard of its end only afterwards."""
    if run.outcome is Outcome.PENDING or run.observed:
        return
    if await predates_the_switch(session, run.repo_id, run.at, RunRow.system == run.system):
        run.observed_attempt = run.attempt


async def predates_the_switch(
    session: AsyncSession, repo_id: int, moment: datetime, *clocks: ColumnElement[bool]
) -> bool:
    """Say whether an event or a whole run came between `moment` and the switch."""
    repo = await session.get_one(RepoRow, repo_id)
    # GitHub's times are in whole seconds, and those of Jenkins and Buildkite are not.
    until = None if repo.observing else repo.observed_until
    if until and moment.replace(microsecond=0) <= until:
        return True
    later = select(RunRow.id).where(
        RunRow.repo_id == repo_id,
        RunRow.at > moment,
        RunRow.created_at > moment,
        RunRow.created_at < clock.horizon(),
        # These two kinds of run are stored without a look at the config file.
        RunRow.outcome != Outcome.SKIPPED,
        ~RunRow.backfilled,
        _IS_OBSERVED,
        *clocks,
    )
    return await session.scalar(later.limit(1)) is not None


async def among(session: AsyncSession, run_ids: Collection[int]) -> set[int]:
    """Return those of the runs whose latest attempt ended before the switch."""
    return set(await session.scalars(select(RunRow.id).where(RunRow.id.in_(run_ids), _IS_OBSERVED)))
