"""Stores what GitHub says of repositories. Only its present answer may widen access to one."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from bot.github.app import GitHub
from bot.history import repos
from bot.history.database import Database
from bot.models.errors import RefusedError, UnavailableError
from bot.models.repos import Repo

MAX_LOOK_UPS = 3  # An answer is outdated only by another event, so a second try nearly always does.


def repo_lock(repo_id: int) -> str:
    """Name the lock for transactions that read and then change a repository's data."""
    return f"repo:{repo_id}"


async def save_answers(db: Database, ask: Callable[[], Awaitable[Sequence[Repo]]]) -> list[Repo]:
    """Ask GitHub about some repositories and store them. Ask again if one was closed meanwhile."""
    for _ in range(MAX_LOOK_UPS):
        async with db.read() as session:
            before = await repos.closings(session)
        found = list(await ask())
        async with db.write() as session:
            saved = [
                await repos.save_repo(session, repo, closings=before.get(repo.id, 0))
                for repo in found
            ]
        if all(saved):
            return found
    raise UnavailableError("A repository kept changing while we asked GitHub about it")


async def save_named(db: Database, github: GitHub, name: str) -> Repo:
    async def ask() -> list[Repo]:
        return [await github.find_repo(name)]

    return (await save_answers(db, ask))[0]


async def save_hinted(db: Database, github: GitHub, hint: Repo, known: Repo | None) -> None:
    """Follow up an event that differs from what we know, and that may be days late."""

    async def ask() -> list[Repo]:
        # The event's name may be an old one, which another repository has taken since.
        for name in dict.fromkeys([hint.name, (known or hint).name]):
            with suppress(RefusedError):
                if (found := await github.find_repo(name)).id == hint.id:
                    return [found]
        return []

    if hint.private:
        await _close(db, hint)
    if (known or not hint.private) and not await save_answers(db, ask) and known is None:
        await _close(db, hint)


async def _close(db: Database, repo: Repo) -> None:
    async with db.write() as session:
        await repos.close_repo(session, repo)
