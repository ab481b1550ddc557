"""Finds pull requests, in the database where possible and otherwise on GitHub."""

from bot.history import repos
from bot.models.repos import Pull
from bot.service.context import Project


async def fresh_pull(project: Project, number: int) -> Pull:
    return await store_pull(project, await project.github.pulls.get(number))


async def store_pull(project: Project, pull: Pull) -> Pull:
    """Store a pull request that has just been fetched from GitHub, and return it."""
    async with project.db.write() as session:
        await repos.save_pull(session, project.repo.id, pull, fresh=True)
    return pull


async def pull_at(project: Project, sha: str, *, ask: bool) -> Pull | None:
    """Find the open pull request whose head is `sha`. GitHub is called only with `ask`."""
    async with project.db.read() as session:
        pull = await repos.open_pull_at(session, project.repo.id, sha)
    if pull is None and ask and (found := await project.github.pulls.for_sha(sha)):
        return await store_pull(project, found)
    return pull
