"""`sanitize`: start the repository's workflow once, on the commit that the requester saw."""

from datetime import UTC, datetime, timedelta
from urllib.parse import quote

from bot.config import CONFIG_PATH
from bot.history import experiments, issue_facts, repos, runs
from bot.history.tables.commands import ExperimentRow
from bot.models.commands import Sanitize
from bot.models.decisions import WriteState
from bot.models.repos import Pull
from bot.models.text import Code, Link, commit
from bot.service import outbox
from bot.service.commands.context import CommandContext, CommandResult, DeclinedError
from bot.service.commands.sanitize_run import start_run
from bot.service.comment.sync import SyncComment
from bot.service.pulls import store_pull

WORKFLOW_TIMEOUT = timedelta(hours=3)  # This is the timeout of the workflow that we ship.


async def sanitize(given: CommandContext, command: Sanitize) -> CommandResult:
    project, workflow = given.project, given.project.config.sanitize.workflow
    if workflow is None:
        raise DeclinedError(
            *("This repository has no sanitize workflow. Copy Warpwatch's ",),
            *(Code("deploy/warpwatch-sanitize.yml"), " into ", Code(".github/workflows/")),
            *(", and name it in ", Code("sanitize.workflow"), " of ", Code(CONFIG_PATH), "."),
        )
    async with project.db.read() as session:
        row = await session.get(ExperimentRow, outbox.digest(given.key))
    row = row or await _add_experiment(given, command.test, workflow)
    work = [] if row.progress is WriteState.SENT else await start_run(given, row, workflow)
    if row.pull:
        work.append(SyncComment(repo=row.repo_id, pull=row.pull))
    receipt = ("Running ", Code(row.test), " under the sanitizers on ", commit(row.sha), ".")
    return CommandResult(receipt=[receipt], work=work)


async def _add_experiment(given: CommandContext, test: str, workflow: str) -> ExperimentRow:
    project, now = given.project, datetime.now(UTC)
    sha = await _commit_to_test(given)
    row = ExperimentRow(
        id=outbox.digest(given.key),
        repo_id=project.repo.id,
        at=now,
        test=test,
        sha=sha,
        pull=given.pull.number if given.pull else None,
        issue=given.issue,
        requester=given.requester,
        progress=WriteState.DUE,
        url=f"{project.repo.url}/actions/workflows/{quote(workflow)}",
    )
    async with project.db.write(lock=project.lock) as session:
        for other in await experiments.running_experiments(
            session, row.repo_id, sha, since=now - WORKFLOW_TIMEOUT
        ):
            if other.test == test:
                running = Link("already running", other.url)
                raise DeclinedError("That test is ", running, " under the sanitizers.")
        session.add(row)
    return row


async def _commit_to_test(given: CommandContext) -> str:
    project = given.project
    async with project.db.read() as session:
        if given.run:
            row = await runs.find_run(session, project.repo.id, given.run.system, given.run.locator)
            if row is None or not (row.branch or row.pull):
                raise DeclinedError(
                    "That is not a known run of a pull request or a tracked branch."
                )
            return row.sha
    if given.pull:
        if not await _was_head_when_asked(given, given.pull):
            raise DeclinedError(
                *("The pull request may have changed since you asked, so nothing was run. ",),
                *("Look at ", commit(given.pull.head_sha), ", and ask again."),
            )
        return (await store_pull(project, given.pull)).head_sha
    branches = [bug.example.branch for bug in await given.tracked_bugs()]
    async with project.db.read() as session:
        now = await runs.latest_activity(session, project.repo.id) or given.at
        for branch in filter(None, [*branches, project.repo.default_branch]):
            if sha := await issue_facts.tip_before(session, project.repo.id, branch, now):
                return sha
    raise DeclinedError("No commit of a tracked branch has run yet. Ask on a pull request instead.")


async def _was_head_when_asked(given: CommandContext, pull: Pull) -> bool:
    """Say whether the current head was already the head when the command was given.

    A comment names no commit, and a fork's owner can push before we read it. Only GitHub's own
    timestamps count, since a commit's date is whatever its author says.
    """
    if given.head is not None:
        return given.head == pull.head_sha
    async with given.project.db.read() as session:
        known = await repos.get_pull(session, given.project.repo.id, pull.number) or pull
        rows = await runs.runs_of_pull(session, given.project.repo.id, pull)
    moments = [known.updated_at, *(row.created_at for row in rows)]
    return known.head_sha == pull.head_sha and any(at and at <= given.at for at in moments)
