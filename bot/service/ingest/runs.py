"""Recording a run and its jobs as its CI system now has them."""

from collections.abc import Collection
from functools import partial

from bot.config import Config
from bot.history import decisions, repos, rerun_requests, runs
from bot.models.errors import NotFoundError, RefusedError, UnavailableError
from bot.models.runs import Job, Outcome, Run
from bot.service import experiments
from bot.service.context import Context, Project
from bot.service.ingest.targets import find_target, is_sanitize_run
from bot.service.pulls import pull_at
from bot.service.work import (
    SHORT_RETRIES,
    DecideRerun,
    ProcessResults,
    ReadJob,
    SyncComment,
    SyncRun,
    Work,
)

_LIST_LAGS_FOR = 2  # tries; just after a run ends, its jobs can still be listed as going


async def sync_run(ctx: Context, work: SyncRun) -> list[Work]:
    project = await ctx.project(work.repo)
    system = ctx.systems.get(work.ref.system)
    if system is None:  # the operator has since turned it off
        return []
    try:
        run = await system.fetch(project.repo, work.ref)
    except (RefusedError, UnavailableError) as error:
        if work.status_sha and (isinstance(error, RefusedError) or work.tries >= SHORT_RETRIES):
            project = await ctx.project(work.repo, refresh=True)
            return await _note_problem(project, work, work.status_sha, str(error))
        if isinstance(error, NotFoundError):  # the run has been deleted
            return []
        raise
    if run is not None and _has_stragglers(run) and work.tries < _LIST_LAGS_FOR:
        raise UnavailableError("The run has ended, but one of its jobs is still listed as going")
    if run is None or not await _is_our_rerun_starting(project, run):
        project = await ctx.project(work.repo, refresh=True)
    following = [] if run is None else await record_run(project, run)
    if work.status_sha:
        following += await _note_problem(project, work, work.status_sha, None)
    return following


async def record_run(project: Project, run: Run, *, backfilled: bool = False) -> list[Work]:
    """Gives the logs to read, each of which then settles the run; with none, its settling."""
    ours = is_sanitize_run(project, run) and not backfilled
    sanitized = await experiments.notice(project, run) if ours else []
    if not project.config.watches(run.workflow, run.workflow_file):
        return sanitized
    target = await find_target(project, run)
    async with project.db.write(lock=project.lock) as session:
        row = await runs.save_run(session, project.repo, run, target, backfilled=backfilled)
        if row.branch is None and row.pull is None:
            if await rerun_requests.has_unreported(session, row.id):
                return [*sanitized, DecideRerun(repo=row.repo_id, run=row.id)]
            return sanitized
        failed = await runs.failed_names(session, row) if run.attempt > 1 else set()
        failed |= {job.name for job in run.jobs if job.attempt < run.attempt and _is_red(job)}
        replaced = run.outcome is Outcome.CANCELLED and await runs.has_newer(session, row)
        wants_log = partial(_wants_log, config=project.config, failed=failed, replaced=replaced)
        unread = await runs.save_jobs(session, project.repo, row, run.jobs, wants_log)
        if run.outcome is not Outcome.PENDING and run.attempt == row.attempt:
            await runs.abandon_pending_jobs(session, row)
    reads: list[Work] = [
        ReadJob(repo=row.repo_id, run=row.id, row=job_row, ref=run.ref, job=job)
        for job_row, job in unread.items()
    ]
    return reads or [ProcessResults(repo=row.repo_id, run=row.id)]


async def _is_our_rerun_starting(project: Project, run: Run) -> bool:
    """Then the config file was read a moment ago, and another call for it can be spared."""
    ended = any(job.attempt == run.attempt and job.ended_at for job in run.jobs)
    if ended or not run.is_rerun or run.outcome is not Outcome.PENDING:
        return False
    async with project.db.read() as session:
        row = await runs.find_run(session, project.repo.id, run.ref.system, run.id)
        intents = await decisions.intents(session, [row.id]) if row else []
    return any(intent.attempt == run.attempt - 1 for intent in intents)


def _wants_log(job: Job, *, config: Config, failed: Collection[str], replaced: bool) -> bool:
    if config.ignores(job.name):
        return False
    match job.outcome:
        case Outcome.PASSED:  # after a failure, for its shuffle seed and its sanitizer's reports
            return config.reads_passing(job.name) or (job.attempt > 1 and job.name in failed)
        case Outcome.CANCELLED:  # which is also how a job that timed out is listed
            return job.started_at is not None and not replaced
        case _:
            return job.outcome is Outcome.FAILED


def _is_red(job: Job) -> bool:
    return job.outcome in (Outcome.FAILED, Outcome.CANCELLED)


def _has_stragglers(run: Run) -> bool:
    running = (job.outcome is Outcome.PENDING and job.started_at for job in run.jobs)
    return run.outcome is not Outcome.PENDING and any(running)


async def _note_problem(
    project: Project, work: SyncRun, sha: str, problem: str | None
) -> list[Work]:
    """With no run to hang it on, why a build cannot be read is kept with its statuses."""
    async with project.db.write() as session:
        await repos.set_status_problem(session, work.repo, sha, work.ref.locator, problem)
    pull = await pull_at(project, sha, ask=problem is not None)
    return [SyncComment(repo=work.repo, pull=pull.number)] if pull else []
