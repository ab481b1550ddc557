"""Chooses which bugs get an issue, and records the intent. `update.py` then opens the issue."""

from datetime import datetime

from bot.history import decisions, issues
from bot.history.issue_facts import gather_issue_facts
from bot.history.lineage.inheritance import is_superseded
from bot.history.tables import FingerprintRow, IssueRow
from bot.models.decisions import OBSERVING, Choice, Decision, Subject
from bot.models.issues import IssueFacts
from bot.models.repos import IssueState
from bot.models.text import Code, Link, Text, counted, plain
from bot.render import issues as wording
from bot.render import naming
from bot.service.context import Project
from bot.service.issues.view import status_of_bug, view_of
from bot.triage import issues as rules

MAX_BUGS_PER_PASS = 50  # This is far more bugs than a day's budget of issues can file.


async def file_bugs(project: Project, now: datetime) -> bool:
    """Consider the unfiled bugs, worst first, and say whether another pass is needed."""
    async with project.db.read() as session:
        bugs = await issues.unfiled_bugs(session, project.repo.id)
    bugs.sort(key=lambda bug: (rules.severity(bug.finding), bug.first.at, bug.fingerprint))
    decided = [await _consider(project, bug, now) for bug in bugs[:MAX_BUGS_PER_PASS]]
    return len(bugs) > MAX_BUGS_PER_PASS and any(decided)


async def record_decision(
    project: Project,
    bug: FingerprintRow,
    decision: Decision,
    *,
    now: datetime,
    body: str | None = None,
) -> None:
    async with project.db.write() as session:
        await decisions.save_decision(
            session,
            bug.repo_id,
            Subject.ISSUE,
            bug.fingerprint,
            decision,
            at=now,
            about=Link(plain(naming.name(bug.finding)), bug.example.url),
            body=body,
        )


async def _consider(project: Project, bug: FingerprintRow, now: datetime) -> bool:
    """Decide whether a bug gets an issue. Return False if it must wait for the issue budget."""
    async with project.db.read() as session:
        facts = await gather_issue_facts(session, bug)
        has_an_issue = facts.wanders and await issues.issue_of_symptom(session, bug)
        superseded = await is_superseded(session, bug)
    reason = () if superseded or has_an_issue else rules.why_open(facts, bug.marked)
    if reason and not rules.why_no_issue_is_wanted(bug.marked, bug.muted, now=now):
        bug_status = await status_of_bug(project, bug, facts, now=now)
        if not bug_status.close_decision.fixed:  # When events come late, it may be fixed already.
            if not (obstacle := _why_cannot_file(project)):
                return await _assign_issue(project, bug, facts, reason, now)
            body = wording.block(
                await view_of(project, [bug_status], bug_status.close_decision.status, now)
            )
            explanation = (*obstacle, "; otherwise it would be opened, as ", *reason)
            await record_decision(
                project, bug, Decision(Choice.WITHHELD, explanation), now=now, body=body
            )
    async with project.db.write() as session:
        await issues.clear_changes(session, [bug])
    return True


def _why_cannot_file(project: Project) -> Text:
    if not project.writes_enabled:
        return OBSERVING
    return () if project.config.issues.enabled else (Code("issues.enabled"), " is off")


async def _assign_issue(
    project: Project, bug: FingerprintRow, facts: IssueFacts, reason: Text, now: datetime
) -> bool:
    run = facts.sightings[0].run
    async with project.db.write(lock=project.lock) as session:
        issue = None
        for each in await issues.issues_from_run(session, bug.repo_id, bug.first.run):
            primary = await session.get_one(FingerprintRow, (bug.repo_id, each.primary_fingerprint))
            if issue is None and rules.fail_together(
                await gather_issue_facts(session, primary), facts
            ):
                issue = each
        wait = (
            ()
            if issue
            else _why_wait(project, await issues.opened_today(session, bug.repo_id, now), run)
        )
        if issue is None and not wait:
            issue = IssueRow(
                repo_id=bug.repo_id, primary_fingerprint=bug.fingerprint, state=IssueState.OPEN
            )
            issue.opened_at, issue.source_run = now, run
            session.add(issue)
            await session.flush()
        decision = Decision(Choice.WAITING, wait) if wait else Decision(Choice.MADE, reason)
        if issue and await issues.count_members(session, issue) >= rules.MAX_FILED_CAUSES:
            decision = Decision(Choice.WITHHELD, ("it fails together with a full issue's bugs",))
            await issues.clear_changes(session, [bug])
        elif issue:
            await issues.update_bugs(session, bug.repo_id, [bug.fingerprint], issue_id=issue.id)
    await record_decision(project, bug, decision, now=now)
    return not wait


def _why_wait(project: Project, opened_today: list[int | None], run: int) -> Text:
    per_day = project.config.issues.per_day
    if len(opened_today) >= per_day:
        return (f"the day's budget of {counted(per_day, 'issue')} is spent",)
    if opened_today.count(run) >= rules.MAX_FROM_ONE_RUN:
        return (f"{rules.MAX_FROM_ONE_RUN} issues have come from this run already",)
    return ()
