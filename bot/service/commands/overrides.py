"""`mute`, `unmute`, `mark` and `link`: overrides that record who set them and why."""

from collections.abc import Sequence

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import commands as history
from bot.history import issues, reversals, sightings
from bot.history.tables import FingerprintRow, IssueRow
from bot.models.commands import LinkIssue, Mark, MarkAs, Mute, Unmute
from bot.models.findings import Site
from bot.models.repos import IssueState
from bot.models.text import Code, Number, Text
from bot.models.verdicts import Marked, MarkedAs, Muted, Override
from bot.render import naming
from bot.service.commands.context import CommandContext, CommandResult, DeclinedError
from bot.service.comment.sync import SyncComment
from bot.service.issues.sync import SyncIssues
from bot.service.verdicts.reassess import reassess_showing
from bot.service.work import Work
from bot.triage.issues.grouping import GroupedBy, grouped_by
from bot.triage.issues.opening import can_be_filed
from bot.triage.vetoes import MUTE_LASTS


async def mute(given: CommandContext, command: Mute) -> CommandResult:
    bugs = await given.bugs_named(command.fingerprint)
    for bug in bugs:
        sites, tests = await _extent(given, bug)
        by, reason = given.requester.login, command.reason
        muted = Muted(by=by, reason=reason, at=given.at, sites=sites, tests=tests)
        await _set_override(given, [bug], "muted", muted)
    bug = bugs[0]
    receipt = ("Muted the ", *naming.in_sentence(bug.finding), f" for {MUTE_LASTS.days} days.")
    # A mark outranks a mute, which would otherwise seem to have done nothing.
    outranked = bug.marked is not None and bug.marked.mark is not MarkedAs.REAL
    note = ("Its mark still decides its verdict, until it is marked ", Code("auto"), ".")
    return CommandResult(
        says=[note] if outranked else [], receipt=[receipt], work=await _follow_ups(given, bugs)
    )


async def unmute(given: CommandContext, command: Unmute) -> CommandResult:
    bugs = await given.bugs_named(command.fingerprint)
    await _set_override(given, bugs, "muted", None)
    return await _done(
        given, bugs, ("The ", *naming.in_sentence(bugs[0].finding), " is not muted.")
    )


async def mark(given: CommandContext, command: Mark) -> CommandResult:
    bugs = await given.bugs_named(command.fingerprint)
    name = naming.in_sentence(bugs[0].finding)
    if command.verdict is MarkAs.AUTO:
        await _set_override(given, bugs, "marked", None)
        return await _done(given, bugs, ("The ", *name, " is judged by its history again."))
    by, reason, verdict = given.requester.login, command.reason, MarkedAs(command.verdict)
    for bug in bugs:
        _, tests = await _extent(given, bug)
        marked = Marked(by=by, reason=reason, at=given.at, mark=verdict, tests=tests)
        await _set_override(given, [bug], "marked", marked)
    return await _done(given, bugs, ("Marked the ", *name, f" {command.verdict}."))


async def link(given: CommandContext, command: LinkIssue) -> CommandResult:
    """Make an existing issue the one that tracks a bug."""
    project, number = given.project, Number(command.number)
    bugs = await given.bugs_named(command.fingerprint)
    bug = bugs[0]
    if not can_be_filed(bug.kind):
        raise DeclinedError("Machine faults and failed checks have no tracking issues.")
    issue = await project.github.issues.get(command.number)
    if issue.state is IssueState.GONE:
        raise DeclinedError("There is no issue ", number, " in this repository.")
    if issue.is_pull:
        raise DeclinedError(number, " is a pull request, and a tracker must be an issue.")
    async with project.db.write(lock=project.lock) as session:
        if await history.claim_override(session, bug.repo_id, bug.fingerprint, "linked", given.at):
            row = await issues.issue_by_number(session, bug.repo_id, issue.number)
            if row is None:
                row = IssueRow(
                    repo_id=bug.repo_id, primary_fingerprint=bug.fingerprint, number=issue.number
                )
                row.state, row.closed_at = issue.state, issue.closed_at
                session.add(row)
            elif row.state is IssueState.GONE:  # All its bugs had been linked to other issues.
                row.state, row.primary_fingerprint, row.digest = issue.state, bug.fingerprint, None
            if row.is_theirs:
                row.is_theirs, row.digest = False, None
            await session.flush()
            linked = Override(
                by=given.requester.login, reason=f"tracked in #{issue.number}", at=given.at
            )
            for each in bugs:
                await _move(session, each, row, linked)
    receipt = ("The ", *naming.in_sentence(bug.finding), " is now tracked in ", number, ".")
    return await _done(given, bugs, receipt)


async def _move(session: AsyncSession, bug: FingerprintRow, to: IssueRow, linked: Override) -> None:
    """Move a bug to another issue, and flag both issues for an update."""
    current = await session.get_one(FingerprintRow, (bug.repo_id, bug.fingerprint))
    concerned, moving = [bug.fingerprint], [bug.fingerprint]
    if current.issue_id not in (None, to.id):
        left = await session.get_one(IssueRow, current.issue_id)
        left.due_at = issues.AT_ONCE
        members = await issues.members(session, left)
        concerned += [each.fingerprint for each in members]
        if grouped_by(bug.bug_key) is not GroupedBy.TEST_FILE:  # Its other tests go with it.
            moving += [each.fingerprint for each in members if each.bug_key == bug.bug_key]
    await issues.update_bugs(session, bug.repo_id, moving, issue_id=to.id, linked=linked)
    await issues.flag_changed(session, bug.repo_id, concerned)


async def _extent(given: CommandContext, bug: FingerprintRow) -> tuple[tuple[Site, ...], int]:
    """Return a bug's sites and number of tests. A late command covers only what its author saw."""
    async with given.project.db.read() as session:
        return await sightings.widest(session, bug, until=given.at if given.in_doubt else None)


async def _set_override(
    given: CommandContext, bugs: Sequence[FingerprintRow], column: str, override: Override | None
) -> None:
    async with given.project.db.write(lock=given.project.lock) as session:
        for repo, key in ((bug.repo_id, bug.fingerprint) for bug in bugs):
            if await history.claim_override(session, repo, key, column, given.at):
                await issues.update_bugs(session, repo, [key], **{column: override})
                await issues.flag_changed(session, repo, [key])
                if isinstance(override, Marked | Muted):
                    pull = given.pull.number if given.pull else None
                    await reversals.save_overruled(session, repo, key, override, pull=pull)


async def _done(
    given: CommandContext, bugs: Sequence[FingerprintRow], receipt: Text
) -> CommandResult:
    return CommandResult(receipt=[receipt], work=await _follow_ups(given, bugs))


async def _follow_ups(given: CommandContext, bugs: Sequence[FingerprintRow]) -> list[Work]:
    repo = given.project.repo.id
    here = [SyncComment(repo=repo, pull=given.pull.number)] if given.pull else []
    reports = await reassess_showing(given.project, [bug.fingerprint for bug in bugs])
    return [SyncIssues(repo=repo), *dict.fromkeys([*here, *reports])]
