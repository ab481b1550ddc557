"""Ties a sanitizer's finding to the bug whose test showed it in an experiment."""

from dataclasses import replace

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import experiments, issues
from bot.history.tables import FingerprintRow, IssueRow
from bot.history.tables.commands import ExperimentRow
from bot.models.issues import Relations
from bot.models.repos import IssueState
from bot.models.verdicts import Override
from bot.service.context import Project
from bot.triage.experiments.sanitizers import is_more_exact


async def link_exact_findings(project: Project) -> None:
    """Put each such finding that CI has shown too in the bug's issue, or point to its own."""
    async with project.db.read() as session:
        rows = await experiments.ended_on_branches(session, project.repo.id)
        links = [(row, *link) for row in rows for link in await _missing_links(session, row)]
    for row, issue, exact, its_issue in links:
        async with project.db.write(lock=project.lock) as session:
            if its_issue:
                current = await session.get_one(IssueRow, issue.id)
                known = current.relations or Relations()
                numbers = tuple(dict.fromkeys([*known.reported_in, its_issue]))
                current.relations = replace(known, reported_in=numbers)
            else:
                why = f"{row.kind} found it in the same test"
                linked = Override(by=row.requester.login, reason=why, at=row.asked_at or row.at)
                await issues.update_bugs(
                    session, row.repo_id, [exact], issue_id=issue.id, linked=linked
                )
            await issues.flag_changed(session, row.repo_id, [issue.primary_fingerprint])


async def _missing_links(
    session: AsyncSession, row: ExperimentRow
) -> list[tuple[IssueRow, str, int | None]]:
    """Return the bug's open issue with each finding to link, and that finding's own issue."""
    if not (row.result and row.result.findings):
        return []
    bug = await session.get(FingerprintRow, (row.repo_id, row.fingerprint))
    issue = await session.get(IssueRow, bug.issue_id) if bug and bug.issue_id else None
    if bug is None or issue is None or issue.state is not IssueState.OPEN:
        return []
    names = [
        each.fingerprint
        for each in row.result.findings
        # A sanitizer's report may name no test, but only this one ran.
        if is_more_exact(replace(each, test=each.test or row.test), bug.finding)
    ]
    seen = [each for each in await issues.bugs(session, row.repo_id, names) if each.example.branch]
    trackers = await issues.trackers(session, seen)
    known = (issue.number, *(issue.relations or Relations()).reported_in)
    return [
        *((issue, each.fingerprint, None) for each in seen if each.issue_id is None),
        *((issue, name, own.number) for name, own in trackers.items() if own.number not in known),
    ]
