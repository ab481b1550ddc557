"""Gathers what the check on one commit rests on, and decides it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy.ext.asyncio import AsyncSession

from bot.ci.protocol import Granularity
from bot.history import (
    checks,
    commit_statuses,
    decisions,
    job_attempts,
    pulls,
    rerun_requests,
    runs,
)
from bot.history.checks.clean_runs import clean_runs
from bot.history.checks.usual_runs import merged_without, usual_workflows
from bot.history.tables import CheckRow, RerunRow, RunRow, StatusRow
from bot.models.checks import (
    CheckDecision,
    CheckedRun,
    CheckedStatus,
    CheckedWorkflow,
    CheckFacts,
)
from bot.models.decisions import GIVEN_UP, Choice
from bot.models.digests import digest
from bot.models.facts import JobAttempt, LogState
from bot.models.repos import Pull, PullState
from bot.models.runs import RED, Outcome, Run, Status, Trigger
from bot.service.context import Project
from bot.service.ingest.logs import record_passing_jobs
from bot.service.verdicts.assess import AssessedCommit
from bot.triage.checks.decide import decide_check, deciding_run
from bot.triage.job_status import job_statuses


def counts_for_the_check(project: Project, run: Run) -> bool:
    """Say whether a run on the commit tests it, and is one of those that we watch."""
    tests_it = run.trigger in (Trigger.PULL, Trigger.BRANCH, Trigger.MERGE_QUEUE)
    return tests_it and project.watches(run)


async def gather(project: Project, pull: Pull, row: CheckRow, commit: AssessedCommit) -> CheckFacts:
    """Gather the runs, statuses and verdicts of the check's commit.

    A run that is not the pull request's own counts too, though nothing can excuse it.
    """
    repo, wait_for = project.repo.id, project.config.check.wait_for
    async with project.db.read() as session:
        on_commit = await runs.runs_of_commit(session, repo, row.sha, limit=None)
        # The assessed rows come last, so that the check agrees with the verdicts.
        known = {each.id: each for each in (*on_commit, *commit.runs) if each.sha == row.sha}
        rows = [each for each in known.values() if counts_for_the_check(project, each.run)]
        rows.sort(key=lambda each: (each.created_at, each.id))
        others = known.keys() - {each.id for each in commit.runs}
        jobs = [*commit.jobs, *await job_attempts.of_runs(session, others)]
        workflows = await _workflows(session, project, pull, rows, jobs)
        statuses = await commit_statuses.of_commit(session, repo, row.sha)
        base_is_running = bool(rows and commit.assessments) and await checks.is_running(
            session, repo, pull.base, {each.workflow for each in rows}, begun_by=rows[-1].created_at
        )
        is_sure = bool(wait_for)
        if wait_for is None:
            usual, is_sure = await usual_workflows(session, repo, pull, in_queue=row.in_queue)
            wait_for = tuple(sorted(usual))
    return CheckFacts(
        workflows=workflows,
        statuses=[_status(each, rows) for each in statuses],
        assessments=commit.assessments,
        expected=wait_for,
        is_sure_of_them=is_sure and bool(wait_for),
        is_draft=pull.draft,
        base_is_running=base_is_running,
    )


async def decide(project: Project, pull: Pull, facts: CheckFacts) -> CheckDecision:
    """Decide the check. A failed run passes only after a comparison with its clean runs."""
    decision = decide_check(facts, project.config)
    if decision.outcome is not Outcome.PASSED:
        return decision
    workflows = [await _with_clean_runs(project, pull, each) for each in facts.workflows]
    return decide_check(replace(facts, workflows=workflows), project.config)


def digest_of_facts(sha: str, facts: CheckFacts) -> str:
    """Return a digest of the runs and statuses that a decision was made from."""
    attempts = [(run.id, run.run.attempt) for each in facts.workflows for run in each.runs]
    statuses = [each.status for each in facts.statuses]
    return _digest(sha, attempts, statuses, is_draft=facts.is_draft)


async def digest_of_stored(project: Project, pull: Pull, sha: str) -> str:
    """Return the digest that the commit's facts would have if they were gathered now."""
    async with project.db.read() as session:
        rows = await runs.runs_of_commit(session, project.repo.id, sha, limit=None)
        statuses = [
            row.status for row in await commit_statuses.of_commit(session, project.repo.id, sha)
        ]
    attempts = [(row.id, row.run.attempt) for row in rows if counts_for_the_check(project, row.run)]
    return _digest(sha, attempts, statuses, is_draft=pull.draft)


