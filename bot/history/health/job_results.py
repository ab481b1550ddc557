"""Finds the jobs of tracked branches that have failed or hung, and have not passed since."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from sqlalchemy import Select, select

from bot.config import Config
from bot.history import job_attempts
from bot.history.affected_jobs import GONE_AFTER_RUNS
from bot.history.branches import STALE_AFTER
from bot.history.health.scope import Scope
from bot.history.tables import JobRow, RunRow
from bot.history.tables.daily_counts import FAILS_A_BRANCH
from bot.models.facts import LogState
from bot.models.runs import PASSED_OR_FAILED, Outcome
from bot.triage.families import family

MAX_RECENT_FAILURES = 1000  # An older failure counts only if it is in its workflow's latest run.
JOBS_AT_ONCE = 100
# A cancelled job has hung if it ran this many times as long as its last pass, and this much longer.
HUNG_FACTOR = 3
HUNG_SECONDS = 30 * 60


class Workflow(NamedTuple):
    """A workflow on one tracked branch."""

    branch: str
    key: str

    @classmethod
    def of(cls, run: RunRow) -> Self:
        return cls(run.branch or "", run.workflow)


def results_of(repo_id: int, workflow: Workflow, job: str) -> Select[int]:
    """Select a job's attempts on a branch, by their commits' order and latest first."""
    return (
        select(JobRow.id)
        .filter_by(repo_id=repo_id, branch=workflow.branch, name=job)
        .where(JobRow.landed_at.is_not(None), job_attempts.WORKFLOW.in_([workflow.key]))
        .order_by(JobRow.landed_at.desc(), JobRow.run_at.desc(), JobRow.run_id.desc())
        # Jobs of a matrix can share a name, and then one that failed counts.
        .order_by(JobRow.attempt.desc(), JobRow.outcome != Outcome.FAILED)
    )


async def still_failing(scope: Scope, latest: Mapping[Workflow, RunRow]) -> set[tuple[int, str]]:
    """Return the run and the name of each job that failed, and has had no result since.

    A job that is skipped has no result. One that its workflow no longer has is left out.
    """
    jobs = sorted(await _lately_failed(scope, latest))
    has_a_result = (JobRow.outcome.in_(PASSED_OR_FAILED), JobRow.log != LogState.WANTED)
    failed: list[tuple[Workflow, int, str]] = []
    for start in range(0, len(jobs), JOBS_AT_ONCE):
        last = [
            results_of(scope.repo.id, *job).where(*has_a_result).limit(1).scalar_subquery()
            for job in jobs[start : start + JOBS_AT_ONCE]
        ]
        columns = select(JobRow.branch, job_attempts.WORKFLOW, JobRow.run_id, JobRow.name)
        rows = await scope.session.execute(
            columns.where(JobRow.id.in_(last), JobRow.outcome == Outcome.FAILED)
        )
        failed += [(Workflow(branch or "", key), run, name) for branch, key, run, name in rows]
    older = {workflow for workflow, run, _ in failed if run != latest[workflow].id}
    known = {workflow: await _jobs_of_last_runs(scope, workflow) for workflow in older}
    return {
        (run, name)
        for workflow, run, name in failed
        if run == latest[workflow].id or not known[workflow].isdisjoint((name, family(name)))
    }


async def hung_jobs(scope: Scope, config: Config, run: RunRow) -> list[JobRow]:
    """Return a cancelled run's jobs that had hung. GitHub does not say so unless one timed out."""
    cancelled = select(JobRow).filter_by(run_id=run.id, outcome=Outcome.CANCELLED)
    long = cancelled.where(JobRow.attempt == run.attempt, JobRow.seconds >= HUNG_SECONDS)
    hung = []
    for job in list(await scope.session.scalars(long.order_by(JobRow.name))):
        passes = results_of(run.repo_id, Workflow.of(run), job.name).filter_by(
            outcome=Outcome.PASSED
        )
        usual = await scope.session.scalar(passes.with_only_columns(JobRow.seconds).limit(1))
        if usual is None or config.is_optional(job.name) or config.ignores(job.name):
            continue
        if job.seconds >= max(usual * HUNG_FACTOR, usual + HUNG_SECONDS):
            hung.append(job)
    return hung


async def _lately_failed(
    scope: Scope, latest: Mapping[Workflow, RunRow]
) -> set[tuple[Workflow, str]]:
    if not latest:
        return set()
    failed = select(JobRow.branch, job_attempts.WORKFLOW.label("workflow"), JobRow.name)
    recent = (
        failed.where(JobRow.repo_id == scope.repo.id, FAILS_A_BRANCH)
        .where(JobRow.at >= scope.now - STALE_AFTER)
        .order_by(JobRow.at.desc())
        .limit(MAX_RECENT_FAILURES)
    )
    in_latest = failed.where(
        JobRow.run_id.in_(run.id for run in latest.values()), JobRow.outcome == Outcome.FAILED
    )
    rows = await scope.session.execute(select(recent.subquery()).union(in_latest))
    found = {(Workflow(branch, key), job) for branch, key, job in rows}
    return {(workflow, job) for workflow, job in found if workflow in latest}


async def _jobs_of_last_runs(scope: Scope, workflow: Workflow) -> set[str]:
    """Return the names of the last runs' jobs, and the families of those that were skipped.

    GitHub lists a skipped matrix as one job, without its values.
    """
    runs = (
        select(RunRow.id)
        .filter_by(repo_id=scope.repo.id, branch=workflow.branch, workflow=workflow.key)
        .where(RunRow.outcome.in_(PASSED_OR_FAILED))
        .order_by(RunRow.created_at.desc())
        .limit(GONE_AFTER_RUNS)
    )
    jobs = await scope.session.execute(
        select(JobRow.name, JobRow.family, JobRow.outcome).where(JobRow.run_id.in_(runs))
    )
    return {job.family if job.outcome is Outcome.SKIPPED else job.name for job in jobs}
