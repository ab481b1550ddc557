"""Finding pull requests, from what is stored where that will do."""

from collections.abc import Collection
from datetime import timedelta

from bot.history import repos, sightings
from bot.models.repos import Pull
from bot.service.context import Project
from bot.service.work import SyncComment, Work

REASSESSED_FOR = timedelta(days=14)  # a pull request idle for longer is not worth an edit


async def fresh_pull(project: Project, number: int) -> Pull:
    return await remember(project, await project.github.pulls.get(number))


async def remember(project: Project, pull: Pull) -> Pull:
    """Store what GitHub has just said."""
    async with project.db.write() as session:
        await repos.save_pull(session, project.repo.id, pull, fresh=True)
    return pull


async def pull_at(project: Project, sha: str, *, ask: bool) -> Pull | None:
    """The open pull request with that head. Without `ask`, only one that we know of."""
    async with project.db.read() as session:
        pull = await repos.open_pull_at(session, project.repo.id, sha)
    if pull is None and ask and (found := await project.github.pulls.for_sha(sha)):
        return await remember(project, found)
    return pull


async def reassess_showing(
    project: Project, fingerprints: Collection[str], *, base: str | None = None
) -> list[Work]:
    """Judge again the open pull requests that news of these, or of their `base`, bears on."""
    if not fingerprints and base is None:
        return []
    now = await project.now()
    async with project.db.read() as session:
        numbers = await sightings.open_pulls_showing(
            session,
            project.repo.id,
            since=now - REASSESSED_FOR,
            fingerprints=fingerprints,
            base=base,
        )
    return [SyncComment(repo=project.repo.id, pull=number) for number in numbers]
