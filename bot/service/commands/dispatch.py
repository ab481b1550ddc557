"""Checks who may give a command, and calls its handler."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from bot.github.repo import Permission
from bot.history.restore import gaps
from bot.logs.secrets import redact
from bot.models.commands import (
    Bisect,
    Command,
    EndQuarantine,
    ExperimentCommand,
    Explain,
    Flaky,
    Help,
    LinkIssue,
    Mark,
    Mistake,
    Mute,
    OverrideCommand,
    QuarantineCommand,
    Reproduce,
    Rerun,
    Sanitize,
    StartQuarantine,
    Unmute,
    Verify,
)
from bot.models.errors import RefusedError
from bot.models.text import Code
from bot.render import answers
from bot.service.commands import experiments, overrides, quarantine, queries, rerun
from bot.service.commands.context import CommandContext, CommandResult, DeclinedError
from bot.triage.commands.permissions import refusal

_HANDLERS: Mapping[type, Callable[[CommandContext, Any], Awaitable[CommandResult]]] = {
    Rerun: rerun.rerun,
    Explain: queries.explain,
    Flaky: queries.flaky,
    Mute: overrides.mute,
    Unmute: overrides.unmute,
    Mark: overrides.mark,
    LinkIssue: overrides.link,
    StartQuarantine: quarantine.start,
    EndQuarantine: quarantine.end,
    **dict.fromkeys((Sanitize, Reproduce, Bisect, Verify), experiments.experiment),
}


def are_overrides(commands: Sequence[Command]) -> bool:
    """Say whether the commands only change the database."""
    return all(isinstance(each, OverrideCommand) for each in commands)


def redacted(command: Command) -> Command:
    """Return the command with any secrets redacted, so that it can be stored."""
    match command:
        case Mute() | Mark() | StartQuarantine():
            return replace(command, reason=redact(command.reason))
        case Rerun(glob=str(glob)):
            return replace(command, glob=redact(glob))
        case Flaky(test=str(test)) | Sanitize(test=test):
            return replace(command, test=redact(test))
        case _:
            return command


async def run_command(
    given: CommandContext, command: Command, permission: Permission
) -> CommandResult:
    """Carry out a command if this person may give it, and return the answer either way."""
    if isinstance(command, Help | Mistake):
        says = answers.guidance(command, given.medium)
        return CommandResult(says=says, obeyed=isinstance(command, Help))
    author = given.pull.author.lower() if given.pull else None
    reason = refusal(
        command,
        permission=permission,
        is_author=given.requester.login.lower() == author,
        allow_authors=given.project.config.rerun.allow_authors,
        medium=given.medium,
    )
    if (
        reason is None
        and isinstance(command, Rerun | ExperimentCommand | QuarantineCommand)
        and not given.project.writes_enabled
    ):
        reason = ("Nothing is started while ", *given.project.observing, ".")
    if reason is None:
        async with given.project.db.read() as session:
            given = replace(given, in_doubt=bool(await gaps.doubt_since(session, given.at)))
        try:
            return await _HANDLERS[type(command)](given, command)
        except DeclinedError as error:
            reason = error.reason
        except RefusedError as error:
            reason = (Code(command.name), " was refused: ", Code(redact(str(error))), ".")
    return CommandResult(says=[reason], obeyed=False)
