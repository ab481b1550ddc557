"""The webhooks that only the check needs, and the maintenance that makes up for lost ones."""

from datetime import datetime, timedelta

from bot.ci.actions.payloads import SYSTEM
from bot.history import checks
from bot.history.maintenance import recovery
from bot.history.maintenance.recovery import Schedule
from bot.history.restore import gaps
from bot.models.repos import Pull
from bot.service.checks.confirm import store_unheard
from bot.service.checks.sync import RedoCheck, can_post, check_work, pull_of_commit, writes_checks
from bot.service.context import Context, Project
from bot.service.ingest.runs import SyncRun
from bot.service.retries import in_minutes
from bot.service.work import Event, QueueName, Work, declare

RECOVERED_WITHIN = timedelta(days=7)  # An older pull request gets its check at its next event.
# Each try costs two calls, so they thin out over that week.
UNFINISHED_CHECKS = Schedule(
    kind="check", waits=in_minutes(10, 20, 30, *[60] * 6, *[240] * 40), limit=25
)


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
        if not (pull and writes_checks(project)):
            return []
        redo = RedoCheck(repo=self.repo.id, pull=pull, sha=self.sha)
        return [*await _fetch_unheard(project, self.sha), redo]


@declare("recover-check", key="upkeep:{repo}", queue=QueueName.PERIODIC)
class RecoverCheck(Work):
    """Ask GitHub about a check that is pending or missing, in case events were lost."""

    repo: int
    pull: int
    head: str

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        async with ctx.db.read() as session:
            queued = [row.sha for row in await checks.queued(session, self.repo, self.pull)]
        work = [each for sha in (self.head, *queued) for each in await _fetch_unheard(project, sha)]
        return [*work, *check_work(project, self.pull)]


@declare("permissions-accepted", key="installation:{installation}")
class PermissionsAccepted(Work):
    """An installation's owner has accepted new permissions, which may let us write the check."""

    installation: int

    async def handle(self, ctx: Context) -> list[Work]:
        ctx.app.forget_token(self.installation)
        async with ctx.db.read() as session:
            served = await gaps.served_repos(session)
        work: list[Work] = []
        for repo in (repo for repo in served if repo.installation == self.installation):
            project = await ctx.project(repo.id)
            for pull in await _unfinished(project):
                work += check_work(project, pull.number)
        return work


async def overdue_checks(project: Project, at: datetime) -> list[Work]:
    """Look again at the checks that are pending or missing, as they are once it is enabled."""
    if not (pulls := {pull.head_sha: pull for pull in await _unfinished(project)}):
        return []
    repo = project.repo.id
    async with project.db.write() as session:
        retries = await recovery.due_retries(session, repo, UNFINISHED_CHECKS, list(pulls), at)
    return [RecoverCheck(repo=repo, pull=pulls[sha].number, head=sha) for sha in retries.due]


async def _unfinished(project: Project) -> list[Pull]:
    if not await can_post(project):
        return []
    since = await project.now() - RECOVERED_WITHIN
    async with project.db.read() as session:
        return await checks.pulls_without_a_result(session, project.repo.id, since=since)


async def _fetch_unheard(project: Project, sha: str) -> list[Work]:
    refs = (await store_unheard(project, sha)).to_fetch
    return [
        SyncRun(repo=project.repo.id, ref=ref, status_sha=None if ref.system == SYSTEM else sha)
        for ref in refs
    ]
