"""Runs a Slack command or button press after it is acknowledged, and answers privately."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from urllib.parse import urlsplit

import structlog

from bot.ci.actions import run_ref
from bot.github.repo import Permission
from bot.history import commands as history
from bot.history import pulls, repos, runs
from bot.history.tables import RunRow
from bot.history.tables.commands import CommandRequestRow
from bot.models.commands import Command, Medium, Target
from bot.models.errors import RefusedError
from bot.models.messages import Message, Requester, RerunButton, ToChannel, ToRequester
from bot.models.repos import IssueState
from bot.models.text import Number
from bot.service import outbox
from bot.service.commands.context import CommandContext, CommandResult, DeclinedError
from bot.service.commands.dispatch import run_command
from bot.service.commands.requests import CommandsDone
from bot.service.context import Context, Project, UninstalledError
from bot.service.repos import save_named
from bot.service.work import Work, declare
from bot.triage.commands.limits import FROM_A_SLACK_USER, WINDOW
from bot.triage.commands.permissions import refusal

log = structlog.get_logger()


async def known_head(ctx: Context, target: Target) -> str | None:
    """Return a pull request's stored head. Slack is waiting, so GitHub is not called."""
    async with ctx.db.read() as session:
        repo = await repos.repo_named(session, target.repo)
        if repo is None or target.number is None:
            return None
        pull = await pulls.get_pull(session, repo.id, target.number)
    return pull.head_sha if pull else None


@declare("slack-asked", key="slack:{answer_to.user}")
class SlackCommandSeen(Work):
    """A person gave a slash command or pressed a button in Slack."""

    request: str
    team: str
    at: datetime
    command: Command
    target: Target | None = None
    button: RerunButton | None = None
    head: str | None = None
    """The head of the target pull request, as we knew it when the command came."""
    answer_to: ToRequester
    news_to: ToChannel

    async def handle(self, ctx: Context) -> list[Work]:
        if ctx.slack is None or self.team != await ctx.slack.team():
            log.warning("Slack request from another workspace ignored", team=self.team)
            return []
        user, now = self.answer_to.user, datetime.now(UTC)
        async with ctx.db.read() as session:
            earlier = await session.get(CommandRequestRow, self.request)
            recent = await history.without_write_access(session, since=now - WINDOW, person=user)
        if earlier is not None and earlier.done:
            return []
        if earlier is None and len(recent) >= FROM_A_SLACK_USER:
            too_many = Message((("That is too many commands for now. Try again in an hour.",),))
            return [await outbox.post(ctx, self.request, self.answer_to, too_many, repo=None)]
        project = await _project(ctx, self)
        login = project.config.slack.users.get(user) if project else None
        permission = (
            await project.github.permission(login) if project and login else Permission.NONE
        )
        async with ctx.db.write() as session:
            row = CommandRequestRow(
                key=self.request, person=user, received_at=now, commands=(self.command,)
            )
            row.repo_id, row.can_write = project.repo.id if project else None, permission.can_write
            await session.merge(row)
        if project and login and permission.can_read:
            answer, repo = await _run_command(project, self, login, permission), project.repo.id
        else:
            answer, repo = _refuse_access(self.command), None
        reply = Message((*answer.receipt, *answer.says))
        return [
            *answer.work,
            await outbox.post(ctx, self.request, self.answer_to, reply, repo=repo),
            CommandsDone(request=self.request),
        ]


def _refuse_access(command: Command) -> CommandResult:
    """Refuse a user without access, in words that do not show whether the repository exists."""
    reason = refusal(
        command, permission="none", is_author=False, allow_authors=False, medium=Medium.SLACK
    )
    return CommandResult(says=[reason or ()], obeyed=False)


async def _project(ctx: Context, asked: SlackCommandSeen) -> Project | None:
    with suppress(UninstalledError, RefusedError):
        if asked.button:
            return await ctx.project(asked.button.repo, refresh=True)
        if target := asked.target:
            project = await ctx.project(await _repo_id(ctx, target.repo), refresh=True)
            if target.host in (None, urlsplit(project.repo.url).netloc.lower()):
                return project
    return None


async def _repo_id(ctx: Context, name: str) -> int:
    async with ctx.db.read() as session:
        if row := await repos.repo_named(session, name):
            return row.id
    # It may have had no event yet, or have been renamed.
    return (await save_named(ctx.db, ctx.github, name)).id


async def _run_command(
    project: Project, asked: SlackCommandSeen, login: str, permission: Permission
) -> CommandResult:
    given = CommandContext(
        key=asked.request,
        project=project,
        medium=Medium.SLACK,
        requester=Requester(login=login, news=asked.news_to),
        at=project.ctx.github.clock.theirs(asked.at),
        button=asked.button,
        head=asked.head,
    )
    try:
        given = await _with_target(given, asked.target)
    except DeclinedError as error:
        return CommandResult(says=[error.reason], obeyed=False)
    return await run_command(given, asked.command, permission)


async def _with_target(given: CommandContext, target: Target | None) -> CommandContext:
    """Add to the context the pull request, issue or run that the command is about."""
    project = given.project
    if target and target.number:
        with suppress(RefusedError):
            return replace(given, pull=await project.github.pulls.get(target.number))
        if (await project.github.issues.get(target.number)).state is IssueState.GONE:
            raise DeclinedError("There is no pull request or issue ", Number(target.number), ".")
        return replace(given, issue=target.number)
    async with project.db.read() as session:
        if given.button:
            row = await session.get(RunRow, given.button.run)
            if row is None or row.repo_id != project.repo.id:
                raise DeclinedError("That run is too old to rerun.")
            ref = row.run.ref
        else:
            ref = run_ref(target.run_id if target and target.run_id else 0)
            row = await runs.find_run(session, project.repo.id, ref.system, ref.locator)
    pull = await project.github.pulls.get(row.pull) if row and row.pull else None
    return replace(given, run=ref, pull=pull)
