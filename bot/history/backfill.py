"""A backfill's progress. The command line and a server may work on one at the same time."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import delete, exists, func, select, true, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import clock
from bot.history.database import insert
from bot.history.tables import JobRow, PullRow, RunRow
from bot.history.tables.backfills import BackfillRow, BackfillRunRow, PastRunState
from bot.models.backfill import MAX_DAYS, Coverage
from bot.models.facts import LogState
from bot.models.repos import PullState
from bot.models.runs import Outcome, PastRun, Run

_TO_READ = (PastRunState.RETRYING, PastRunState.WAITING)


async def begin(session: AsyncSession, repo_id: int, *, since: datetime, until: datetime) -> None:
    """Start a backfill, or widen an unfinished one to this span. Hold the repository's lock.

    The whole span is listed again, since any of its runs may have been rerun.
    """
    row = await session.get(BackfillRow, repo_id)
    if row is None:
        session.add(row := BackfillRow(repo_id=repo_id, since=since))
    row.since = since if row.finished else min(since, row.since)
    row.until = row.listed_from = until
    row.listed_until, row.finished, row.problems = min(until, clock.now()), False, ()


async def save_listing(
    session: AsyncSession,
    repo_id: int,
    runs: Sequence[PastRun],
    *,
    span: tuple[datetime, datetime],
    problems: Sequence[str],
) -> None:
    """Record the runs that were listed for `span`. Hold the repository's lock."""
    row = await session.get_one(BackfillRow, repo_id)
    if row.finished or row.listed_from != span[1]:  # Another process listed it, or began again.
        return
    values = {
        past.ref: {"repo_id": repo_id, **vars(past.ref), "created_at": past.created_at}
        | {"state": PastRunState.WAITING, "version": past.version, "run": past.run}
        for past in runs
    }
    if values:
        listed = insert(session, BackfillRunRow)
        changes = {name: listed.excluded[name] for name in ("state", "version", "run")}
        await session.execute(
            listed.on_conflict_do_update(
                index_elements=["repo_id", "system", "locator"],
                set_=changes,
                where=BackfillRunRow.version != listed.excluded.version,
            ),
            list(values.values()),
            execution_options={"render_nulls": True},
        )
    row.listed_from, row.problems = span[0], tuple(dict.fromkeys([*row.problems, *problems]))


async def next_runs(
    session: AsyncSession, repo_id: int, *, since: datetime | None, limit: int
) -> list[BackfillRunRow]:
    """Return the newest runs to read. Those to retry come alone, as they share a count of tries."""
    query = select(BackfillRunRow).filter_by(repo_id=repo_id)
    query = query.where(BackfillRunRow.created_at >= since) if since else query
    # Runs of one second are told apart by the order in which they are stored.
    query = query.order_by(BackfillRunRow.created_at.desc(), BackfillRunRow.id).limit(limit)
    for state in _TO_READ:
        if rows := list(await session.scalars(query.filter_by(state=state))):
            return rows
    return []


async def mark(
    session: AsyncSession, past: BackfillRunRow, state: PastRunState, *, for_good: bool = True
) -> None:
    """Record what came of a run, unless a newer attempt of it has been listed meanwhile."""
    values: dict[str, object] = {"state": state}
    if state not in _TO_READ:
        values |= {"run": None, "version": past.version if for_good else ""}
    same = update(BackfillRunRow).filter_by(id=past.id, version=past.version)
    await session.execute(same.where(BackfillRunRow.state.in_(_TO_READ)).values(values))


async def has_whole(session: AsyncSession, row: RunRow, run: Run) -> bool:
    """Say whether a stored run is as far on as `run`, with no log left to ask for."""
    to_ask_for = JobRow.log.in_((LogState.WANTED, LogState.UNAVAILABLE))
    has_ended = row.outcome is not Outcome.PENDING
    is_current = (row.attempt, has_ended) >= (run.attempt, True)
    lacks_a_log = select(exists().where(JobRow.run_id == row.id, to_ask_for))
    return is_current and not await session.scalar(lacks_a_log)


async def finish(session: AsyncSession, repo_id: int) -> None:
    """Mark the backfill finished if no work is left in it. Hold the repository's lock."""
    row = await session.get_one(BackfillRow, repo_id)
    is_left = row.listed_from > row.since or await next_runs(session, repo_id, since=None, limit=1)
    if not (row.finished or is_left) and (totals := await coverage(session, repo_id)):
        row.listed, row.done, row.unread = totals.listed, totals.done, totals.unread
        row.finished = row.comments_stale = True
        too_old = BackfillRunRow.created_at < row.until - timedelta(days=MAX_DAYS)
        await session.execute(delete(BackfillRunRow).filter_by(repo_id=repo_id).where(too_old))


async def coverage(
    session: AsyncSession, repo_id: int, *, since: datetime | None = None
) -> Coverage | None:
    """Say how far the backfill has got, in its whole span or in the part from `since` on."""
    row = await session.get(BackfillRow, repo_id)
    if row is None:
        return None
    since, until = since or row.since, row.listed_until
    listed_from = max(row.listed_from, since)
    by_state = (
        select(BackfillRunRow.state, func.count(), func.max(BackfillRunRow.created_at))
        .where(BackfillRunRow.repo_id == repo_id, BackfillRunRow.created_at >= listed_from)
        .group_by(BackfillRunRow.state)
    )
    rows = (await session.execute(by_state)).all()
    counts = {state: count for state, count, _ in rows}
    newest_left = [at + timedelta(seconds=1) for state, _, at in rows if state in _TO_READ]
    return Coverage(
        since=since,
        read_from=min(max([listed_from, *newest_left]), until),
        until=until,
        is_listed=listed_from == since,
        listed=sum(counts.values()),
        read=counts.get(PastRunState.READ, 0),
        unread=counts.get(PastRunState.UNREAD, 0),
        problems=row.problems,
    )


async def with_stale_comments(session: AsyncSession) -> list[int]:
    query = select(BackfillRow.repo_id).where(BackfillRow.comments_stale == true())
    return list(await session.scalars(query))


async def mark_comments_fresh(session: AsyncSession, repo_id: int) -> None:
    await session.execute(
        update(BackfillRow).where(BackfillRow.repo_id == repo_id).values(comments_stale=False)
    )


async def commented_pulls(session: AsyncSession, repo_id: int) -> list[int]:
    """Return the open pull requests that have our comment, or would but for `observe` mode."""
    query = select(PullRow.number).where(
        PullRow.repo_id == repo_id,
        PullRow.state == PullState.OPEN,
        PullRow.comment_digest.is_not(None),
    )
    return sorted(await session.scalars(query))
