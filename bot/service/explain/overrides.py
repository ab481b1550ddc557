"""Obeys the mutes and marks that maintainers have written on a pull request, with no reply."""

from datetime import UTC, datetime
from functools import partial

from bot.models.commands import Command, LinkIssue, Mark, MarkAs, Unmute
from bot.models.errors import RefusedError
from bot.models.verdict_facts import VerdictFacts
from bot.service.commands.listed_comments import obey_again, overrides_in
from bot.service.explain.inquiry import Inquiry
from bot.service.retries import twice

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
        for past in await overrides_in(project, comment, number=pull.number, at=at):
            facts = by_fingerprint.get(past.command.fingerprint)
            if facts is None or isinstance(past.command, LinkIssue):
                continue
            try:
                permission = await twice(partial(project.github.permission, past.by))
            except RefusedError:  # Only a token with write access may ask who has it.
                return False
            if permission.can_write and _may_cover_too_much(past.command, facts, at):
                obeyed_all = False
                continue
            await obey_again(project, past, permission)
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
