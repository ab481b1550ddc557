"""Finds the failure that a command names, or the only one that it can mean."""

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import issues
from bot.history.tables import FingerprintRow
from bot.models.repos import Pull
from bot.models.text import Code, listed
from bot.service.commands.context import CommandContext, DeclinedError
from bot.service.experiments.offers import issues_to_verify
from bot.service.verdicts.assess import assess_pull

MAX_CHOICES = 5


async def bugs_meant(
    given: CommandContext, fingerprint: str | None, *, is_a_fix: bool = False
) -> list[FingerprintRow]:
    """Return the bugs that a command names, or those of the issue or pull request that it is on.

    With `is_a_fix`, a pull request stands for the issue that it says it fixes.
    """
    if fingerprint:
        return await given.bugs_named(fingerprint)
    if given.pull:
        return await _only_bug(given, given.pull, is_a_fix=is_a_fix)
    if not (bugs := await given.tracked_bugs()):
        raise DeclinedError("Give a fingerprint, or ask on a tracking issue or a pull request.")
    return bugs


async def primary_bug(
    session: AsyncSession, given: CommandContext, number: int
) -> list[FingerprintRow]:
    issue = await issues.issue_by_number(session, given.project.repo.id, number)
    return (await issues.members(session, issue))[:1] if issue else []


async def _only_bug(given: CommandContext, pull: Pull, *, is_a_fix: bool) -> list[FingerprintRow]:
    project = given.project
    async with project.db.read() as session:
        claimed = await issues_to_verify(session, project, pull) if is_a_fix else ()
        bugs = [bug for number in claimed for bug in await primary_bug(session, given, number)]
    if not bugs:  # The command may come before the comment that would have assessed the head.
        head = await assess_pull(project, pull)
        bugs = [head.bugs[fingerprint] for fingerprint in head.assessments]
    bugs = [bug for bug in bugs if bug.kind.is_from_a_run] or bugs
    if not bugs:
        instead = " or an issue's number" if is_a_fix else ""
        raise DeclinedError(f"This pull request shows no failure. Give a fingerprint{instead}.")
    if len(bugs) > 1:
        choices = listed((Code(bug.fingerprint) for bug in bugs[:MAX_CHOICES]), last=" or ")
        raise DeclinedError("That could mean several failures. Name one: ", *choices, ".")
    return bugs
