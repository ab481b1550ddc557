"""The webhooks that only the check needs, and the maintenance that makes up for lost ones."""

from datetime import timedelta

from bot.history import checks, gaps
from bot.service.checks.sync import RedoCheck, check_work, pull_of_commit
from bot.service.context import Context, Project
from bot.service.work import Event, Work, declare

RECOVERED_WITHIN = timedelta(days=7)  # An older pull request gets its check at its next event.


@declare("merge-group-seen", key="merge-group:{repo.id}:{sha}")
class MergeGroupSeen(Event):
    """A merge queue wants the check on a commit, or no longer does."""

    sha: str
    pull: int
    dequeued: bool

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project_of(self.repo)
        if not project.config.check.enabled:
            return []
        now = await project.now()
        async with ctx.db.write() as session:
            row = await checks.add(
                session, self.repo.id, self.sha, pull=self.pull, in_queue=True, at=now
            )
            row.dequeued |= self.dequeued
        return check_work(project, self.pull)


@declare("check-rerequested", key="check-rerequested:{repo.id}:{sha}")
class CheckRerequested(Event):
    """Someone has pressed Re-run on our check. That assesses it again, and reruns no job."""

    sha: str

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project_of(self.repo)
        pull = await pull_of_commit(project, self.sha)
        return [RedoCheck(repo=self.repo.id, pull=pull, sha=self.sha)] if pull else []


@declare("permissions-accepted", key="installation:{installation}")
class PermissionsAccepted(Work):
    """An installation's owner has accepted new permissions, which may let us write the check."""

    installation: int

    async def handle(self, ctx: Context) -> list[Work]:
        ctx.app.forget_token(self.installation)
        async with ctx.db.read() as session:
            served = await gaps.served_repos(session)
        repos = (repo for repo in served if repo.installation == self.installation)
        return [work for each in repos for work in await overdue_checks(await ctx.project(each.id))]


async def overdue_checks(project: Project) -> list[Work]:
    """Look again at the checks that are pending or missing, as they are once it is enabled."""
    if not project.config.check.enabled:
        return []
    since = await project.now() - RECOVERED_WITHIN
    async with project.db.read() as session:
        pulls = await checks.pulls_without_a_result(session, project.repo.id, since=since)
    return [work for number in pulls for work in check_work(project, number)]
