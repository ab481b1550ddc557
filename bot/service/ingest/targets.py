"""Works out what a run tests: a tracked branch, a pull request, or neither."""

from bot.history import pulls, runs
from bot.history.runs import RunTarget
from bot.history.tables import CheckRow, RunRow
from bot.models.errors import NotFoundError
from bot.models.repos import Pull, PullState
from bot.models.runs import Outcome, Run, Trigger
from bot.service.commits import record_tip
from bot.service.context import Project
from bot.service.pulls import fresh_pull, store_pull
from bot.service.tracked_branches import is_tracked
from bot.triage.experiments.runs import is_experiment


async def known_target(project: Project, run: Run) -> RunTarget:
    """Work out a run's target without asking GitHub for its pull request."""
    if await is_on_a_tracked_branch(project, run):
        landed_at = await record_tip(project, run.branch, run.sha, at=run.created_at)
        return RunTarget(branch=run.branch, landed_at=landed_at)
    if run.trigger not in (Trigger.PULL, Trigger.BRANCH):
        return RunTarget()
    async with project.db.read() as session:
        if run.pull is None:
            return RunTarget(pull=await pulls.open_pull_at(session, project.repo.id, run.sha))
        pull = await pulls.get_pull(session, project.repo.id, run.pull)
    return RunTarget(pull=pull if pull and pull.head_sha == run.sha else None)


async def find_target(project: Project, run: Run) -> RunTarget:
    known = await known_target(project, run)
    if known.branch or known.pull:
        return known
    async with project.db.read() as session:
        row = await runs.find_run(session, project.repo.id, run.ref.system, run.id)
    try:
        if number := run.pull or (row.pull if row else None):
            return RunTarget(pull=await fresh_pull(project, number))
        return RunTarget(pull=await _pull_of_branch(project, run))
    except NotFoundError:  # Anyone with push access can name a branch `pull-request/N`.
        return RunTarget()


async def why_outdated(project: Project, run: RunRow, pull: Pull | None) -> str | None:
    if run.run.trigger is Trigger.MERGE_QUEUE and not await _is_held_in_the_queue(project, run):
        return "a failed run has already left the merge queue"
    if pull is None:
        return None
    if pull.state is not PullState.OPEN:
        return "the pull request is closed"
    return None if pull.head_sha == run.pull_head else "the pull request has moved on"


async def _is_held_in_the_queue(project: Project, run: RunRow) -> bool:
    """Say whether our check may keep a failed run's commit in its merge queue, by still pending."""
    if not project.config.check.enabled:
        return False
    async with project.db.read() as session:
        row = await session.get(CheckRow, (run.repo_id, run.sha))
    if row and (row.dequeued or row.outcome is Outcome.FAILED):
        return False
    return await project.ctx.github.checks(project.repo).are_allowed()


async def is_on_a_tracked_branch(project: Project, run: Run) -> bool:
    return (
        run.trigger in (Trigger.BRANCH, Trigger.DISPATCH)
        and run.fork is None
        and not is_experiment(run, project.config)
        and await is_tracked(project, run.branch)
    )


async def _pull_of_branch(project: Project, run: Run) -> Pull | None:
    if run.trigger not in (Trigger.PULL, Trigger.BRANCH) or not run.branch:
        return None
    owner = run.fork or project.repo.name.partition("/")[0]
    at = run.created_at if run.trigger is Trigger.PULL else None
    pull = await project.github.pulls.for_branch(owner, run.branch, run.sha, at=at)
    return await store_pull(project, pull) if pull else None
