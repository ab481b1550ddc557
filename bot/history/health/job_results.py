"""Finds the jobs of tracked branches that have failed or hung, and have not passed since."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple, Self

from sqlalchemy import ColumnElement, Select, select, union_all

from bot.config import Config
from bot.history import job_attempts
from bot.history.affected_jobs import GONE_AFTER_RUNS
from bot.history.branches import STALE_AFTER
from bot.history.health.scope import Scope
from bot.history.tables import JobRow, RunRow
from bot.history.tables.daily_counts import FAILS_A_BRANCH
from bot.models.facts import LogState
from bot.models.runs import PASSED_OR_FAILED, RED, Outcome
from bot.triage.families import family

MAX_RECENT_FAILURES = 1000  # An older failure counts only if it is in its workflow's latest run.
JOBS_AT_ONCE = 100
# A cancelled job has hung if it ran this many times as long as its last pass, and this much longer.
HUNG_FACTOR = 3
HUNG_SECONDS = 30 * 60
HUNG_WITHIN_RUNS = 10  # Only this many of a workflow's latest runs are searched for a hang.


class Workflow(NamedTuple):
    """A workflow on one tracked branch."""

    branch: str
    key: str

    @classmethod
    def of(cls, run: RunRow) -> Self:
        return cls(run.branch or "", run.workflow)


class _KnownJobs(NamedTuple):
    """The jobs of a workflow's last runs."""

    names: set[str]
    skipped_families: set[str]

    def have(self, job: str) -> bool:
        """A skipped matrix is listed without its values, and a skipped caller without its jobs."""
        path = job.split(" / ")
        skipped_as = {family(" / ".join(path[: last + 1])) for last in range(len(path))}
        return job in self.names or not skipped_as.isdisjoint(self.skipped_families)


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
    failed = [
        (workflow, job.run_id, name)
        for (workflow, name), job in (await _last_results(scope, jobs, *has_a_result)).items()
        if job.outcome is Outcome.FAILED
    ]
    kept = await _not_removed(scope, latest, failed)
    return {(run, name) for _, run, name in kept}


async def still_hung(
    scope: Scope, config: Config, latest: Mapping[Workflow, RunRow], *where: ColumnElement[bool]
) -> dict[Workflow, list[JobRow]]:
    """Return the jobs that were cancelled after they had hung, and have had no result since.

    GitHub does not say that a job hung unless it timed out.
    """
    long = await _cancelled_after_long(scope, latest, where)
    names = [key for key in long if not (config.is_optional(key[1]) or config.ignores(key[1]))]
    passes = await _last_results(scope, names, JobRow.outcome == Outcome.PASSED)
    slow: dict[tuple[Workflow, str], JobRow] = {}
    for key, usual in passes.items():
        if hangs := [job for job in long[key] if _has_hung(job, usual=usual.seconds)]:
            slow[key] = max(hangs, key=_order)
    results = await _last_results(scope, list(slow), JobRow.outcome.in_(PASSED_OR_FAILED))
    unanswered = [
        (workflow, job.run_id, name)
        for (workflow, name), job in sorted(slow.items())
        if _order(results[workflow, name]) <= _order(job)
    ]
    hung = defaultdict(list)
    for workflow, _, name in await _not_removed(scope, latest, unanswered):
        hung[workflow].append(slow[workflow, name])
    return dict(hung)


def _has_hung(job: JobRow, *, usual: int) -> bool:
    return job.seconds >= max(usual * HUNG_FACTOR, usual + HUNG_SECONDS)


def _order(job: JobRow) -> tuple[datetime, datetime, int, int]:
    return job.landed_at or job.run_at, job.run_at, job.run_id, job.attempt


async def _last_results(
    scope: Scope, jobs: Sequence[tuple[Workflow, str]], *where: ColumnElement[bool]
) -> dict[tuple[Workflow, str], JobRow]:
    """Return each job's latest attempt that meets the conditions, if it has one."""
    found = {}
    for start in range(0, len(jobs), JOBS_AT_ONCE):
        last = [
            results_of(scope.repo.id, *job).where(*where).limit(1).scalar_subquery()
            for job in jobs[start : start + JOBS_AT_ONCE]
        ]
        query = select(JobRow, job_attempts.WORKFLOW).where(JobRow.id.in_(last))
        for job, key in await scope.session.execute(query):
            found[Workflow(job.branch or "", key), job.name] = job
    return found


async def _cancelled_after_long(
    scope: Scope, workflows: Collection[Workflow], where: Sequence[ColumnElement[bool]]
) -> dict[tuple[Workflow, str], list[JobRow]]:
    """Return each job's long cancelled attempts in its workflow's latest runs."""
    if not workflows:
        return {}
    latest = [
        select(RunRow.id, RunRow.outcome)
        .filter_by(repo_id=scope.repo.id, branch=branch, workflow=key)
        .where(*where)
        .order_by(RunRow.created_at.desc())
        .limit(HUNG_WITHIN_RUNS)
        .subquery()
        for branch, key in workflows
    ]
    red = union_all(*(select(runs.c.id).where(runs.c.outcome.in_(RED)) for runs in latest))
    rows = await scope.session.execute(
        select(JobRow, job_attempts.WORKFLOW)
        .where(JobRow.run_id.in_(red), JobRow.landed_at.is_not(None))
        .where(JobRow.outcome == Outcome.CANCELLED, JobRow.seconds >= HUNG_SECONDS)
    )
    found = defaultdict(list)
    for job, key in rows:
        found[Workflow(job.branch or "", key), job.name].append(job)
    return found


async def _not_removed(
    scope: Scope, latest: Mapping[Workflow, RunRow], jobs: Sequence[tuple[Workflow, int, str]]
) -> list[tuple[Workflow, int, str]]:
    """Leave out the jobs, each given with its run, that their workflow no longer has."""
    older = {workflow for workflow, run, _ in jobs if run != latest[workflow].id}
    known = {workflow: await _jobs_of_last_runs(scope, workflow) for workflow in older}
    return [
        (workflow, run, name)
        for workflow, run, name in jobs
        if run == latest[workflow].id or known[workflow].have(name)
    ]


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


async def _jobs_of_last_runs(scope: Scope, workflow: Workflow) -> _KnownJobs:
    runs = (
        select(RunRow.id)
        .filter_by(repo_id=scope.repo.id, branch=workflow.branch, workflow=workflow.key)
        .where(RunRow.outcome.in_(PASSED_OR_FAILED))
        .order_by(RunRow.created_at.desc())
        .limit(GONE_AFTER_RUNS)
    )
    columns = select(JobRow.name, JobRow.family, JobRow.outcome)
    jobs = (await scope.session.execute(columns.where(JobRow.run_id.in_(runs)))).all()
    skipped = {job.family for job in jobs if job.outcome is Outcome.SKIPPED}
    return _KnownJobs({job.name for job in jobs}, skipped)
