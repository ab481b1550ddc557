"""What is broken now: the jobs whose latest result on a tracked branch is a failure."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import ColumnElement, exists, select

from bot.config import Config
from bot.history import job_attempts, verdicts
from bot.history.branches import STALE_AFTER
from bot.history.health.failures import Failure, describe
from bot.history.health.job_results import Workflow, still_failing, still_hung
from bot.history.health.scope import Scope, hours
from bot.history.health.streaks import broken_since
from bot.history.tables import JobRow, RunRow
from bot.history.tables.daily_counts import Measure
from bot.models.facts import JobAttempt, LogState
from bot.models.runs import PASSED_OR_FAILED, Outcome
from bot.models.verdicts import Verdict
from bot.triage.issues.opening import severity
from bot.triage.job_status import job_statuses

MAX_WORKFLOWS = 60  # This counts pairs of a branch and a workflow. The busiest are kept.

# A failed run that is being rerun keeps its causes until it ends again.
_BEING_RERUN = (RunRow.outcome == Outcome.PENDING) & exists().where(
    JobRow.run_id == RunRow.id, JobRow.attempt < RunRow.attempt, JobRow.outcome == Outcome.FAILED
)
_HAS_A_RESULT = RunRow.outcome.in_(PASSED_OR_FAILED) | _BEING_RERUN
_HAS_ENDED = _HAS_A_RESULT | (RunRow.outcome == Outcome.CANCELLED)


@dataclass(frozen=True, kw_only=True)
class HungJob:
    job: str
    url: str
    hours: float


@dataclass(frozen=True, kw_only=True)
class LatestRun:
    branch: str
    workflow: str
    system: str
    outcome: Outcome
    at: datetime
    url: str
    broken: bool
    """A job that must pass is failing or has hung, or the run failed and nothing says why.

    A run that passed can have skipped such a job, and one that failed can have none.
    """
    hung_jobs: list[HungJob]
    """The jobs that were cancelled after running far longer than they do when they pass."""


@dataclass(frozen=True)
class FailingJob:
    run: RunRow
    job: JobAttempt
    in_latest_run: bool


@dataclass(frozen=True)
class BranchHealth:
    latest_runs: list[LatestRun]
    """Each active workflow's latest run that says something, the default branch's first."""
    failing: list[FailingJob]

    @property
    def broken_branches(self) -> list[str]:
        return list(dict.fromkeys(run.branch for run in self.latest_runs if run.broken))


@dataclass(frozen=True)
class BrokenJob:
    branch: str
    job: str
    url: str
    verdict: Verdict | None
    """The verdict, or None until the commit has been assessed."""
    in_latest_run: bool
    """The job failed in its workflow's latest run with a result."""


@dataclass(frozen=True)
class Breakage:
    failure: Failure
    jobs: list[BrokenJob]
    since: datetime
    """When the failures began that have had no pass between them and now."""


async def branch_health(
    scope: Scope, config: Config, *, since: datetime | None = None
) -> BranchHealth:
    """Find what is failing on the tracked branches, in runs from `since` on if that is given."""
    workflows = await _active_workflows(scope, config)
    is_recent = [RunRow.created_at >= since] if since else []
    ended = await _latest_runs(scope, workflows, _HAS_ENDED, *is_recent)
    cancelled = [key for key, run in ended.items() if run.outcome is Outcome.CANCELLED]
    latest = {key: run for key, run in ended.items() if key not in cancelled}
    latest |= await _latest_runs(scope, cancelled, _HAS_A_RESULT, *is_recent)
    failed = await _failed_jobs(scope, config, await still_failing(scope, ended), is_recent)
    hung = await still_hung(scope, config, ended, *is_recent)
    failing_runs = {run.id for run, _ in failed}
    # A run that is cancelled says something only if one of its jobs had failed or hung by then.
    latest |= {key: ended[key] for key in cancelled if key in hung or ended[key].id in failing_runs}
    red = {Workflow.of(run) for run, _ in failed} | hung.keys()
    red |= await _unexplained(scope, [run for key, run in latest.items() if key not in red])
    default = scope.repo.default_branch
    return BranchHealth(
        [
            _summary(latest[key], hung.get(key, []), broken=key in red)
            for key in sorted(latest, key=lambda key: (key.branch != default, key))
        ],
        [
            FailingJob(run, job, run.created_at >= latest.get(Workflow.of(run), run).created_at)
            for run, job in sorted(failed, key=lambda each: _rank(each[0], default))
        ],
    )


