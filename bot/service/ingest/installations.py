"""Tracks which repositories the App is installed on, and what they are called."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from bot.history import repos
from bot.history.tables import RepoRow
from bot.models.errors import RefusedError
from bot.models.repos import Repo
from bot.service.backfill import BeginBackfill
from bot.service.context import Context
from bot.service.privacy.rewrite import rewrite_work
from bot.service.repos import save_answers
from bot.service.work import Event, Work, declare


@declare("repo-changed", key="repo:{repo.id}")
class RepoChanged(Event):
    """A repository was renamed or transferred, or its settings changed."""

    async def handle(self, ctx: Context) -> list[Work]:
        await ctx.project_of(self.repo, ask=True)
        async with ctx.db.read() as session:
            return rewrite_work(ctx, await session.get_one(RepoRow, self.repo.id))


@declare("installation-changed", key="installation:{installation}")
class InstallationChanged(Work):
    """The App was added to some repositories, or removed from them."""

    installation: int
    added: tuple[str, ...] | None = ()
    """The names of the added repositories, or None for all of the installation's."""
    removed: tuple[int, ...] | None = ()
    """The ids of the removed repositories, or None for all of the installation's."""

    async def handle(self, ctx: Context) -> list[Work]:
        if self.removed != ():
            async with ctx.db.write() as session:
                await repos.remove_repos(
                    session, self.installation, self.removed, at=datetime.now(UTC)
                )
        added = await save_answers(ctx.db, partial(_added, ctx, self))
        return [BeginBackfill(repo=repo.id) for repo in added]


async def _added(ctx: Context, work: InstallationChanged) -> list[Repo]:
    """Fetch the added repositories that still exist, since the event lacks default branches."""
    if work.added is None:
        return await ctx.app.repositories(work.installation)
    found = []
    for name in work.added:
        with suppress(RefusedError):
            found.append(await ctx.github.find_repo(name))
    return found
