"""Keeps an issue's quarantine label and its stored quarantine in agreement."""

from dataclasses import replace
from datetime import datetime

from bot.github.payloads import GHOST
from bot.history import clock
from bot.history import quarantine as history
from bot.history.tables import IssueRow
from bot.models.quarantine import LABEL, Ending, Labelling, Quarantine
from bot.models.repos import Issue, IssueState
from bot.render import markers
from bot.service.context import Project
from bot.service.quarantine.failures import new_quarantine
from bot.triage import quarantine as rules


async def read_label(project: Project, row: IssueRow, issue: Issue) -> bool:
    """Store what an issue's label and state now mean, and say whether that is a change."""
    stored, is_open = row.quarantine, issue.state is IssueState.OPEN
    if not issue.has_label(LABEL):
        found = stored and rules.without_the_label(stored)
    elif is_open and (labelling := await project.github.issues.labelling(issue.number, LABEL)):
        # A label that was on when its issue closed is spent. A new command has it put on afresh.
        is_awaited = stored is not None and not (stored.has_label or stored.ended)
        if labelling.closed_since and is_awaited:
            return False
        found, is_open = await _labelled(project, row, issue, labelling), not labelling.closed_since
    elif is_open:  # GitHub does not list the event yet.
        found = stored
    else:
        found = stored and replace(stored, has_label=True)
    found = found and rules.with_its_end(found, is_open=is_open, now=await project.now())
    return await _store(project, row, found)


def label_has_changed(row: IssueRow, issue: Issue) -> bool:
    return issue.has_label(LABEL) != bool(row.quarantine and row.quarantine.has_label)


async def end_if_over(project: Project, row: IssueRow, now: datetime) -> bool:
    """End a quarantine that has lapsed, or whose issue has closed. Say whether it did."""
    is_open = row.state is IssueState.OPEN
    found = row.quarantine and rules.with_its_end(row.quarantine, is_open=is_open, now=now)
    return await _store(project, row, found)


async def write_label(project: Project, row: IssueRow) -> bool:
    """Put the label on or take it off, as the quarantine asks. Return False if that has changed."""
    if not (row.number and row.quarantine and rules.has_a_label_to_write(row.quarantine)):
        return True
    github, number = project.github.issues, row.number
    issue = await github.get(number)
    if await read_label(project, row, issue):
        return False
    if issue.has_label(LABEL):  # For a new quarantine, this is a label that does not count.
        await github.remove_label(number, LABEL)
    if not row.quarantine.ended:
        await github.add_label(number, LABEL)
    await _store(project, row, replace(row.quarantine, has_label=not row.quarantine.ended))
    return True


async def is_trusted(project: Project, login: str) -> bool:
    """Say whether a login is ours, or has write access."""
    return login == await project.ctx.github.login() or await _can_write(project, login)


async def _labelled(
    project: Project, row: IssueRow, issue: Issue, labelling: Labelling
) -> Quarantine:
    """Return the quarantine that a label stands for. It has ended if the label does not count."""
    is_safe = await is_trusted(project, issue.author)
    listed = markers.quarantine_in(issue.body) if is_safe else None
    by, at = labelling.by, clock.trusted(labelling.at)
    is_ours, can_write = by == await project.ctx.github.login(), await _can_write(project, by)
    stored = row.quarantine
    if known := rules.with_the_label(
        stored, listed, labelling, is_ours=is_ours, can_write=can_write
    ):
        return known
    # Other workflows share a workflow token's login, so a label that we did not ask for is theirs.
    if is_safe and can_write:
        found = await new_quarantine(project, row, by=by, at=at)
    else:
        ended = Ending.REFUSED if is_safe else Ending.UNSAFE_ISSUE
        found = Quarantine(by=by, at=at, until=at, ended=ended)
    return replace(found, has_label=True, labelling=labelling.id)


async def _can_write(project: Project, login: str) -> bool:
    is_a_person = login != GHOST and not login.endswith("[bot]")
    return is_a_person and (await project.github.permission(login)).can_write


async def _store(project: Project, row: IssueRow, found: Quarantine | None) -> bool:
    """Store a changed quarantine, unless a command has stored a later one meanwhile."""
    if found is None or found == row.quarantine:
        return False
    async with project.db.write(lock=project.lock) as session:
        if (await session.get_one(IssueRow, row.id)).quarantine == row.quarantine:
            await history.save(session, row.id, found)
    return True
