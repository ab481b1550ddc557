"""A slash command or a button from Slack, already acknowledged. Only its asker sees the answer."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from urllib.parse import urlsplit

import structlog

from bot.ci.actions import run_ref
from bot.github.repo import Permission
from bot.history import commands as history
from bot.history import repos, runs
from bot.history.tables import RunRow
from bot.history.tables.commands import RequestRow
from bot.models.commands import Command, Medium, Target
from bot.models.errors import RefusedError
from bot.models.messages import Asker, Message, RerunButton, ToAsker, ToChannel
from bot.models.repos import IssueState
from bot.models.text import Number
from bot.service import posts
from bot.service.commands.obeying import obey
from bot.service.commands.orders import Answer, DeclinedError, Order
from bot.service.commands.requests import CommandsDone
from bot.service.context import Context, Project, UninstalledError
from bot.service.work import Work
from bot.triage.commands import refusal
from bot.triage.floods import FROM_A_SLACK_USER, WINDOW

log = structlog.get_logger()


@dataclass(frozen=True, kw_only=True)
class SlackAsked(Work):
    kind = "slack-asked"
    request: str
    team: str
    at: datetime
    command: Command
    target: Target | None = None
    button: RerunButton | None = None
    head: str | None = None
    """The head of the target pull request, as we knew it when the command came."""
    answer_to: ToAsker
    news_to: ToChannel

    @property
    def key(self) -> str:
        return f"slack:{self.answer_to.user}"


async def known_head(ctx: Context, target: Target) -> str | None:
    """From the database alone, since Slack is waiting."""
    async with ctx.db.read() as session:
        repo = await history.repo_named(session, target.repo)
        if repo is None or target.number is None:
            return None
        pull = await repos.get_pull(session, repo.id, target.number)
    return pull.head_sha if pull else None


async def slack_asked(ctx: Context, asked: SlackAsked) -> list[Work]:
    if ctx.slack is None or asked.team != await ctx.slack.team():
        log.warning("Slack request from another workspace ignored", team=asked.team)
        return []
    user, now = asked.answer_to.user, datetime.now(UTC)
    async with ctx.db.read() as session:
        earlier = await session.get(RequestRow, asked.request)
        recent = await history.strangers_requests(session, since=now - WINDOW, person=user)
    if earlier is not None and earlier.done:
        return []
    if earlier is None and len(recent) >= FROM_A_SLACK_USER:
        enough = Message((("That is too many commands for now. Try again in an hour.",),))
        return [await posts.post(ctx, asked.request, asked.answer_to, enough, repo=None)]
    project = await _project(ctx, asked)
    login = project.config.slack.users.get(user) if project else None
    permission = await project.github.permission(login) if project and login else Permission.NONE
    async with ctx.db.write() as session:
        row = RequestRow(key=asked.request, person=user, heard_at=now, commands=(asked.command,))
        row.repo_id, row.can_write = project.repo.id if project else None, permission.can_write
        await session.merge(row)
    if project and login and permission.can_read:
        answer, repo = await _obey(project, asked, login, permission), project.repo.id
    else:
        answer, repo = _stranger(asked.command), None
    reply = Message((*answer.receipt, *answer.says))
    return [
        *answer.work,
        await posts.post(ctx, asked.request, asked.answer_to, reply, repo=repo),
        CommandsDone(request=asked.request),
    ]


def _stranger(command: Command) -> Answer:
    """The same words whether or not the repository exists."""
    reason = refusal(
        command, permission="none", is_author=False, allow_authors=False, medium=Medium.SLACK
    )
    return Answer(says=[reason or ()], obeyed=False)


async def _project(ctx: Context, asked: SlackAsked) -> Project | None:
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
        if row := await history.repo_named(session, name):
            return row.id
    repo = await ctx.github.find_repo(name)  # it may have had no event yet, or a new name
    async with ctx.db.write() as session:
        await repos.save_repo(session, repo)
    return repo.id


async def _obey(project: Project, asked: SlackAsked, login: str, permission: Permission) -> Answer:
    order = Order(
        key=asked.request,
        project=project,
        medium=Medium.SLACK,
        asker=Asker(login=login, news=asked.news_to),
        at=asked.at,
        button=asked.button,
        head=asked.head,
    )
    try:
        order = await _aimed(order, asked.target)
    except DeclinedError as error:
        return Answer(says=[error.reason], obeyed=False)
    return await obey(order, asked.command, permission)


async def _aimed(order: Order, target: Target | None) -> Order:
    """With the pull request, issue or run that it is about."""
    project = order.project
    if target and target.number:
        with suppress(RefusedError):
            return replace(order, pull=await project.github.pulls.get(target.number))
        if (await project.github.issues.get(target.number)).state is IssueState.GONE:
            raise DeclinedError("There is no pull request or issue ", Number(target.number), ".")
        return replace(order, issue=target.number)
    async with project.db.read() as session:
        if order.button:
            row = await session.get(RunRow, order.button.run)
            if row is None or row.repo_id != project.repo.id:
                raise DeclinedError("That run is too old to rerun.")
            ref = row.run.ref
        else:
            ref = run_ref(target.run_id if target and target.run_id else 0)
            row = await runs.find_run(session, project.repo.id, ref.system, ref.locator)
    pull = await project.github.pulls.get(row.pull) if row and row.pull else None
    return replace(order, run=ref, pull=pull)
