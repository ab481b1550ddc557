"""Handles webhooks about runs and pull requests. A run's state is then fetched from its CI."""

from datetime import datetime

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import commit_statuses, issues, runs, sightings
from bot.history.tables import PullRow
from bot.models.repos import Pull, PullState
from bot.models.runs import Job, Outcome, Run, RunRef, Status, Trigger
from bot.service.checks.sync import check_work, check_work_for_commit, check_work_for_run
from bot.service.comment.sync import SyncComment
from bot.service.config.notices import notice_work
from bot.service.config.switch import after_the_backlog
from bot.service.context import Context, Project
from bot.service.experiments.offers import issues_to_verify
from bot.service.ingest.runs import SyncRun
from bot.service.ingest.targets import known_target
from bot.service.issues.sync import SyncIssues
from bot.service.pulls import pull_at, save_pull
from bot.service.reruns.decide import reconsider_after_change
from bot.service.tracked_branches import is_tracked
from bot.service.verdicts.reassess import reassess_after_flips
from bot.service.work import Event, Work, declare


@declare("run-seen", key="seen:{repo.id}:{run.id}")
class RunSeen(Event):
    """A GitHub Actions run was requested, started or ended."""

    run: Run
    at: datetime | None = None
    """When the run last changed."""

    async def handle(self, ctx: Context) -> list[Work]:
        project, run = await ctx.project_of(self.repo), self.run
        sync = SyncRun(repo=project.repo.id, ref=run.ref)
        if run.outcome not in (Outcome.PENDING, Outcome.SKIPPED):
            return [await after_the_backlog(project, self, sync, at=self.at)]
        if project.watches(run):
            # Store the run now, so that we notice if it never ends or if it outdates another run.
            target = await known_target(project, run)
            async with ctx.db.write(lock=project.lock) as session:
                await runs.save_run(session, project.repo, run, target)
        work = [await after_the_backlog(project, self, sync)] if run.is_rerun else []
        return [*work, *await check_work_for_run(project, run)]


@declare("job-ended", key="job:{repo.id}:{job.id}")
class JobEnded(Event):
    """A job has ended. Most jobs pass, and those can wait for the end of their run."""

    ref: RunRef
    job: Job
    workflow: str | None = None
    """The payload's name for the workflow, which may be the run's own `run-name`."""

    async def handle(self, ctx: Context) -> list[Work]:
        project, job = await ctx.project_of(self.repo), self.job
        if project.config.ignores(job.name):
            return []
        can_wait = job.outcome is Outcome.SKIPPED or (
            job.outcome is Outcome.PASSED
            and job.attempt == 1
            and not project.config.reads_passing(job.name, *await self._workflow_names(project))
        )
        sync = SyncRun(repo=project.repo.id, ref=self.ref)
        return [] if can_wait else [await after_the_backlog(project, self, sync)]

    async def _workflow_names(self, project: Project) -> tuple[str | None, ...]:
        """Prefer the stored run's names, since the payload lacks the workflow's file."""
        async with project.db.read() as session:
            row = await runs.find_run(session, project.repo.id, self.ref.system, self.ref.locator)
        return (row.run.workflow, row.run.workflow_file) if row else (self.workflow,)


@declare("status-seen", key="status:{repo.id}:{status.sha}:{status.context:.100}")
class StatusSeen(Event):
    """A commit status was posted, which is how Jenkins and Buildkite report their builds."""

    status: Status

    async def handle(self, ctx: Context) -> list[Work]:
        project, status = await ctx.project_of(self.repo), self.status
        ref = project.claim(status)
        async with ctx.db.write() as session:
            await commit_statuses.save_status(
                session, project.repo.id, status, locator=ref.locator if ref else None
            )
        check = await check_work_for_commit(project, status.sha)
        if ref is not None:
            sync = SyncRun(repo=project.repo.id, ref=ref, status_sha=status.sha)
            return [await after_the_backlog(project, self, sync, at=status.at), *check]
        if status.outcome is Outcome.PENDING:
            return check
        pull = await pull_at(project, status.sha, ask=False)
        return [SyncComment(repo=project.repo.id, pull=pull.number)] if pull else check


@declare("pull-seen", key="pull:{repo.id}:{pull.number}")
class PullSeen(Event):
    """A pull request was opened, pushed to, edited, marked ready or closed, or lost a label."""

    pull: Pull

    async def handle(self, ctx: Context) -> list[Work]:
        project, pull = await ctx.project_of(self.repo), self.pull
        repo = project.repo.id
        tracked = await is_tracked(project, pull.base, is_a_base=True)
        async with ctx.db.write(lock=project.lock) as session:
            merged = await save_pull(session, project, pull, fresh=False, tracked=tracked)
            has_causes = bool(await sightings.of_pull_runs(session, repo, pull.number))
            stored = await session.get_one(PullRow, (repo, pull.number))
            commented = stored.comment_id is not None or stored.comment_digest is not None
            offers = await issues_to_verify(session, project, pull)
            unassigned_runs = await _unassigned_runs(session, project, pull, tracked=tracked)
            flipped: set[str] = set()
            for number in merged:  # Their flips now count for a tracked branch.
                flipped.update(await sightings.flips_on_pull(session, repo, number))
            await issues.update_bugs(session, repo, flipped, ever_flipped=True)
            await issues.flag_changed(session, repo, flipped)
        work: list[Work] = [SyncRun(repo=repo, ref=ref) for ref in unassigned_runs]
        # A merge may change the config file, and need not start a run.
        landed = pull.state is PullState.MERGED and pull.base == project.repo.default_branch
        if commented or has_causes or landed:
            work += await notice_work(await ctx.project(repo, refresh=True))
        if commented or has_causes or offers:
            work.append(SyncComment(repo=repo, pull=pull.number))
            work += await reconsider_after_change(project, pull.number)
        if flipped:
            work += [SyncIssues(repo=repo), *await reassess_after_flips(project, flipped)]
        return [*work, *check_work(project, pull.number)]


async def _unassigned_runs(
    session: AsyncSession, project: Project, pull: Pull, *, tracked: bool
) -> list[RunRef]:
    """Return the runs that had no branch or pull request, and that this one may give one."""

    async def on_commit(sha: str) -> list[Run]:
        rows = await runs.runs_of_commit(session, project.repo.id, sha)
        return [row.run for row in rows if not (row.branch or row.pull)]

    # Some runs of the head may have come before we knew of their pull request.
    of_head = await on_commit(pull.head_sha)
    refs = [run.ref for run in of_head if run.trigger in (Trigger.BRANCH, Trigger.PULL)]
    if tracked and pull.base_sha and pull.base != project.repo.default_branch:
        # The base may be tracked only from now on, and verdicts need its results.
        of_base = await on_commit(pull.base_sha)
        refs += [
            run.ref for run in of_base if (run.trigger, run.branch) == (Trigger.BRANCH, pull.base)
        ]
    return refs
