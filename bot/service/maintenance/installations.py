"""Compares our installations and repositories with GitHub's, to make up for missed events.

Each difference produces the same work that its webhook would have produced.
"""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, select

from bot.history.repos import as_repo
from bot.history.tables import RepoRow
from bot.models.errors import NotFoundError
from bot.models.repos import Repo
from bot.service.context import Context
from bot.service.ingest.installations import InstallationChanged, RepoChanged
from bot.service.maintenance.task import skip_on_outage
from bot.service.work import QueueName, Work, declare


@declare("reconcile-app", queue=QueueName.PERIODIC)
class ReconcileApp(Work):
    """Compare the installations that we know with GitHub's list."""

    @skip_on_outage
    async def handle(self, ctx: Context) -> list[Work]:
        ours = await _served(ctx)
        listed = await ctx.app.installations()
        theirs = {installation.id for installation in listed}
        suspended = {installation.id for installation in listed if installation.suspended_at}
        return [
            *(ReconcileInstallation(installation=each) for each in sorted(theirs - suspended)),
            *(
                InstallationChanged(installation=each, removed=None)
                for each in sorted(suspended & {repo.installation for repo in ours})
            ),
            *(VerifyRepo(repo=repo) for repo in ours if repo.installation not in theirs),
        ]


@declare("reconcile-installation", key="reconcile:{installation}", queue=QueueName.PERIODIC)
class ReconcileInstallation(Work):
    """Compare the repositories that we know in one installation with GitHub's list."""

    installation: int

    @skip_on_outage
    async def handle(self, ctx: Context) -> list[Work]:
        ours = {
            repo.id: repo for repo in await _served(ctx, RepoRow.installation == self.installation)
        }
        theirs = {repo.id: repo for repo in await ctx.app.repositories(self.installation)}
        added = tuple(repo.name for repo in theirs.values() if repo.id not in ours)
        return [
            *([InstallationChanged(installation=self.installation, added=added)] if added else []),
            *(
                RepoChanged(repo=repo)
                for repo in theirs.values()
                if ours.get(repo.id, repo) != repo
            ),
            *(VerifyRepo(repo=repo) for repo in ours.values() if repo.id not in theirs),
        ]


@declare("look-for-repo", key="reconcile:{repo.installation}", queue=QueueName.PERIODIC)
class VerifyRepo(Work):
    """Look up a repository that a list left out, since a list can shift between its pages."""

    repo: Repo

    @skip_on_outage
    async def handle(self, ctx: Context) -> list[Work]:
        gone = InstallationChanged(installation=self.repo.installation, removed=(self.repo.id,))
        try:
            found = await ctx.github.find_repo(self.repo.name)
        except NotFoundError:
            return [gone]
        if found.id != self.repo.id:  # Another repository has taken its name.
            return [gone]
        return [] if found == self.repo else [RepoChanged(repo=found)]


async def _served(ctx: Context, *conditions: ColumnElement[bool]) -> Sequence[Repo]:
    query = select(RepoRow).where(RepoRow.removed_at.is_(None), *conditions)
    async with ctx.db.read() as session:
        return [as_repo(row) for row in await session.scalars(query)]
