"""What ended before a repository last went from `observe` to `active`, and so causes no write.

The switch has no time on the CI's clock, and ours may differ. So the runs that had ended are
marked when we see the switch, and whatever comes to light later is dated against those runs.
"""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.tables import RepoRow, RunRow
from bot.history.tables.commands import OutboxRow
from bot.models.decisions import WriteState
from bot.models.runs import Outcome

MAX_CLOCK_ERROR = timedelta(days=1)  # A run stamped further ahead must not silence all others.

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
    repo.observing = observing


async def mark_if_late(session: AsyncSession, run: RunRow) -> None:
    """Mark a run that ended before the switch, though we heard of its end only afterwards."""
    if run.outcome is Outcome.PENDING or run.observed:
        return
    if await predates_the_switch(session, run.repo_id, run.at, RunRow.system == run.system):
        run.observed_attempt = run.attempt


async def predates_the_switch(
    session: AsyncSession, repo_id: int, moment: datetime, *clocks: ColumnElement[bool]
) -> bool:
    """Say whether a run that began after `moment` had ended by the switch."""
    later = select(RunRow.id).where(
        RunRow.repo_id == repo_id,
        RunRow.at > moment,
        RunRow.created_at > moment,
        RunRow.created_at < datetime.now(UTC) + MAX_CLOCK_ERROR,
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
