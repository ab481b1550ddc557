"""Starts an experiment's run: once, and where a fork's code can poison no cache."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress

from bot.ci.actions.listings import latest_dispatches
from bot.history import experiments
from bot.history.tables.commands import ExperimentRow
from bot.models.decisions import WriteState
from bot.models.errors import NotFoundError, RefusedError, UnavailableError
from bot.models.messages import Message
from bot.models.text import Code, Text
from bot.service import outbox
from bot.service.commands.context import CommandContext, DeclinedError
from bot.service.comment.sync import SyncComment
from bot.service.context import Context, Project
from bot.service.experiments.results import track_run
from bot.service.retries import retry_briefly
from bot.service.work import Work, declare
from bot.service.write_once import write_once
from bot.triage.experiments.runs import is_sanitize_only, isolated_branch, request_of

_CACHE_IS_OFF = re.compile(r"^cache-mode: *(none|read)\s", re.MULTILINE)


async def start_run(given: CommandContext, row: ExperimentRow, workflow: str) -> list[Work]:
    """Start the run, or return the work that finds out whether an unanswered request has."""
    project = given.project
    # It was started before a restore, and may be too old to be listed. But a person whose token we
    # use may have given the reaction themselves.
    if given.was_answered and (await project.ctx.github.login()).endswith("[bot]"):
        if (work := await find_run(project, row, workflow)) is None:
            await _save(project, row, WriteState.REFUSED)
        return work or []
    if row.progress is not WriteState.IN_DOUBT:
        if given.in_doubt:  # A request that the history has lost is old enough to be listed by now.
            row.progress = WriteState.IN_DOUBT
        with suppress(UnavailableError):
            return await _dispatch(project, row, workflow, lambda: find_run(project, row, workflow))
    return [ConfirmExperiment(repo=row.repo_id, request=row.id, workflow=workflow)]


@declare("confirm-sanitize-run", key="confirm:{request}")
class ConfirmExperiment(Work):
    """Look for the run of a request that got no answer, and ask again only if none turns up."""

    repo: int
    request: str
    workflow: str

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        async with ctx.db.read() as session:
            row = await session.get(ExperimentRow, self.request)
        if row is None or row.result:
            return []

        async def find() -> list[Work] | None:
            work = await find_run(project, row, self.workflow)
            if work is None:  # GitHub lists a run some seconds after it has taken the request.
                retry_briefly(
                    UnavailableError("The experiment's run is not listed yet"), self.tries
                )
            return work

        work: list[Work] = []
        try:
            if row.progress is not WriteState.SENT:
                row.progress = WriteState.IN_DOUBT
                work = await _dispatch(project, row, self.workflow, find)
        except DeclinedError as error:
            key, says = f"{row.kind}:{row.id}:declined", Message((error.reason,))
            return [await outbox.post(ctx, key, row.requester.news, says, repo=self.repo)]
        return [*work, *([SyncComment(repo=self.repo, pull=row.pull)] if row.pull else [])]


async def find_run(project: Project, row: ExperimentRow, workflow: str) -> list[Work] | None:
    """Look for a request's run by its title, and return the work that follows if it is there."""
    with suppress(NotFoundError):
        for run in await latest_dispatches(project.github, workflow):
            if request_of(run) == row.id:
                return await track_run(project, run)
    return None


async def _save(project: Project, row: ExperimentRow, state: WriteState, **values: str) -> None:
    async with project.db.write() as session:
        await experiments.update_experiment(session, row.id, progress=state, **values)


async def _dispatch(
    project: Project,
    row: ExperimentRow,
    workflow: str,
    find: Callable[[], Awaitable[list[Work] | None]],
) -> list[Work]:
    """Send the dispatch, unless `find` shows that an earlier one arrived."""
    isolated = isolated_branch(workflow, row.kind, project.config)

    async def start() -> list[Work]:
        branch = await _branch_to_run_from(project, row, workflow, isolated)
        run = await project.github.dispatch(workflow, branch, _inputs(project, row, workflow))
        known = {"run": run, "url": f"{project.repo.url}/actions/runs/{run}"} if run else {}
        await _save(project, row, WriteState.SENT, **known)
        return []

    try:
        return await write_once(
            find=find, write=start, state=row.progress, save=lambda to: _save(project, row, to)
        )
    except RefusedError as error:
        raise DeclinedError(
            *("GitHub would not start ", Code(workflow), ": ", Code(str(error))),
            ". It must be on the default branch, enabled, and take the shipped workflow's inputs.",
            *(_on_a_server(isolated) if project.ctx.github.is_enterprise_server else ()),
        ) from None


def _inputs(project: Project, row: ExperimentRow, workflow: str) -> dict[str, str]:
    inputs = {"test": row.test, "sha": row.sha, "request": row.id}
    if not is_sanitize_only(workflow, row.kind, project.config):  # GitHub refuses unknown inputs.
        inputs |= {"experiment": row.kind, "minutes": str(row.minutes), "tool": row.tool or ""}
        inputs |= {"fingerprint": row.fingerprint or "", "before": row.before_sha or ""}
    return inputs


async def _branch_to_run_from(
    project: Project, row: ExperimentRow, workflow: str, isolated: str
) -> str:
    """Choose one of the repository's own branches, so that the workflow is never a fork's.

    A run can write to its branch's cache, and every other branch reads the default branch's.
    """
    default = project.repo.default_branch
    if not project.ctx.github.is_enterprise_server:
        return default
    if await project.github.branches.exists(isolated):
        return isolated
    source = await project.github.code.file(f".github/workflows/{workflow}") or b""
    text = source.decode(errors="replace")
    # The shipped workflow itself stops on any other branch, before it checks out the code.
    is_guarded = _CACHE_IS_OFF.search(text) or f"refs/heads/{isolated}" in text
    if source and not is_guarded and row.fork:
        await _save(project, row, WriteState.REFUSED)
        raise DeclinedError(
            "A fork's code could poison the default branch's cache.", *_on_a_server(isolated)
        )
    return default


def _on_a_server(branch: str) -> Text:
    return (
        *(" On GitHub Enterprise Server, the workflow must have no ", Code("cache-mode")),
        *(" line, and be the only file of an orphan branch ", Code(branch), " as well."),
    )
