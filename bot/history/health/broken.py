"""What is broken now: the failures in each tracked branch's latest run of each workflow."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import exists, select

from bot.config import Config
from bot.history import job_attempts, verdicts
from bot.history.branches import STALE_AFTER
from bot.history.health.failures import Failure, describe
from bot.history.health.scope import Scope
from bot.history.tables import JobRow, RunRow
from bot.history.tables.daily_counts import Measure
from bot.models.runs import PASSED_OR_FAILED, Outcome
from bot.models.verdicts import Verdict
from bot.triage.issues.opening import severity
from bot.triage.job_status import job_statuses

MAX_WORKFLOWS = 60  # This counts pairs of a branch and a workflow. The busiest are kept.

# A failed run that is being rerun keeps its causes until it ends again.
_BEING_RERUN = (RunRow.outcome == Outcome.PENDING) & exists().where(
    JobRow.run_id == RunRow.id, JobRow.attempt < RunRow.attempt, JobRow.outcome == Outcome.FAILED
)


@dataclass(frozen=True, kw_only=True)
class LatestRun:
    branch: str
    workflow: str
    outcome: Outcome
    at: datetime
    url: str


@dataclass(frozen=True)
class BrokenJob:
    branch: str
    job: str
    url: str
    verdict: Verdict | None
    """The verdict, or None until the commit has been assessed."""


@dataclass(frozen=True)
class Breakage:
    failure: Failure
    jobs: list[BrokenJob]


async def latest_runs(scope: Scope) -> list[RunRow]:
    """Return each active workflow's latest run with a result, the default branch's first."""
    active = await replace(scope, days=STALE_AFTER.days).totals(Measure.WORKFLOW_RUNS)
    busiest = sorted(active, key=lambda name: (-active[name].total(), name))[:MAX_WORKFLOWS]
    latest = [
        select(RunRow.id)
        .where(RunRow.repo_id == scope.repo.id, RunRow.branch == branch)
        .where(RunRow.workflow == workflow, RunRow.outcome.in_(PASSED_OR_FAILED) | _BEING_RERUN)
        .order_by(RunRow.created_at.desc(), RunRow.id.desc())
        .limit(1)
        .scalar_subquery()
        for branch, _, workflow in (name.partition(" ") for name in busiest)
    ]
    runs = await scope.session.scalars(select(RunRow).where(RunRow.id.in_(latest)))
    default = scope.repo.default_branch
    return sorted(runs, key=lambda run: (run.branch != default, run.branch, run.workflow))


def summary(run: RunRow) -> LatestRun:
    return LatestRun(
        branch=run.branch or "",
        workflow=run.run.workflow,
        outcome=run.outcome,
        at=run.at,
        url=run.run.url,
    )


async def breakages(scope: Scope, config: Config, runs: list[RunRow]) -> list[Breakage]:
    """Return the causes that fail these runs, worst first. Bystanders are left out."""
    hit = defaultdict(list)
    for run in (run for run in runs if run.outcome is not Outcome.PASSED):
        statuses = job_statuses(await job_attempts.of_runs(scope.session, [run.id]), config)
        assessed = await verdicts.of_commit(scope.session, verdicts.commit_of(run))
        for job in (each.job for each in statuses if each.fails_the_run):
            for key in job.causes:
                verdict = assessed[key].judgement.verdict if key in assessed else None
                hit[key].append(BrokenJob(run.branch or "", job.name, job.url, verdict))
    failures = await describe(scope, sorted(hit))
    failures.sort(key=lambda failure: (severity(failure.finding), -failure.job_hours))
    return [Breakage(failure, hit[failure.fingerprint]) for failure in failures]