async def breakages(
    scope: Scope, health: BranchHealth, *, offset: int = 0, limit: int | None = None
) -> list[Breakage]:
    """Return the causes of the failing jobs, worst first."""
    hit: defaultdict[str, list[FailingJob]] = defaultdict(list)
    for each in health.failing:
        for key in each.job.causes:
            hit[key].append(each)
    commits = {verdicts.commit_of(each.run) for each in health.failing}
    assessed = {commit: await verdicts.of_commit(scope.session, commit) for commit in commits}

    def broken_job(each: FailingJob, key: str) -> BrokenJob:
        stored = assessed[verdicts.commit_of(each.run)].get(key)
        verdict = stored.judgement.verdict if stored else None
        job = each.job
        return BrokenJob(each.run.branch or "", job.name, job.url, verdict, each.in_latest_run)

    failures = await describe(scope, sorted(hit))
    failures.sort(key=lambda failure: (severity(failure.finding), -failure.job_hours))
    return [
        Breakage(
            failure,
            [broken_job(each, failure.fingerprint) for each in hit[failure.fingerprint]],
            await broken_since(
                scope, failure.fingerprint, [each.job.id for each in hit[failure.fingerprint]]
            ),
        )
        for failure in failures[offset:][:limit]
    ]


async def _active_workflows(scope: Scope, config: Config) -> list[Workflow]:
    """Return the busiest workflows, less those of a branch that is no longer tracked."""
    active = await replace(scope, days=STALE_AFTER.days).totals(Measure.WORKFLOW_RUNS)
    busiest = sorted(active, key=lambda name: (-active[name].total(), name))
    workflows = (Workflow(*name.split(" ", 1)) for name in busiest)
    default = scope.repo.default_branch
    tracked = [each for each in workflows if each.branch == default or config.tracks(each.branch)]
    return tracked[:MAX_WORKFLOWS]


async def _unexplained(scope: Scope, runs: Sequence[RunRow]) -> set[Workflow]:
    """Return the workflows of the runs that failed with no failed job, or with a log unread."""
    failed = {run.id: run for run in runs if run.outcome is not Outcome.PASSED}
    if not failed:
        return set()
    logs = select(JobRow.run_id, JobRow.log).where(
        JobRow.run_id.in_(failed), JobRow.outcome == Outcome.FAILED
    )
    rows = (await scope.session.execute(logs.distinct())).all()
    explained = {run for run, _ in rows} - {run for run, log in rows if log is LogState.WANTED}
    return {Workflow.of(run) for run in failed.values() if run.id not in explained}


async def _latest_runs(
    scope: Scope, workflows: Sequence[Workflow], *where: ColumnElement[bool]
) -> dict[Workflow, RunRow]:
    latest = [
        select(RunRow.id)
        .filter_by(repo_id=scope.repo.id, branch=branch, workflow=workflow)
        .where(*where)
        .order_by(RunRow.created_at.desc(), RunRow.id.desc())
        .limit(1)
        .scalar_subquery()
        for branch, workflow in workflows
    ]
    runs = (
        await scope.session.scalars(select(RunRow).where(RunRow.id.in_(latest))) if latest else ()
    )
    return {Workflow.of(run): run for run in runs}


async def _failed_jobs(
    scope: Scope, config: Config, jobs: set[tuple[int, str]], where: Sequence[ColumnElement[bool]]
) -> list[tuple[RunRow, JobAttempt]]:
    """Load the failed jobs with their runs, and leave out those that need not pass."""
    if not jobs:
        return []
    of_these = RunRow.id.in_({run for run, _ in jobs})
    return [
        (run, each.job)
        for run in list(await scope.session.scalars(select(RunRow).where(of_these, *where)))
        for each in job_statuses(await job_attempts.of_runs(scope.session, [run.id]), config)
        if each.fails_the_run and (run.id, each.job.name) in jobs
    ]


def _rank(run: RunRow, default_branch: str) -> tuple[bool, Workflow]:
    return run.branch != default_branch, Workflow.of(run)


def _summary(run: RunRow, hung: Sequence[JobRow], *, broken: bool) -> LatestRun:
    return LatestRun(
        branch=run.branch or "",
        workflow=run.run.workflow,
        system=run.system,
        outcome=run.outcome,
        at=run.at,
        url=run.run.url,
        broken=broken,
        hung_jobs=[HungJob(job=job.name, url=job.url, hours=hours(job.seconds)) for job in hung],
    )
