"""Fetches a run and its jobs from their CI system, and records them."""

from dataclasses import field
from uuid import uuid4

from bot.history import commit_statuses, job_attempts, observed, rerun_requests, reruns, runs
from bot.history.tables import RunRow
from bot.history.tolerated import mark_tolerated
from bot.models.errors import NotFoundError, RefusedError, UnavailableError
from bot.models.runs import RED, Job, Outcome, Run, RunRef
from bot.service.checks.sync import check_work_for_commit, check_work_for_run
from bot.service.comment.sync import SyncComment
from bot.service.config.files import SharedFileUnavailableError
from bot.service.config.notices import notice_work
from bot.service.context import Context, Project
from bot.service.experiments.results import track_run
from bot.service.ingest.jobs import ReadJob
from bot.service.ingest.logs import record_checkout
from bot.service.ingest.results import results_work
from bot.service.ingest.targets import find_target
from bot.service.ingest.wanted_logs import wanted_logs
from bot.service.pulls import pull_at
from bot.service.reruns.decide import DecideRerun
from bot.service.retries import LATE_JOB_LIST_RETRIES, retry_briefly
from bot.service.work import Work, declare


@declare("sync-run", key="sync:{repo}:{ref.system}:{ref.locator}", debounce=0.2)
class SyncRun(Work):
    """Ask the CI system for a run and record it. The debounce gathers a whole failing matrix."""

    repo: int
    ref: RunRef
    status_sha: str | None = None
    """The commit whose status led here. If the fetch fails, the error is stored with it."""
    claim: str | None = field(default_factory=lambda: uuid4().hex, compare=False)
    """Marks the logs that this work queues, so that only its own repeat queues them again.

    With None, every waiting log is queued, in case its reading was lost.
    """

    @property
    def owner(self) -> str:
        """Give each CI system its own workers, so that a hung server holds up no other work."""
        return f"{self.ref.system}:{self.repo}"

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        system = ctx.systems.get(self.ref.system)
        if system is None:  # The operator has turned this CI system off since the work was queued.
            return []
        try:
            run = await system.fetch(project.repo, self.ref)
        except (RefusedError, UnavailableError) as error:
            if self.status_sha:
                retry_briefly(error, self.tries)
                project = await ctx.project(self.repo, refresh=True)
                return await _save_problem(project, self, self.status_sha, str(error))
            if isinstance(error, NotFoundError):  # The run has been deleted.
                return []
            raise
        if run is not None and _lists_running_jobs(run) and self.tries < LATE_JOB_LIST_RETRIES:
            raise UnavailableError(
                "The run has ended, but one of its jobs is still listed as going"
            )
        following: list[Work] = []
        if run is None or not await _is_our_rerun_starting(project, run):
            try:
                urgent = _may_cause_a_write(project, run)
                project = await ctx.project(self.repo, refresh=True, urgent=urgent)
                following += await notice_work(project)
            except SharedFileUnavailableError as error:  # After that, its last version holds.
                retry_briefly(error, self.tries)
        if run is not None:
            following += await record_run(project, run, claim=self.claim)
            following += await check_work_for_run(project, run)
        if self.status_sha:
            following += await _save_problem(project, self, self.status_sha, None)
        return following


async def record_run(project: Project, run: Run, *, claim: str | None = None) -> list[Work]:
    """Record a live run, and return the work that reads its logs or processes its results."""
    experiment = await track_run(project, run)
    row, unread = await save_run(project, run, claim=claim)
    if row is None:
        return experiment
    if row.branch is None and row.pull is None:
        async with project.db.read() as session:
            if await rerun_requests.has_unreported(session, row.id):
                return [*experiment, DecideRerun(repo=row.repo_id, run=row.id)]
        return experiment
    reads: list[Work] = [
        ReadJob(repo=row.repo_id, run=row.id, row=job_row, ref=run.ref, job=job, claim=claim)
        for job_row, job in unread.items()
    ]
    return reads or await results_work(project, row.id)


async def save_run(
    project: Project,
    run: Run,
    *,
    backfilled: bool = False,
    claim: str | None = None,
    target: runs.RunTarget | None = None,
) -> tuple[RunRow | None, dict[int, Job]]:
    """Store a run of a watched workflow. Return its row, and its unread jobs by their row ids."""
    if not project.watches(run):
        return None, {}
    target = target or await find_target(project, run)
    async with project.db.write(lock=project.lock) as session:
        row = await runs.save_run(session, project.repo, run, target, backfilled=backfilled)
        await observed.mark_if_late(session, row)
        if row.branch is None and row.pull is None:
            return row, {}
        wanted = await wanted_logs(session, project, row, run, backfilled=backfilled)
        unread = await runs.save_jobs(
            session, project.repo, row, run.jobs, wanted.includes, claim=claim
        )
        if run.outcome is not Outcome.PENDING and run.attempt == row.attempt:
            await runs.abandon_pending_jobs(session, row)
        if wanted.is_red:  # No comment may be built from a tolerated job before it is marked.
            jobs = await job_attempts.of_runs(session, [row.id])
            await mark_tolerated(session, row, jobs, project.config)
    if row.tested and not row.tested.sha and not unread and run.outcome is Outcome.PASSED:
        row = await record_checkout(project, row)
    return row, unread


async def _is_our_rerun_starting(project: Project, run: Run) -> bool:
    """Say whether this is a rerun that we just sent, so that its config need not be reread."""
    ended = any(job.attempt == run.attempt and job.ended_at for job in run.jobs)
    if ended or not run.is_rerun or run.outcome is not Outcome.PENDING:
        return False
    async with project.db.read() as session:
        row = await runs.find_run(session, project.repo.id, run.ref.system, run.id)
        intents = await reruns.intents(session, [row.id]) if row else []
    return any(intent.attempt == run.attempt - 1 for intent in intents)


def _may_cause_a_write(project: Project, run: Run | None) -> bool:
    """Say whether a run is worth a fresh look at the owner's config. A plain green one is not."""
    if run is None or run.is_rerun or run.outcome in RED or project.observing:
        return True
    workflow = run.workflow, run.workflow_file
    return any(
        job.outcome in RED or project.config.reads_passing(job.name, *workflow) for job in run.jobs
    )


def _lists_running_jobs(run: Run) -> bool:
    running = (job.outcome is Outcome.PENDING and job.started_at for job in run.jobs)
    return run.outcome is not Outcome.PENDING and any(running)


async def _save_problem(
    project: Project, work: SyncRun, sha: str, problem: str | None
) -> list[Work]:
    """Store or clear why a build cannot be read. It has no run, so its statuses hold the reason."""
    async with project.db.write() as session:
        await commit_statuses.set_status_problem(session, work.repo, sha, work.ref.locator, problem)
    pull = await pull_at(project, sha, ask=problem is not None)
    if pull is None:
        return await check_work_for_commit(project, sha)
    return [SyncComment(repo=work.repo, pull=pull.number)]
