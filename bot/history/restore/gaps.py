"""The time before a server's start that the database knows nothing of.

Nothing marks a database as restored. After an ordinary stop nothing was done in the gap, but after
a restore everything was, and only GitHub can tell the two apart.
"""

from datetime import UTC, datetime, timedelta

from sqlalchemy import func, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import repos
from bot.history.database import upsert
from bot.history.maintenance.recovery import NO_REPO
from bot.history.tables import RepoRow, RunRow
from bot.history.tables.backfills import BackfillRow
from bot.history.tables.maintenance import GapRow
from bot.history.tables.workers import DeliveryRow, HealthCheckRow
from bot.models.repos import Repo
from bot.models.runs import RED, RunRef

MAX_CATCH_UP = timedelta(hours=1)  # If catching up is stuck, writes go on without it after this.
# One call nearly always tells a restart from a restore. After this long, GitHub must be failing.
MAX_LOOK = timedelta(seconds=5)


async def note_start(session: AsyncSession) -> bool:
    """Record the gap that ends now. Return False for a database that has never been served."""
    signs_of_life = [
        await session.scalar(select(func.max(column)))
        for column in (DeliveryRow.at, HealthCheckRow.at)
    ]
    last_alive, now = max(filter(None, signs_of_life), default=None), datetime.now(UTC)
    if last_alive is None:
        return False
    earlier = await session.get(GapRow, NO_REPO)
    since = earlier.since if earlier and earlier.is_open else min(last_alive, now)
    await upsert(session, GapRow, repo_id=NO_REPO, since=since, until=now, is_open=True, lost=False)
    return True


async def note_pass(session: AsyncSession, *, since: datetime) -> None:
    """Record that a pass of `sync` begins. Its history may always be an old copy, or a new one."""
    now = datetime.now(UTC)
    await upsert(session, GapRow, repo_id=NO_REPO, since=since, until=now, is_open=False, lost=True)


async def note_loss(
    session: AsyncSession, repo_id: int, since: datetime, until: datetime, *, proven: bool
) -> None:
    """Record that a repository has to catch up. Unless a loss is `proven`, it is a precaution."""
    earlier = await session.get(GapRow, repo_id)
    if earlier and earlier.is_open:
        since, proven = min(since, earlier.since), proven or earlier.lost
    await upsert(
        session, GapRow, repo_id=repo_id, since=since, until=until, is_open=True, lost=proven
    )


async def close(session: AsyncSession, repo_id: int, *, lost: bool) -> None:
    ours = update(GapRow).filter_by(repo_id=repo_id)
    await session.execute(ours.values(is_open=False, lost=lost))


async def served_repos(session: AsyncSession) -> list[Repo]:
    rows = await session.scalars(select(RepoRow).where(RepoRow.removed_at.is_(None)))
    return [repos.as_repo(row) for row in rows]


async def open_repos(session: AsyncSession) -> list[int]:
    query = select(GapRow.repo_id).where(GapRow.is_open, GapRow.repo_id != NO_REPO)
    return list(await session.scalars(query))


async def is_backfilling(session: AsyncSession) -> bool:
    """Say whether a repository that is catching up still has runs to learn."""
    its_backfill = select(BackfillRow.repo_id).join(GapRow, GapRow.repo_id == BackfillRow.repo_id)
    served = its_backfill.join(RepoRow, RepoRow.id == GapRow.repo_id).filter_by(removed_at=None)
    return bool(await session.scalar(served.where(GapRow.is_open, ~BackfillRow.finished)))


async def catching_up_for(session: AsyncSession, repo_id: int) -> timedelta | None:
    """Return how long a repository has been catching up, or None if it is not."""
    query = select(GapRow.until).where(GapRow.repo_id.in_((NO_REPO, repo_id)), GapRow.is_open)
    began = min(filter(_is_recent, await session.scalars(query)), default=None)
    return None if began is None else datetime.now(UTC) - began


async def is_a_precaution(session: AsyncSession, repo_id: int) -> bool:
    """Say whether a repository is held only because GitHub has not ruled out a loss."""
    whole, own = await session.get(GapRow, NO_REPO), await session.get(GapRow, repo_id)
    if whole and whole.is_open and datetime.now(UTC) - whole.until < MAX_LOOK:
        return False
    return not (own and own.is_open and own.lost)


async def doubt_since(session: AsyncSession, at: datetime) -> datetime | None:
    """If what was asked for `at` that time may have been done and forgotten, say since when."""
    gap = await session.get(GapRow, NO_REPO)
    if gap and (at <= gap.until or ((gap.is_open or gap.lost) and _is_recent(gap.until))):
        return min(at, gap.since)
    return None


async def unheard_failures(session: AsyncSession, repo_id: int, since: datetime) -> list[RunRef]:
    """Return the red runs that have ended since then, and that only a backfill has shown us."""
    red = RunRow.repo_id == repo_id, RunRow.at >= since, RunRow.outcome.in_(RED), RunRow.backfilled
    return [row.run.ref for row in await session.scalars(select(RunRow).where(*red))]


def _is_recent(until: datetime) -> bool:
    return abs(datetime.now(UTC) - until) < MAX_CATCH_UP
