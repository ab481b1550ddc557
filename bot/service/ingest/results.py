"""Processes a run's stored results. This is safe at any point, and any number of times."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import (
    decisions,
    issues,
    job_attempts,
    machines,
    readings,
    rerun_requests,
    reruns,
    runs,
    sightings,
)
from bot.history.tables import PullRow, RunRow
from bot.models.facts import JobAttempt
from bot.models.findings import Finding
from bot.models.runs import Outcome
from bot.service.alerts import alert_work
from bot.service.comment.sync import SyncComment
from bot.service.context import Context, Project
from bot.service.issues.sync import SyncIssues
from bot.service.machines import CheckMachines
from bot.service.reruns.decide import DecideRerun
from bot.service.verdicts.reassess import AssessBranch, reassess_showing
from bot.service.work import Work, declare
from bot.triage.flips import can_flip
from bot.triage.job_status import has_ended, job_statuses
from bot.triage.verdicts import may_change_other_verdicts


class Results(NamedTuple):
    run: RunRow
    jobs: list[JobAttempt]
    seen: list[Finding]
    """The causes in this run, and in its workflow's other runs on the same commit."""


@declare("settle-run", key="settle:{run}")
class ProcessResults(Work):
    """Record which of a run's failures have flipped, and return the work that its results need."""

    repo: int
    run: int

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        results = await save_results(project, self.run)
        if results is None or results.run.backfilled:
            return []
        run, jobs, seen = results
        ended = has_ended(run.outcome, jobs)
        current = job_statuses(jobs, project.config)
        async with ctx.db.read() as session:
            following = await _follow_ups(session, project, run, jobs)
            shared = {finding.fingerprint for finding in seen if can_flip(finding.kind)}
            if run.pull:
                shared = await _may_change_other_verdicts(session, run, shared)
            requested = ended and await rerun_requests.has_unreported(session, run.id)
        if requested or (ended and any(each.failed for each in current)):
            following.append(DecideRerun(repo=self.repo, run=run.id))
        if seen and run.branch:
            following.append(AssessBranch(repo=self.repo, run=run.id))
        if ended or seen:
            following += alert_work(project, run)
        base = run.branch if ended or seen else None
        return list(
            dict.fromkeys([*following, *await reassess_showing(project, shared, base=base)])
        )


async def save_results(project: Project, run_id: int) -> Results | None:
    """Record which failures on a run's commit have flipped, and whether a rerun helped."""
    async with project.db.write(lock=project.lock) as session:
        run = await session.get(RunRow, run_id)
        if run is None:
            return None
        jobs = await job_attempts.of_runs(session, [run.id], with_tests=True)
        seen = await readings.save_flips(session, run, jobs)
        if run.attempt > 1 and has_ended(run.outcome, jobs):
            red = any(each.fails_the_run for each in job_statuses(jobs, project.config))
            green = not red and run.outcome is not Outcome.CANCELLED
            await reruns.save_rerun_result(session, run, green=green)
    return Results(run, jobs, seen)


async def _follow_ups(
    session: AsyncSession, project: Project, run: RunRow, jobs: Sequence[JobAttempt]
) -> list[Work]:
    """Return only the follow-ups that have something to do, since most runs change nothing."""
    repo = project.repo
    work: list[Work] = []
    if run.pull and await _needs_comment_sync(session, repo.id, run.pull):
        work.append(SyncComment(repo=repo.id, pull=run.pull))
    now = await runs.latest_activity(session, repo.id) or run.at
    if await issues.has_work(session, repo.id, now):
        work.append(SyncIssues(repo=repo.id))
    used = {each for job in jobs for each in machines.machines_of(job)}
    if (
        any(cause.kind.is_machine for job in jobs for cause in job.causes.values())
        or any(row.machines in used for row in await machines.outages(session, repo.installation))
        or await decisions.waiting_runs(session, repo.installation)
    ):
        work.append(CheckMachines(installation=repo.installation, run=run.id))
    return work


async def _may_change_other_verdicts(
    session: AsyncSession, run: RunRow, fingerprints: set[str]
) -> set[str]:
    on_pulls = await sightings.each_on_pulls(session, run.repo_id, fingerprints)
    flips = await sightings.flips_of_each(session, run.repo_id, fingerprints)
    return {
        key
        for key in fingerprints
        if may_change_other_verdicts(on_pulls[key], flips[key], run=run.id, now=run.at)
    }


async def _needs_comment_sync(session: AsyncSession, repo_id: int, number: int) -> bool:
    commented = (await session.get_one(PullRow, (repo_id, number))).comment_digest is not None
    return commented or bool(await sightings.of_pull_runs(session, repo_id, number))
