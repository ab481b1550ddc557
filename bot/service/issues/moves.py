"""Moves a bug out of an issue where it does not belong, and leaves a pointer in both places."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from bot.history import issue_groups, issues
from bot.history.tables import FingerprintRow, IssueRow
from bot.models.issues import Relations
from bot.models.repos import IssueState
from bot.service.context import Project
from bot.service.issues.create import home_of, new_issue, why_wait
from bot.service.issues.status import BugStatus
from bot.triage.issues.grouping import GroupedBy, grouped_by


async def move_strays(
    project: Project, row: IssueRow, statuses: Sequence[BugStatus], now: datetime
) -> bool:
    """Merge each unfixed bug into its other issue, or split it off. Say whether any moved.

    What a person has linked stays, and so do the bugs that once had one fingerprint.
    """
    moved, kin = False, _once_the_same([bug for each in statuses for bug in each.bugs])
    for each in statuses if row.opened_at else ():
        lead, is_main = each.bugs[0], each is statuses[0]
        if each.close_decision.fixed or any(b.linked or b.fingerprint in kin for b in each.bugs):
            continue
        async with project.db.read() as session:
            home = await home_of(session, lead, wanders=each.facts.wanders)
            if home and (home.id == row.id or home.state is not IssueState.OPEN or home.is_theirs):
                home = None
            if (is_main and not home) or not await issue_groups.was_read_by_this_recipe(
                session, row.repo_id, lead.bug_key
            ):
                continue
        moved |= await move(project, row, each.bugs, home, now)
    return moved


async def move_duplicates(
    project: Project, row: IssueRow, bugs: Sequence[FingerprintRow], now: datetime
) -> bool:
    """Move the fingerprints of an issue that a person put away, if their error has another."""
    moved = False
    for key in {bug.bug_key for bug in bugs if grouped_by(bug.bug_key) is GroupedBy.ERROR}:
        async with project.db.read() as session:
            holding = await issue_groups.issues_of(session, row.repo_id, key)
        kept = [each for each in holding if each.state in (IssueState.OPEN, IssueState.COMPLETED)]
        if kept and (same := [bug for bug in bugs if bug.bug_key == key and not bug.linked]):
            moved |= await move(project, row, same, kept[0], now)
    return moved


async def move(
    project: Project,
    row: IssueRow,
    bugs: Sequence[FingerprintRow],
    to: IssueRow | None,
    now: datetime,
) -> bool:
    """Move fingerprints to another issue, or to a new one if the day's budget allows it."""
    if to is None and await why_wait(project, now):
        return False
    async with project.db.write(lock=project.lock) as session:
        source = await session.get_one(IssueRow, row.id)
        target = await session.get_one(IssueRow, to.id) if to else new_issue(bugs[0], now)
        session.add(target)
        await session.flush()
        left, joined = source.relations or Relations(), target.relations or Relations()
        source.relations = replace(left, moved_to=(*left.moved_to, target.id))
        target.relations = replace(joined, moved_from=(*joined.moved_from, source.id))
        source.due_at = issues.AT_ONCE
        names = [bug.fingerprint for bug in bugs]
        await issues.update_bugs(session, row.repo_id, names, issue_id=target.id)
        await issues.flag_changed(session, row.repo_id, names)
    return True


def _once_the_same(bugs: Sequence[FingerprintRow]) -> set[str]:
    """Return the fingerprints that an earlier release did not tell from another of them."""
    names = {bug.fingerprint: (bug.fingerprint, *bug.predecessors) for bug in bugs}
    uses = Counter(name for each in names.values() for name in each)
    return {key for key, each in names.items() if any(uses[name] > 1 for name in each)}
