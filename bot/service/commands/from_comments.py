"""Runs the commands in a GitHub comment, and answers with a reaction or one reply."""

from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import structlog

from bot.github.repo import Permission
from bot.history import commands as history
from bot.history.observed import predates_the_switch
from bot.history.restore import gaps
from bot.history.tables.commands import CommandRequestRow
from bot.models.commands import Command, Flaky, Help, Medium, Rerun
from bot.models.errors import RefusedError
from bot.models.messages import Message, Requester, ToThread
from bot.service import outbox
from bot.service.commands.context import CommandContext, CommandResult
from bot.service.commands.dispatch import are_overrides, run_command
from bot.service.commands.requests import CommandsDone
from bot.service.commands.rerun_runs import is_for_another_system
from bot.service.config.switch import was_observed
from bot.service.context import Context, Project
from bot.service.digests import digest
from bot.service.work import Event, Work, declare
from bot.triage.commands.limits import WINDOW, AnsweredComment, is_a_flood

log = structlog.get_logger()


@declare("comment-seen", key="commands:{repo.id}:{number}")
class CommentSeen(Event):
    """A person wrote a comment that holds commands."""

    comment: int
    number: int
    is_pull: bool
    by: str
    at: datetime
    commands: tuple[Command, ...]

    @property
    def request(self) -> str:
        return f"comment:{self.repo.id}:{self.comment}"

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project_of(self.repo)
        permission = await project.github.permission(self.by)
        async with ctx.db.read() as session:
            earlier = await session.get(CommandRequestRow, self.request)
            since = datetime.now(UTC) - WINDOW
            outsiders = await history.without_write_access(
                session, since=since, repo_id=self.repo.id
            )
        if earlier is not None and earlier.done:
            return []
        outsiders = [row for row in outsiders if row.number and row.key != self.request]
        if earlier is None and not permission.can_write and _is_over_limit(self, outsiders):
            log.info("comment ignored in a flood", by=self.by)
            return []
        project = await ctx.project(self.repo.id, refresh=True)
        commands = [each for each in self.commands if await _is_for_us(project, self, each)]
        if not commands or (earlier is None and not await _admit(project, self, permission)):
            return []
        was_answered = not (earlier and earlier.reply_digest) and await _was_answered(project, self)
        # What a restore has lost comes back in any mode, if that takes no write.
        if not (was_answered and are_overrides(commands)) and await _is_observed(project, self):
            # It is recorded, so that no repeat obeys it later.
            return await CommandsDone(request=self.request).handle(ctx)
        answers = await _run_commands(project, self, commands, permission, was_answered)
        work = [each for answer in answers for each in answer.work]
        # A question always gets a reply, which is looked for before it is sent.
        if was_answered and not all(isinstance(each, Help | Flaky) for each in commands):
            return [*work, CommandsDone(request=self.request)]
        given_before = set() if permission.can_write else {row.reply_digest for row in outsiders}
        work += await _answer(project, self, answers, given_before, may_react=not was_answered)
        return [*work, CommandsDone(request=self.request)]


async def _answer(
    project: Project,
    event: CommentSeen,
    results: Sequence[CommandResult],
    given_before: Set[str | None],
    *,
    may_react: bool,
) -> list[Work]:
    """Reply to a comment and react to it. A reply whose digest was `given_before` is left out."""
    work: list[Work] = []
    reply = Message(tuple(dict.fromkeys(part for result in results for part in result.says)))
    reply_digest = digest(event.number, event.by, reply)
    repeats = reply_digest in given_before
    if reply.parts and not repeats:
        to = ToThread(number=event.number, mention=event.by)
        work.append(await outbox.post(project.ctx, event.request, to, reply, repo=event.repo.id))
    async with project.db.write() as session:
        (await session.get_one(CommandRequestRow, event.request)).reply_digest = reply_digest
    obeyed = any(result.obeyed for result in results)
    if (obeyed or repeats) and may_react:
        with suppress(RefusedError):  # The comment may be deleted, or its thread locked.
            await project.github.comments.react(event.comment, "+1" if obeyed else "confused")
    return work


async def _was_answered(project: Project, event: CommentSeen) -> bool:
    """Say whether we have reacted to a comment, though the database has no answer to it."""
    async with project.db.read() as session:
        in_doubt = await gaps.doubt_since(session, event.at) is not None
    with suppress(RefusedError):  # The comment may be deleted.
        return in_doubt and await project.github.comments.has_our_reaction(event.comment)
    return False


async def _run_commands(
    project: Project,
    event: CommentSeen,
    commands: Sequence[Command],
    permission: Permission,
    was_answered: bool,
) -> list[CommandResult]:
    given = CommandContext(
        key=event.request,
        project=project,
        medium=Medium.GITHUB,
        requester=Requester(login=event.by, news=ToThread(number=event.number, mention=event.by)),
        at=event.at,
        issue=None if event.is_pull else event.number,
        was_answered=was_answered,
    )
    if event.is_pull:
        given = replace(given, pull=await project.github.pulls.get(event.number))
    return [
        await run_command(replace(given, key=f"{event.request}:{index}"), command, permission)
        for index, command in enumerate(commands)
    ]


async def _is_observed(project: Project, event: CommentSeen) -> bool:
    """Say whether we are in observe mode, or were when the comment was written."""
    if not project.writes_enabled or await was_observed(project, event):
        return True
    async with project.db.read() as session:
        return await predates_the_switch(session, event.repo.id, event.at)


async def _is_for_us(project: Project, event: CommentSeen, command: Command) -> bool:
    """Say whether a command is ours. "retest this please" may be meant for another CI system."""
    if not (isinstance(command, Rerun) and command.alias):
        return True
    return (
        project.config.commands.aliases
        and event.is_pull
        and not await is_for_another_system(project, event.number)
    )


async def _admit(project: Project, event: CommentSeen, permission: Permission) -> bool:
    """Record the request unless it is over the limit. The lock keeps the count from racing."""
    now = datetime.now(UTC)
    async with project.db.write(lock=project.lock) as session:
        rows = await history.without_write_access(
            session, since=now - WINDOW, repo_id=event.repo.id
        )
        if not permission.can_write and _is_over_limit(event, rows):
            return False
        session.add(
            CommandRequestRow(
                key=event.request,
                repo_id=event.repo.id,
                number=event.number,
                person=event.by,
                can_write=permission.can_write,
                received_at=now,
                commands=event.commands,
            )
        )
    return True


def _is_over_limit(event: CommentSeen, outsiders: Sequence[CommandRequestRow]) -> bool:
    """Say whether people without write access have lately given too many commands."""
    answered = [AnsweredComment(row.person, row.number) for row in outsiders if row.number]
    return is_a_flood(AnsweredComment(event.by, event.number), answered)
