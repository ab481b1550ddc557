"""Reads the commands in comments that no webhook has brought, and obeys past overrides again."""

import asyncio
from datetime import datetime

from bot.github.payloads import CommentShape
from bot.github.repo import Permission
from bot.models.commands import Command, Medium, OverrideCommand
from bot.models.messages import Requester, ToThread
from bot.models.polling import PastOverride
from bot.service.commands.context import CommandContext
from bot.service.commands.dispatch import redacted, run_command
from bot.service.context import Project
from bot.triage.commands.from_comments import parse_comment


async def commands_in(project: Project, comment: CommentShape) -> tuple[Command, ...]:
    """Return the commands that a person gives in a comment, ready to be stored."""
    commands = await asyncio.to_thread(parse_comment, comment.body or "")
    if commands and await project.github.comments.is_by_a_person(comment):
        return tuple(map(redacted, commands))
    return ()


async def overrides_in(
    project: Project, comment: CommentShape, *, number: int, at: datetime
) -> list[PastOverride]:
    return [
        PastOverride(command=command, comment=comment.id, number=number, by=comment.author, at=at)
        for command in await commands_in(project, comment)
        if isinstance(command, OverrideCommand)
    ]


async def obey_again(project: Project, past: PastOverride, permission: Permission) -> None:
    """Put an override in force from its original time. This posts nothing."""
    given = CommandContext(
        key=f"comment:{project.repo.id}:{past.comment}",
        project=project,
        medium=Medium.GITHUB,
        requester=Requester(login=past.by, news=ToThread(number=past.number, mention=past.by)),
        at=past.at,
        was_answered=True,
    )
    await run_command(given, past.command, permission)
