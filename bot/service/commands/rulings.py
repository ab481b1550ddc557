"""`mute`, `unmute`, `mark` and `link`: recorded with who and why, and in effect at once."""

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import commands as history
from bot.history import flakes, issues
from bot.history.tables import BugRow, IssueRow
from bot.models.commands import LinkIssue, Mark, MarkAs, Mute, Unmute
from bot.models.findings import Kind
from bot.models.repos import IssueState
from bot.models.text import Code, Number, Text
from bot.models.verdicts import Mark as Overrule
from bot.models.verdicts import Marked, Muted, Ruling
from bot.render import naming
from bot.service.commands.orders import Answer, DeclinedError, Order
from bot.service.pulls import reports_showing
from bot.service.work import ReviewIssues, UpdateReport, Work
from bot.triage.issues import can_be_filed
from bot.triage.verdicts import MUTE_LASTS


async def mute(order: Order, command: Mute) -> Answer:
    bug = await _bug(order, command.fingerprint)
    async with order.project.db.read() as session:
        sites = await flakes.widest_sites(session, bug)
    muted = Muted(by=order.asker.login, reason=command.reason, at=order.at, sites=sites)
    await _rule(order, bug, "muted", muted)
    receipt = ("Muted the ", *naming.in_sentence(bug.finding), f" for {MUTE_LASTS.days} days.")
    # A mark outranks a mute, which would otherwise seem to have done nothing.
    outranked = bug.marked is not None and bug.marked.mark is not Overrule.REAL
    note = ("Its mark still decides its verdict, until it is marked ", Code("auto"), ".")
    return Answer(says=[note] if outranked else [], receipt=[receipt], work=await _news(order, bug))


async def unmute(order: Order, command: Unmute) -> Answer:
    bug = await _bug(order, command.fingerprint)
    await _rule(order, bug, "muted", None)
    return await _done(order, bug, ("The ", *naming.in_sentence(bug.finding), " is not muted."))


async def mark(order: Order, command: Mark) -> Answer:
    bug = await _bug(order, command.fingerprint)
    name = naming.in_sentence(bug.finding)
    if command.verdict is MarkAs.AUTO:
        await _rule(order, bug, "marked", None)
        return await _done(order, bug, ("The ", *name, " is judged by its history again."))
    marked = Marked(
        by=order.asker.login, reason=command.reason, at=order.at, mark=Overrule(command.verdict)
    )
    await _rule(order, bug, "marked", marked)
    return await _done(order, bug, ("Marked the ", *name, f" {command.verdict}."))


async def link(order: Order, command: LinkIssue) -> Answer:
    project, number = order.project, Number(command.number)
    bug = await _bug(order, command.fingerprint)
    if not can_be_filed(bug.kind):
        raise DeclinedError("Machine faults and failed checks have no tracking issues.")
    issue = await project.github.issues.get(command.number)
    if issue.state is IssueState.GONE:
        raise DeclinedError("There is no issue ", number, " in this repository.")
    if issue.is_pull:
        raise DeclinedError(number, " is a pull request, and a tracker must be an issue.")
    async with project.db.write(lock=project.lock) as session:
        if await history.take_ruling(session, bug.repo_id, bug.fingerprint, "linked", order.at):
            row = await issues.issue_by_number(session, bug.repo_id, issue.number)
            if row is None:
                row = IssueRow(repo_id=bug.repo_id, lead=bug.fingerprint, number=issue.number)
                row.state, row.closed_at = issue.state, issue.closed_at
                session.add(row)
            elif row.state is IssueState.GONE:  # all its bugs had been linked to others
                row.state, row.lead, row.digest = issue.state, bug.fingerprint, None
            await session.flush()
            linked = Ruling(by=order.asker.login, reason=f"tracked in #{issue.number}", at=order.at)
            await _move(session, bug, row, linked)
    receipt = ("The ", *naming.in_sentence(bug.finding), " is now tracked in ", number, ".")
    return await _done(order, bug, receipt)


async def _move(session: AsyncSession, bug: BugRow, to: IssueRow, linked: Ruling) -> None:
    """The issue that it leaves needs another look too."""
    current = await session.get_one(BugRow, (bug.repo_id, bug.fingerprint))
    concerned = [bug.fingerprint]
    if current.issue_id not in (None, to.id):
        left = await session.get_one(IssueRow, current.issue_id)
        left.due_at = None
        concerned += [each.fingerprint for each in await issues.members(session, left)]
    await issues.update_bugs(session, bug.repo_id, [bug.fingerprint], issue_id=to.id, linked=linked)
    await issues.ask_for_review(session, bug.repo_id, concerned)


async def _bug(order: Order, fingerprint: str) -> BugRow:
    async with order.project.db.read() as session:
        bug = await session.get(BugRow, (order.project.repo.id, fingerprint))
    if bug is None:
        raise DeclinedError(
            "The fingerprint ",
            Code(fingerprint),
            " is unknown in this repository. Copy it from a report or a tracking issue.",
        )
    if bug.kind is Kind.UNKNOWN:
        raise DeclinedError(
            Code(fingerprint), " stands for any failure of unknown cause, so it is not one bug."
        )
    return bug


async def _rule(order: Order, bug: BugRow, column: str, ruling: Ruling | None) -> None:
    async with order.project.db.write(lock=order.project.lock) as session:
        if await history.take_ruling(session, bug.repo_id, bug.fingerprint, column, order.at):
            await issues.update_bugs(session, bug.repo_id, [bug.fingerprint], **{column: ruling})
            await issues.ask_for_review(session, bug.repo_id, [bug.fingerprint])


async def _done(order: Order, bug: BugRow, receipt: Text) -> Answer:
    return Answer(receipt=[receipt], work=await _news(order, bug))


async def _news(order: Order, bug: BugRow) -> list[Work]:
    here = [UpdateReport(repo=bug.repo_id, pull=order.pull.number)] if order.pull else []
    reports = await reports_showing(order.project, [bug.fingerprint])
    return [ReviewIssues(repo=bug.repo_id), *dict.fromkeys([*here, *reports])]
