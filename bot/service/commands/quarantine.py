"""`quarantine` and `unquarantine`. They store the decision, and the issue's next sync shows it."""

from collections.abc import Sequence
from dataclasses import replace

from bot.history import clock, issues
from bot.history import quarantine as history
from bot.history.commands import claim_override
from bot.history.tables import FingerprintRow, IssueRow
from bot.models.commands import EndQuarantine, StartQuarantine
from bot.models.quarantine import Ending
from bot.models.repos import IssueState
from bot.models.text import Code, Number
from bot.render import naming
from bot.service.commands.context import CommandContext, CommandResult, DeclinedError
from bot.service.commands.subjects import bugs_meant
from bot.service.issues.create import home_of, new_issue
from bot.service.issues.sync import after_a_quarantine_changed
from bot.service.quarantine.failures import new_quarantine
from bot.service.quarantine.label import is_trusted
from bot.triage.issues.opening import why_no_issue_is_wanted
from bot.triage.quarantine import can_be_quarantined


async def start(given: CommandContext, command: StartQuarantine) -> CommandResult:
    if given.was_answered:  # The issue shows what has become of it, which may be its end.
        return CommandResult()
    bugs = await bugs_meant(given, command.fingerprint)
    row = await _issue_for(given, bugs)
    by, at = given.requester.login, clock.trusted(given.at)
    quarantine = await new_quarantine(given.project, row, by=by, reason=command.reason, at=at)
    async with given.project.db.write(lock=given.project.lock) as session:
        if await claim_override(session, row.repo_id, row.primary_fingerprint, "quarantine", at):
            await history.save(session, row.id, quarantine)
    name, until = naming.in_sentence(bugs[0].finding), quarantine.until.date()
    return CommandResult(
        receipt=[("The ", *name, f" is quarantined until {until}.")],
        work=await after_a_quarantine_changed(given.project, row),
    )


async def end(given: CommandContext, command: EndQuarantine) -> CommandResult:
    if given.was_answered:
        return CommandResult()
    bug, project = (await bugs_meant(given, command.fingerprint))[0], given.project
    async with project.db.write(lock=project.lock) as session:
        row = await session.get(IssueRow, bug.issue_id) if bug.issue_id else None
        if row is None or row.quarantine is None:
            raise DeclinedError(Code(bug.fingerprint), " is not quarantined.")
        subject = row.repo_id, row.primary_fingerprint, "quarantine"
        if await claim_override(session, *subject, given.at) and not row.quarantine.ended:
            lifted = replace(row.quarantine, ended=Ending.LIFTED, has_label=True)
            await history.save(session, row.id, lifted)
    return CommandResult(
        receipt=[("The ", *naming.in_sentence(bug.finding), " is no longer quarantined.")],
        work=await after_a_quarantine_changed(project, row),
    )


async def _issue_for(given: CommandContext, bugs: Sequence[FingerprintRow]) -> IssueRow:
    """Return the open issue that will carry the label. A failure that has none gets one."""
    project, bug = given.project, bugs[0]
    if not can_be_quarantined(bug.kind):
        raise DeclinedError(
            Code(bug.fingerprint),
            " is no known failure of a running test, and only those can be quarantined.",
        )
    if not project.config.issues.enabled:
        raise DeclinedError("A quarantine needs an issue, and ", Code("issues.enabled"), " is off.")
    now = await project.now()
    if excused := why_no_issue_is_wanted(bug.marked, bug.muted, now=now):
        raise DeclinedError("A quarantine needs an issue, and this failure gets none. ", *excused)
    async with project.db.write(lock=project.lock) as session:
        bug = await session.get_one(FingerprintRow, (bug.repo_id, bug.fingerprint))
        row = await session.get(IssueRow, bug.issue_id) if bug.issue_id else None
        row = row or await home_of(session, bug, wanders=False)
        if row is None or row.state is IssueState.GONE:
            session.add(row := new_issue(bug, now))
            await session.flush()
        if bug.issue_id != row.id:
            names = [each.fingerprint for each in bugs]
            await issues.update_bugs(session, bug.repo_id, names, issue_id=row.id)
    if row.number is None:
        return row
    issue = await project.github.issues.get(row.number)
    if issue.state is not IssueState.OPEN:
        raise DeclinedError(Number(row.number), " is closed. Reopen it, and then ask again.")
    if not await is_trusted(project, issue.author):
        raise DeclinedError(
            *("The author of ", Number(row.number), " lacks write access, and could edit its"),
            " list of failures. Link the failure to an issue of a maintainer's first.",
        )
    return row
