"""Requests from people, the reruns and sanitizer runs that they ask for, and our posts."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, delete, func, or_, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.database import insert
from bot.history.tables import RepoRow
from bot.history.tables.commands import (
    AlertRow,
    PostRow,
    Progress,
    RequestRow,
    RulingRow,
    SanitizeRow,
    WishRow,
)
from bot.models.messages import Address, Message
from bot.models.sanitizing import SanitizerRun

KEEP = timedelta(days=45)  # past the time for which a run can be rerun, or a webhook sent again
MOST_SANITIZER_RUNS = 3  # shown in one report or issue


async def repo_named(session: AsyncSession, name: str) -> RepoRow | None:
    return await session.scalar(
        select(RepoRow).where(
            func.lower(RepoRow.name) == name.lower(), RepoRow.removed_at.is_(None)
        )
    )


async def strangers_requests(
    session: AsyncSession,
    *,
    since: datetime,
    repo_id: int | None = None,
    person: str | None = None,
) -> list[RequestRow]:
    """Those from people without write access, in a repository or by one person."""
    whose = RequestRow.person == person if person else RequestRow.repo_id == repo_id
    query = select(RequestRow).where(whose, RequestRow.heard_at > since, ~RequestRow.can_write)
    return list(await session.scalars(query))


async def take_ruling(
    session: AsyncSession, repo_id: int, fingerprint: str, subject: str, at: datetime
) -> bool:
    """False if a later command has already settled it."""
    last = await session.get(RulingRow, (repo_id, fingerprint, subject))
    if last is not None and last.at > at:
        return False
    await session.merge(RulingRow(repo_id=repo_id, fingerprint=fingerprint, subject=subject, at=at))
    return True


async def add_post(
    session: AsyncSession,
    key: str,
    to: Address,
    message: Message,
    *,
    topic: str,
    repo_id: int | None,
) -> None:
    """The first words stored under a key stand."""
    statement = insert(session, PostRow).values(
        key=key,
        topic=topic,
        repo_id=repo_id,
        at=datetime.now(UTC),
        to=to,
        message=message,
        progress=Progress.DUE,
    )
    await session.execute(statement.on_conflict_do_nothing(index_elements=["key"]))


async def posts(session: AsyncSession, topic: str) -> list[PostRow]:
    query = select(PostRow).where(PostRow.topic == topic)
    return list(await session.scalars(query.order_by(PostRow.id)))


async def update_post(session: AsyncSession, post_id: int, **values: object) -> None:
    await session.execute(update(PostRow).where(PostRow.id == post_id).values(**values))


async def unsent_topics(session: AsyncSession, prefix: str) -> list[str]:
    unsent = PostRow.progress.in_((Progress.DUE, Progress.IN_DOUBT))
    query = select(PostRow.topic).where(unsent, PostRow.topic.startswith(prefix, autoescape=True))
    return sorted(set(await session.scalars(query)))


async def wishes(session: AsyncSession, run_id: int) -> list[WishRow]:
    """Oldest first, the settled too."""
    query = select(WishRow).where(WishRow.run_id == run_id)
    return list(await session.scalars(query.order_by(WishRow.at, WishRow.key)))


async def has_open_wish(session: AsyncSession, run_id: int) -> bool:
    query = select(WishRow.key).where(WishRow.run_id == run_id, ~WishRow.settled)
    return await session.scalar(query.limit(1)) is not None


async def update_wish(session: AsyncSession, key: str, **values: object) -> None:
    await session.execute(update(WishRow).where(WishRow.key == key).values(values))


async def update_sanitize(session: AsyncSession, request: str, **values: object) -> None:
    await session.execute(update(SanitizeRow).where(SanitizeRow.id == request).values(values))


async def sanitize_of_run(
    session: AsyncSession, repo_id: int, *, run: str, request: str
) -> SanitizeRow | None:
    """By the run's id, or while that is not known by the request in its title."""
    unclaimed = (SanitizeRow.id == request) & SanitizeRow.run.is_(None)
    return await session.scalar(
        select(SanitizeRow).where(
            SanitizeRow.repo_id == repo_id, or_(SanitizeRow.run == run, unclaimed)
        )
    )


async def sanitizes_going(
    session: AsyncSession, repo_id: int, sha: str, *, since: datetime
) -> list[SanitizeRow]:
    query = select(SanitizeRow).where(
        SanitizeRow.repo_id == repo_id,
        SanitizeRow.sha == sha,
        SanitizeRow.at > since,
        SanitizeRow.progress == Progress.SENT,
        SanitizeRow.result.is_(None),
    )
    return list(await session.scalars(query))


async def sanitizer_runs_of_pull(
    session: AsyncSession, repo_id: int, number: int, sha: str
) -> tuple[SanitizerRun, ...]:
    return await _sanitizer_runs(
        session, repo_id, (SanitizeRow.pull == number) & (SanitizeRow.sha == sha)
    )


async def sanitizer_runs_of_issue(
    session: AsyncSession, repo_id: int, number: int | None, tests: Collection[str]
) -> tuple[SanitizerRun, ...]:
    """The ended ones that were asked for on it, or that ran one of its tests."""
    concerned: ColumnElement[bool] = SanitizeRow.test.in_(tests)
    if number is not None:
        concerned = concerned | (SanitizeRow.issue == number)
    return await _sanitizer_runs(session, repo_id, concerned & SanitizeRow.result.is_not(None))


async def alerts(session: AsyncSession, repo_id: int) -> dict[str, AlertRow]:
    rows = await session.scalars(select(AlertRow).where(AlertRow.repo_id == repo_id))
    return {row.subject: row for row in rows}


async def prune(session: AsyncSession, *, now: datetime) -> None:
    """An alert's thread is kept, since its issue may close or reopen at any time."""
    threads = select(AlertRow.topic)
    for statement in (
        delete(RequestRow).where(RequestRow.heard_at < now - KEEP),
        delete(WishRow).where(WishRow.at < now - KEEP),
        delete(PostRow).where(PostRow.at < now - KEEP, PostRow.topic.not_in(threads)),
    ):
        await session.execute(statement, execution_options={"synchronize_session": False})


async def _sanitizer_runs(
    session: AsyncSession, repo_id: int, concerned: ColumnElement[bool]
) -> tuple[SanitizerRun, ...]:
    """Latest first, but what found a fault is never crowded out by what did not."""
    rows = await session.scalars(
        select(SanitizeRow)
        .where(SanitizeRow.repo_id == repo_id, SanitizeRow.progress == Progress.SENT, concerned)
        .order_by(SanitizeRow.at)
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
    return tuple(ranked[:MOST_SANITIZER_RUNS])


def _found_a_fault(run: SanitizerRun) -> bool:
    return bool(run.result and run.result.findings)
