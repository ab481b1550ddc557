"""Finds pull requests and facts about them, in the database where possible and else on GitHub."""

from dataclasses import replace
from functools import partial

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import pulls
from bot.history.tables import PullRow
from bot.models.repos import Pull, PullState
from bot.service.context import Project
from bot.service.optional import optional
from bot.service.tracked_branches import is_tracked

LIST_FILES_SECONDS = 15  # The largest change takes thirty calls, and must not hold up its comment.


async def fresh_pull(project: Project, number: int) -> Pull:
    return await store_pull(project, await project.github.pulls.get(number))


async def store_pull(project: Project, pull: Pull) -> Pull:
    """Store a pull request that has just been fetched from GitHub, and return it."""
    tracked = await is_tracked(project, pull.base, is_a_base=True)
    async with project.db.write() as session:
        await save_pull(session, project, pull, fresh=True, tracked=tracked)
    return pull


async def save_pull(
    session: AsyncSession, project: Project, pull: Pull, *, fresh: bool, tracked: bool
) -> list[int]:
    """Store a pull request, and return those whose code its merge took to a `tracked` base."""
    known = await pulls.get_pull(session, project.repo.id, pull.number)
    if known and known.base_sha and (known.head_sha, known.base) == (pull.head_sha, pull.base):
        pull = replace(pull, base_sha=known.base_sha)  # A later one is not what the push met.
    await pulls.save_pull(session, project.repo.id, pull, fresh=fresh)
    await pulls.save_stacking(session, project.repo.id, pull, tracked=tracked)
    if pull.state is not PullState.MERGED:
        return []
    if pull.fork:
        await pulls.trust_author(session, project.repo.id, pull.author)
    return await pulls.save_merge(session, project.repo.id, pull) if tracked else []


async def changed_files(project: Project, pull: Pull) -> frozenset[str] | None:
    """Return the files that a pull request changes, or None if GitHub will not list them."""
    key = f"{pull.head_sha} {pull.base}"
    async with project.db.read() as session:
        row = await session.get_one(PullRow, (project.repo.id, pull.number))
    if row.changed_files_of == key:
        return row.changed_files
    fetch = partial(project.github.pulls.files, pull.number)
    if (files := await optional(project, "diff", key, fetch, seconds=LIST_FILES_SECONDS)) is None:
        return None
    async with project.db.write() as session:
        await pulls.update_pull(
            session, project.repo.id, pull.number, changed_files=files, changed_files_of=key
        )
    return files


async def pull_at(project: Project, sha: str, *, ask: bool) -> Pull | None:
    """Find the open pull request whose head is `sha`. GitHub is called only with `ask`."""
    async with project.db.read() as session:
        pull = await pulls.open_pull_at(session, project.repo.id, sha)
    if pull is None and ask and (found := await project.github.pulls.for_sha(sha)):
        return await store_pull(project, found)
    return pull
