"""Comparing our installations and repositories with GitHub's, for the events that never came.

A difference becomes the work that its event would have been.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, select

from bot.history.repos import as_repo
from bot.history.tables import RepoRow
from bot.models.errors import NotFoundError
from bot.models.repos import Repo
from bot.service.context import Context, UseCases
from bot.service.maintenance.task import MaintenanceTask, skip_on_outage
from bot.service.work import InstallationChanged, RepoChanged, Work


@dataclass(frozen=True, kw_only=True)
class ReconcileApp(MaintenanceTask):
    kind = "reconcile-app"


@dataclass(frozen=True, kw_only=True)
class ReconcileInstallation(MaintenanceTask):
    kind = "reconcile-installation"
    installation: int

    @property
    def key(self) -> str:
        return f"reconcile:{self.installation}"


@dataclass(frozen=True, kw_only=True)
class VerifyRepo(MaintenanceTask):
    """It was not listed. That proves nothing, since a list can shift between its pages."""

    kind = "look-for-repo"
    repo: Repo

    @property
    def key(self) -> str:
        return f"reconcile:{self.repo.installation}"


@skip_on_outage
async def reconcile_app(ctx: Context, work: ReconcileApp) -> list[Work]:
    ours = await _served(ctx)
    listed = await ctx.github.installations()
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


@skip_on_outage
async def reconcile_installation(ctx: Context, work: ReconcileInstallation) -> list[Work]:
    ours = {repo.id: repo for repo in await _served(ctx, RepoRow.installation == work.installation)}
    theirs = {repo.id: repo for repo in await ctx.github.repositories(work.installation)}
    added = tuple(repo.name for repo in theirs.values() if repo.id not in ours)
    return [
        *([InstallationChanged(installation=work.installation, added=added)] if added else []),
        *(RepoChanged(repo=repo) for repo in theirs.values() if ours.get(repo.id, repo) != repo),
        *(VerifyRepo(repo=repo) for repo in ours.values() if repo.id not in theirs),
    ]


@skip_on_outage
async def verify_repo(ctx: Context, work: VerifyRepo) -> list[Work]:
    gone = InstallationChanged(installation=work.repo.installation, removed=(work.repo.id,))
    try:
        found = await ctx.github.find_repo(work.repo.name)
    except NotFoundError:
        return [gone]
    if found.id != work.repo.id:  # another has taken its name
        return [gone]
    return [] if found == work.repo else [RepoChanged(repo=found)]


async def _served(ctx: Context, *conditions: ColumnElement[bool]) -> Sequence[Repo]:
    query = select(RepoRow).where(RepoRow.removed_at.is_(None), *conditions)
    async with ctx.db.read() as session:
        return [as_repo(row) for row in await session.scalars(query)]


USE_CASES: UseCases = {
    ReconcileApp: reconcile_app,
    ReconcileInstallation: reconcile_installation,
    VerifyRepo: verify_repo,
}
