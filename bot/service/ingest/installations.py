"""Keeping up with which repositories we serve, and what they are called."""

from contextlib import suppress
from datetime import UTC, datetime

from bot.history import repos
from bot.history.tables import RepoRow
from bot.models.errors import RefusedError
from bot.models.repos import Repo
from bot.service.backfill import BeginBackfill
from bot.service.context import Context, Project, UninstalledError
from bot.service.work import Event, InstallationChanged, RepoChanged, Work


async def project_of(ctx: Context, event: Event) -> Project:
    """Any event can bring a new repository, or news of a rename or a transfer."""
    async with ctx.db.read() as session:
        row = await session.get(RepoRow, event.repo.id)
    if row and row.removed_at and row.installation == event.repo.installation:
        raise UninstalledError
    if row is None or repos.as_repo(row) != event.repo:
        repo = await _as_it_is_now(ctx, event.repo) if row else event.repo
        async with ctx.db.write() as session:
            await repos.save_repo(session, repo)
    return await ctx.project(event.repo.id)


async def repo_changed(ctx: Context, work: RepoChanged) -> list[Work]:
    await project_of(ctx, work)
    return []


async def installation_changed(ctx: Context, work: InstallationChanged) -> list[Work]:
    if work.removed != ():
        async with ctx.db.write() as session:
            await repos.remove_repos(session, work.installation, work.removed, at=datetime.now(UTC))
    added = await _added(ctx, work)
    async with ctx.db.write() as session:
        for repo in added:
            await repos.save_repo(session, repo)
    return [BeginBackfill(repo=repo.id) for repo in added]


async def _added(ctx: Context, work: InstallationChanged) -> list[Repo]:
    """The event has no default branches, and may be about a repository that has since gone."""
    if work.added is None:
        return await ctx.github.repositories(work.installation)
    found = []
    for name in work.added:
        with suppress(RefusedError):
            found.append(await ctx.github.find_repo(name))
    return found


async def _as_it_is_now(ctx: Context, heard: Repo) -> Repo:
    """The event may be a late one, with the old name. GitHub redirects from that."""
    with suppress(RefusedError):
        if (found := await ctx.github.find_repo(heard.name)).id == heard.id:
            return found
    return heard