def _digest(
    sha: str, attempts: Sequence[tuple[int, int]], statuses: Sequence[Status], *, is_draft: bool
) -> str:
    outcomes = [(status.context, status.outcome) for status in statuses]
    return digest(repr((sha, sorted(attempts), outcomes, is_draft)))


async def _workflows(
    session: AsyncSession,
    project: Project,
    pull: Pull,
    rows: Sequence[RunRow],
    jobs: Sequence[JobAttempt],
) -> list[CheckedWorkflow]:
    """Group the runs that replace each other. Another open pull request's runs stand apart."""
    groups = defaultdict(list)
    for row in rows:
        own = [job for job in jobs if job.run == row.id]
        is_anothers = row.pull not in (None, pull.number) and await _is_open(session, row)
        key = (row.system, row.workflow, row.run.trigger, row.run.event, is_anothers and row.pull)
        groups[key].append((await _checked(session, project, pull, row, own), own))
    return [
        CheckedWorkflow(runs=[run for run, _ in each], jobs=[j for _, own in each for j in own])
        for each in groups.values()
    ]


async def _is_open(session: AsyncSession, row: RunRow) -> bool:
    other = await pulls.get_pull(session, row.repo_id, row.pull or 0)
    return other is not None and other.state is PullState.OPEN


async def _checked(
    session: AsyncSession, project: Project, pull: Pull, row: RunRow, jobs: Sequence[JobAttempt]
) -> CheckedRun:
    blocked, system = row.run.blocked_jobs, project.ctx.systems.get(row.system)
    optional = await merged_without(session, row, pull, blocked) if blocked else set()
    return CheckedRun(
        id=row.id,
        run=row.run,
        outcome=row.outcome,
        may_be_rerun=await _may_be_rerun(session, project, row, jobs),
        keeps_earlier_jobs=system is not None and system.granularity is not Granularity.WHOLE_RUN,
        must_be_unblocked=tuple(name for name in blocked if name not in optional),
    )


async def _may_be_rerun(
    session: AsyncSession, project: Project, row: RunRow, jobs: Sequence[JobAttempt]
) -> bool:
    """Say whether a rerun of a run that has ended is on its way, or has yet to be decided."""
    if row.outcome is Outcome.PENDING:
        return False
    if await rerun_requests.has_unreported(session, row.id):
        return True
    if intent := await session.get(RerunRow, (row.id, row.attempt)):
        return intent.state not in GIVEN_UP
    has_failed = any(each.failed for each in job_statuses(jobs, project.config))
    if row.outcome is Outcome.PASSED or row.backfilled or not has_failed:
        return False
    decision = await decisions.rerun_decision(session, row, row.attempt)
    return decision is None or decision.choice is Choice.WAITING


def _status(row: StatusRow, rows: Sequence[RunRow]) -> CheckedStatus:
    """Say whether a status is left to its build's run. It is not if the stored run is behind."""
    builds = [each for each in rows if row.locator and each.run.ref.locator == row.locator]
    is_behind = row.outcome is Outcome.FAILED and all(b.outcome is Outcome.PASSED for b in builds)
    return CheckedStatus(status=row.status, is_read=bool(builds) and not (row.problem or is_behind))


async def _with_clean_runs(
    project: Project, pull: Pull, workflow: CheckedWorkflow
) -> CheckedWorkflow:
    """Add a failed workflow's clean runs, reading the logs that show which tests they ran."""
    failed = {run.id for run in workflow.runs if run.outcome in RED}
    if not failed or (last := deciding_run(workflow)) is None:
        return workflow
    current = job_statuses(workflow.jobs, project.config)
    red = {each.job.name for each in current if each.failed and each.job.run in failed}
    while True:
        async with project.db.read() as session:
            row = await session.get_one(RunRow, last.id)
            clean = await clean_runs(session, row, base=pull.base, red=red)
        unread = [job.id for job in clean.last_pass.values() if job.log is LogState.NOT_NEEDED]
        if not await record_passing_jobs(project, unread):
            return replace(workflow, clean=clean)
