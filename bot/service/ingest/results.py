"""Processes a run's stored results. This is safe at any point, and any number of times."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import (
    decisions,
    flips,
    issues,
    job_attempts,
    machines,
    pulls,
    rerun_requests,
    reruns,
    runs,
    sightings,
)
from bot.history.tables import PullRow, RunRow
from bot.history.tolerated import mark_tolerated
from bot.models.facts import JobAttempt, LogState
from bot.models.findings import Finding
from bot.models.runs import Outcome
from bot.models.verdicts import Verdict
from bot.service.alerts import alert_work
from bot.service.checks.sync import check_work_for_commit
from bot.service.comment.sync import SyncComment
from bot.service.context import Context, Project
from bot.service.experiments.offers import issues_to_verify
from bot.service.ingest.logs import record_passing_jobs
from bot.service.issues.sync import SyncIssues
from bot.service.machines import CheckMachines
from bot.service.reruns.decide import DecideRerun
from bot.service.verdicts.reassess import (
    AssessBranch,
    reassess_after_branch_run,
    reassess_after_flips,
    reassess_showing,
)
from bot.service.work import Work, declare
from bot.triage.job_status import has_ended, job_statuses
from bot.triage.symptoms import wandering_symptom
from bot.triage.verdicts import may_make_it_widespread

# While a whole matrix waits to be read, its results are processed only after this many logs.
PROCESSED_AFTER = (1, 8, 64)
LAST_LOGS = 2  # These may be huge or late, and the others' verdicts must not wait for them.
MAX_ROUNDS = 4  # Each round can find that the test has moved to yet another shard.


class Results(NamedTuple):
    run: RunRow
    jobs: list[JobAttempt]
    seen: list[Finding]
    """The causes in this run, and in its workflow's other runs on the same commit."""
    flipped: list[Finding]
    unread_passes: set[int]


@declare("settle-run", key="settle:{run}", debounce=0.1)
class ProcessResults(Work):
    """Record which of a run's failures have flipped, and return the work that its results need."""

    repo: int
    run: int

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        results = await save_results(project, self.run)
        if results is None or results.run.backfilled:
            return []
        run, jobs, seen = results.run, results.jobs, results.seen
        ended = has_ended(run.outcome, jobs)
        current = job_statuses(jobs, project.config)
        if run.branch and ended:
            async with ctx.db.write() as session:
                await issues.flag_those_waiting_for_a_branch(session, self.repo)
        async with ctx.db.read() as session:
            following = await _follow_ups(session, project, run, jobs)
            requested = ended and await rerun_requests.has_unreported(session, run.id)
        is_red = run.outcome is not Outcome.PASSED and any(each.failed for each in current)
        if requested or (ended and is_red):
            following.append(DecideRerun(repo=self.repo, run=run.id))
        if ended:
            following += await check_work_for_commit(project, run.sha)
        if seen and run.branch:
            following.append(AssessBranch(repo=self.repo, run=run.id))
        if ended or seen:
            following += alert_work(project, run)
        if run.pull:
            following += await _news_of_other_authors(project, run, jobs)
        elif run.branch and (ended or seen):
            failing = _about_the_code(jobs)
            following += await reassess_after_branch_run(project, run, failing, ended=ended)
        following += await reassess_after_flips(project, await _flipped(project, results.flipped))
        return list(dict.fromkeys(following))


async def results_work(project: Project, run_id: int) -> list[Work]:
    """Return the work that processes a run's results, unless many more are about to come."""
    async with project.db.read() as session:
        read, waiting = await runs.reading_progress(session, run_id)
    due = waiting <= LAST_LOGS or read in PROCESSED_AFTER
    return [ProcessResults(repo=project.repo.id, run=run_id)] if due else []


async def save_results(project: Project, run_id: int) -> Results | None:
    """Record which failures on a run's commit have flipped, and whether a rerun helped."""
    results = await _save_results(project, run_id)
    for _ in range(MAX_ROUNDS):
        if results is None or not await record_passing_jobs(project, results.unread_passes):
            break
        results = await _save_results(project, run_id)
    return results


async def _save_results(project: Project, run_id: int) -> Results | None:
    async with project.db.write(lock=project.lock) as session:
        run = await session.get(RunRow, run_id)
        if run is None:
            return None
        jobs = await job_attempts.of_runs(session, [run.id], with_tests=True)
        jobs = await mark_tolerated(session, run, jobs, project.config)
        saved = await flips.save_flips(session, run, jobs)
        if run.attempt > 1 and has_ended(run.outcome, jobs):
            red = any(each.fails_the_run for each in job_statuses(jobs, project.config))
            green = not red and run.outcome is not Outcome.CANCELLED
            await reruns.save_rerun_result(session, run, green=green)
    return Results(run, jobs, *saved)


async def _follow_ups(
    session: AsyncSession, project: Project, run: RunRow, jobs: Sequence[JobAttempt]
) -> list[Work]:
    """Return only the follow-ups that have something to do, since most runs change nothing."""
    repo = project.repo
    work: list[Work] = []
    failed = run.outcome is Outcome.FAILED  # It may have no job, and so no cause.
    if run.pull and (failed or await _needs_comment_sync(session, project, run.pull)):
        work.append(SyncComment(repo=repo.id, pull=run.pull))
    now = await runs.latest_activity(session, repo.id) or run.at
    is_read = all(job.log is not LogState.WANTED for job in jobs)
    if is_read and await issues.has_work(session, repo.id, now):
        work.append(SyncIssues(repo=repo.id))
    used = {each for job in jobs for each in machines.machines_of(job)}
    if (
        any(cause.kind.is_machine for job in jobs for cause in job.causes.values())
        or any(row.machines in used for row in await machines.outages(session, repo.installation))
        or await decisions.waiting_runs(session, repo.installation)
    ):
        work.append(CheckMachines(installation=repo.installation, run=run.id))
    return work


async def _news_of_other_authors(
    project: Project, run: RunRow, jobs: Sequence[JobAttempt]
) -> list[Work]:
    """Reassess what a pull request's run may have made widespread."""
    shown = _about_the_code(jobs)
    if not shown:
        return []
    async with project.db.read() as session:
        on_pulls = await sightings.each_on_pulls(session, run.repo_id, shown)
    common = {key for key in shown if may_make_it_widespread(on_pulls[key], now=run.at)}
    settled = [verdict for verdict in Verdict if verdict is not Verdict.NEW]
    return await reassess_showing(project, common, settled=settled)


def _about_the_code(jobs: Sequence[JobAttempt]) -> set[str]:
    """Return the fingerprints of the jobs' causes, but for machine faults and unknown ones."""
    causes = (cause for job in jobs for cause in job.causes.values())
    return {cause.fingerprint for cause in causes if cause.kind.is_about_the_code}


async def _flipped(project: Project, flipped: Sequence[Finding]) -> set[str]:
    """Return the fingerprints that have flipped, and those that share a wandering symptom."""
    found = {finding.fingerprint for finding in flipped}
    for symptom in filter(None, {wandering_symptom(finding) for finding in flipped}):
        async with project.db.read() as session:
            found.update(await sightings.of_symptom(session, project.repo.id, symptom))
    return found


async def _needs_comment_sync(session: AsyncSession, project: Project, number: int) -> bool:
    repo_id = project.repo.id
    row = await session.get_one(PullRow, (repo_id, number))
    if await issues_to_verify(session, project, pulls.as_pull(row)):
        return True
    commented = row.comment_digest is not None
    return commented or bool(await sightings.of_pull_runs(session, repo_id, number))
