"""Starts a `sanitize` command's run: once, and where a fork's code can poison no cache."""

import re
from contextlib import suppress

from bot.ci.actions.search import latest_dispatches
from bot.history import experiments, runs
from bot.history.tables import PullRow
from bot.history.tables.commands import ExperimentRow
from bot.models.decisions import WriteState
from bot.models.errors import NotFoundError, RefusedError, UnavailableError
from bot.models.messages import Message
from bot.models.text import Code
from bot.service import outbox
from bot.service.commands.context import CommandContext, DeclinedError
from bot.service.comment.sync import SyncComment
from bot.service.context import Context, Project
from bot.service.experiments import ISOLATED_BRANCH, TITLE, track_run
from bot.service.retries import retry_briefly
from bot.service.work import Work, declare
from bot.service.write_once import write_once

_CACHE_IS_OFF = re.compile(r"^cache-mode: *(none|read)\s", re.MULTILINE)
_ON_A_SERVER = (
    *("On GitHub Enterprise Server, the workflow must have no ", Code("cache-mode"), " line, "),
    *("and be the only file of an orphan branch ", Code(ISOLATED_BRANCH), " as well."),
)


async def start_run(given: CommandContext, row: ExperimentRow, workflow: str) -> list[Work]:
    """Start the run, or return the work that finds out whether an unanswered request has."""
    project = given.project
    if given.was_answered:  # It was started before a restore, and may be too old to be listed.
        work = await _find_run(project, row, workflow)
        async with project.db.write() as session:
            await experiments.update_experiment(session, row.id, progress=WriteState.SENT)
        return work or []
    if row.progress is not WriteState.IN_DOUBT and not given.in_doubt:
        with suppress(UnavailableError):
            return await _dispatch(project, row, workflow)
    return [ConfirmSanitizeRun(repo=row.repo_id, request=row.id, workflow=workflow)]


@declare("confirm-sanitize-run", key="confirm:{request}")
class ConfirmSanitizeRun(Work):
    """Look for the run of a request that got no answer, and ask again only if none turns up."""

    repo: int
    request: str
    workflow: str

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        async with ctx.db.read() as session:
            row = await session.get(ExperimentRow, self.request)
        if row is None:
            return []
        work: list[Work] | None = []
        try:
            if row.progress is not WriteState.SENT:
                work = await _find_run(project, row, self.workflow)
            if work is None:  # GitHub lists a run some seconds after it has taken the request.
                retry_briefly(UnavailableError("The sanitize run is not listed yet"), self.tries)
                work = await _dispatch(project, row, self.workflow)
        except DeclinedError as error:
            key, says = f"sanitize:{row.id}:declined", Message((error.reason,))
            return [await outbox.post(ctx, key, row.requester.news, says, repo=self.repo)]
        return [*work, *([SyncComment(repo=self.repo, pull=row.pull)] if row.pull else [])]


async def _find_run(project: Project, row: ExperimentRow, workflow: str) -> list[Work] | None:
    with suppress(NotFoundError):
        for run in await latest_dispatches(project.github, workflow):
            if run.title == TITLE + row.id:
                return await track_run(project, run)
    return None


async def _dispatch(project: Project, row: ExperimentRow, workflow: str) -> list[Work]:
    async def save(state: WriteState, **values: str) -> None:
        async with project.db.write() as session:
            await experiments.update_experiment(session, row.id, progress=state, **values)

    async def find() -> list[Work] | None:
        return await _find_run(project, row, workflow)

    async def start() -> list[Work]:
        inputs = {"test": row.test, "sha": row.sha, "request": row.id}
        run = await project.github.dispatch(workflow, branch, inputs)
        known = {"run": run, "url": f"{project.repo.url}/actions/runs/{run}"} if run else {}
        await save(WriteState.SENT, **known)
        return []

    try:
        branch = await _branch_to_run_from(project, row, workflow)
        return await write_once(find=find, write=start, state=row.progress, save=save)
    except RefusedError as error:
        raise DeclinedError(
            *("GitHub would not start ", Code(workflow), ": ", Code(str(error))),
            ". It must be on the default branch, enabled, and take the shipped workflow's inputs.",
            *((" ", *_ON_A_SERVER) if project.ctx.github.is_enterprise_server else ()),
        ) from None


async def _branch_to_run_from(project: Project, row: ExperimentRow, workflow: str) -> str:
    """Choose one of the repository's own branches, so that the workflow is never a fork's.

    A run can write to its branch's cache, and every other branch reads the default branch's.
    """
    default = project.repo.default_branch
    if not project.ctx.github.is_enterprise_server:
        return default
    if await project.github.branches.exists(ISOLATED_BRANCH):
        return ISOLATED_BRANCH
    source = await project.github.code.file(f".github/workflows/{workflow}") or b""
    text = source.decode(errors="replace")
    # The shipped workflow itself stops on any other branch, before it checks out the code.
    is_guarded = _CACHE_IS_OFF.search(text) or f"refs/heads/{ISOLATED_BRANCH}" in text
    if source and not is_guarded and await _is_a_forks(project, row):
        raise DeclinedError(
            "A fork's code could poison the default branch's cache. ", *_ON_A_SERVER
        )
    return default


async def _is_a_forks(project: Project, row: ExperimentRow) -> bool:
    async with project.db.read() as session:
        tested = await runs.runs_of_commit(session, row.repo_id, row.sha)
        numbers = filter(None, {row.pull, *(run.pull for run in tested)})
        pulls = [await session.get(PullRow, (row.repo_id, number)) for number in numbers]
    return any(pull is None or pull.fork for pull in pulls)
