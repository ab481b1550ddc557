"""Who may give a command, and which use case obeys it."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

from bot.github.repo import Permission
from bot.logs.secrets import redact
from bot.models.commands import (
    Command,
    Explain,
    Flaky,
    Help,
    LinkIssue,
    Mark,
    Mistake,
    Mute,
    Rerun,
    Sanitize,
    Unmute,
)
from bot.models.errors import RefusedError
from bot.models.text import Code
from bot.render import answers
from bot.service.commands import questions, rerun, rulings, sanitize
from bot.service.commands.orders import Answer, DeclinedError, Order
from bot.triage.commands import refusal

_OBEYS: Mapping[type, Callable[[Order, Any], Awaitable[Answer]]] = {
    Rerun: rerun.rerun,
    Explain: questions.explain,
    Flaky: questions.flaky,
    Mute: rulings.mute,
    Unmute: rulings.unmute,
    Mark: rulings.mark,
    LinkIssue: rulings.link,
    Sanitize: sanitize.sanitize,
}


def redacted(command: Command) -> Command:
    """As it may be stored."""
    match command:
        case Mute() | Mark():
            return replace(command, reason=redact(command.reason))
        case Rerun(glob=str(glob)):
            return replace(command, glob=redact(glob))
        case Flaky(test=str(test)) | Sanitize(test=test):
            return replace(command, test=redact(test))
        case _:
            return command


async def obey(order: Order, command: Command, permission: Permission) -> Answer:
    if isinstance(command, Help | Mistake):
        says = answers.guidance(command, order.medium)
        return Answer(says=says, obeyed=isinstance(command, Help))
    author = order.pull.author.lower() if order.pull else None
    reason = refusal(
        command,
        permission=permission,
        is_author=order.asker.login.lower() == author,
        allow_authors=order.project.config.rerun.allow_authors,
        medium=order.medium,
    )
    if reason is None and isinstance(command, Rerun | Sanitize) and not order.project.acts:
        reason = ("Nothing is started while ", Code("mode: observe"), " is set.")
    if reason is None:
        try:
            return await _OBEYS[type(command)](order, command)
        except DeclinedError as error:
            reason = error.reason
        except RefusedError as error:
            reason = (Code(command.name), " was refused: ", Code(redact(str(error))), ".")
    return Answer(says=[reason], obeyed=False)
