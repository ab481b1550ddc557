"""Obeys the mutes and marks that maintainers have written on a pull request, with no reply."""

import asyncio
from datetime import UTC, datetime
from functools import partial

from bot.models.commands import Command, Mark, MarkAs, Medium, Mute, Unmute
from bot.models.errors import RefusedError
from bot.models.messages import Requester, ToThread
from bot.models.verdict_facts import VerdictFacts
from bot.service.commands.context import CommandContext
from bot.service.commands.dispatch import redacted, run_command
from bot.service.explain.inquiry import Inquiry
from bot.service.explain.recorder import twice
from bot.triage.commands import parse_comment

_EVER = datetime.min.replace(tzinfo=UTC)


async def obey_overrides(inquiry: Inquiry) -> bool:
    """Apply the commands about the head's causes. Return False if one had to be left out."""
    project, pull = inquiry.project, inquiry.pull
    causes = await inquiry.causes(lambda each: each.rule != "no-known-cause")
    by_fingerprint = {facts.finding.fingerprint: facts for facts in causes}
    if not (causes and project.writes_enabled):  # In observe mode, no command is obeyed.
        return True
    comments = project.github.comments
    try:
        listed = await twice(partial(comments.unedited_by_people, pull.number, since=_EVER))
    except RefusedError:
        return True
    obeyed_all = True
    for comment in listed:
        at = comment.created_at or _EVER
        for command in await asyncio.to_thread(parse_comment, comment.body or ""):
            if not isinstance(command, Mute | Unmute | Mark):
                continue
            if (facts := by_fingerprint.get(command.fingerprint)) is None:
                continue
            try:
                permission = await twice(partial(project.github.permission, comment.author))
            except RefusedError:  # Only a token with write access may ask who has it.
                return False
            if permission.can_write and _may_cover_too_much(command, facts, at):
                obeyed_all = False
                continue
            given = CommandContext(
                key=f"explain:{comment.id}",
                project=project,
                medium=Medium.GITHUB,
                requester=Requester(
                    login=comment.author, news=ToThread(number=pull.number, mention=comment.author)
                ),
                at=at,
                pull=pull,
            )
            await run_command(given, redacted(command), permission)
            inquiry.recorder.has_news = True
    return obeyed_all


def _may_cover_too_much(command: Command, facts: VerdictFacts, at: datetime) -> bool:
    """Say whether a cause may have spread since an excuse was given, which covers what was seen."""
    takes_back = isinstance(command, Unmute) or (
        isinstance(command, Mark) and command.verdict in (MarkAs.REAL, MarkAs.AUTO)
    )
    later = [facts.finding_in(hit) for hit in facts.hits if hit.at > at]
    sites = {site for each in later for site in each.sites}
    return not takes_back and (
        len(sites) > 1 or any(each.vague or len(each.failed_tests) > 1 for each in later)
    )
