"""Finds on GitHub what a lost history held, and puts it back as its fingerprints turn up."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from sqlalchemy.ext.asyncio import AsyncSession

from bot.github.comments import ListedComment
from bot.github.connection import MAX_PAGES
from bot.github.markers import has_marker
from bot.github.paging import PAGE_SIZE
from bot.history import issues, machines, polling
from bot.history.tables import IssueRow, PullRow
from bot.history.tables.polling import PollRow
from bot.models.errors import NotFoundError, RefusedError
from bot.models.polling import PastIssue, PastOverride, Recalled
from bot.models.quarantine import LABEL
from bot.models.repos import Issue, IssueState
from bot.render import markers
from bot.service.commands.listed_comments import obey_again, overrides_in
from bot.service.comment.sync import IN_DOUBT, SyncComment
from bot.service.context import Project
from bot.service.issues.sync import IssueChanged
from bot.service.machines import CheckMachines, new_outage
from bot.service.work import Work
from bot.triage.issues.opening import why_no_issue_is_wanted


async def recall(project: Project, *, recent: datetime) -> tuple[list[ListedComment], Recalled]:
    """Return the repository's comments, and what they and our issues show of a lost history."""
    ours: list[Issue] = []
    with suppress(NotFoundError):  # The repository has turned its issues off.
        ours = await project.github.issues.ours()
    tracking = [issue for issue in ours if has_marker(issue.body, markers.BLOCK_BEGIN)]
    outages = [issue for issue in ours if has_marker(issue.body, markers.ANY_OUTAGE)]
    comments = await _all_comments(project, tracking)
    login = await project.ctx.github.login()
    reports = (c for c in comments if c.author == login and has_marker(c.body, markers.REPORT))
    return comments, Recalled(
        overrides=await _overrides(project, comments, recent=recent),
        issues=tuple(
            PastIssue(issue=_with_text(issue, ""), fingerprints=markers.tracked_in(issue.body))
            for issue in tracking
        ),
        outages=tuple(
            _with_text(issue, issue.body[issue.body.rindex(markers.ANY_OUTAGE) :])
            for issue in outages
            if issue.state is IssueState.OPEN
        ),
        commented=tuple(sorted({comment.number for comment in reports})),
    )


def _with_text(issue: Issue, body: str) -> Issue:
    return replace(issue, title="", body=body)


async def _all_comments(project: Project, tracking: Sequence[Issue]) -> list[ListedComment]:
    """Return the comments, oldest first."""
    github = project.github.comments
    found = {each.id: each async for page in github.newest_first() for each in page}
    if len(found) > (MAX_PAGES - 1) * PAGE_SIZE:  # Older marks are most likely on our issues.
        for issue in tracking:
            found |= {each.id: each for each in await github.on_thread(issue.number)}
    return sorted(found.values(), key=lambda each: (each.created_at, each.id))


async def _overrides(
    project: Project, comments: Sequence[ListedComment], *, recent: datetime
) -> tuple[PastOverride, ...]:
    found: list[PastOverride] = []
    for comment in comments:
        in_doubt = comment.created_at >= recent or comment.updated_at != comment.created_at
        given = await overrides_in(project, comment, number=comment.number, at=comment.created_at)
        found += (replace(past, needs_our_reaction=in_doubt) for past in given)
    return tuple(found)


async def take_over_outages(project: Project) -> list[Work]:
    """Find the outage that each recalled issue is about, so that its recovery closes the issue."""
    installation = project.repo.installation
    work: list[Work] = []
    async with project.db.write(lock=project.lock) as session:
        row = await session.get(PollRow, project.repo.id)
        if row is None or not row.recalled.outages:
            return []
        left = list(row.recalled.outages)
        for issue in row.recalled.outages:
            sick = await machines.sick_at(session, installation, issue.created_at or row.at)
            for outage in (new_outage(installation, *each) for each in sick.items()):
                if markers.outage(outage.machines, since=outage.faults[0].at) in issue.body:
                    outage.issue, outage.alerted = issue.number, True
                    await session.merge(outage)
                    work.append(CheckMachines(installation=installation, run=outage.faults[0].run))
                    left.remove(issue)
        row.recalled = replace(row.recalled, outages=tuple(left))
    return work


async def take_over_comments(project: Project) -> list[Work]:
    """Have each forgotten comment brought up to date once its pull request has news."""
    repo = project.repo.id
    async with project.db.write(lock=project.lock) as session:
        row = await session.get(PollRow, repo)
        if row is None or not (forgotten := set(row.recalled.commented)):
            return []
        due = forgotten & await polling.pulls_with_live_runs(session, repo)
        for number in due:
            pull = await session.get_one(PullRow, (repo, number))
            if pull.comment_id is None:
                pull.comment_digest = IN_DOUBT
        row.recalled = replace(row.recalled, commented=tuple(sorted(forgotten - due)))
    return [SyncComment(repo=repo, pull=number) for number in sorted(due)]


async def take_over_issues(project: Project) -> list[Work]:
    """Put back the issues whose fingerprints are known now, and have their quarantines read."""
    repo = project.repo.id
    async with project.db.write(lock=project.lock) as session:
        if (row := await session.get(PollRow, repo)) is None:
            return []
        labelled = {
            each.issue.number for each in row.recalled.issues if each.issue.has_label(LABEL)
        }
        known = await polling.issue_states(session, repo) if labelled else {}
        left = [past for past in row.recalled.issues if not await _adopt(session, repo, past)]
        row.recalled = replace(row.recalled, issues=tuple(left))
        if labelled := labelled - known.keys():
            labelled &= (await polling.issue_states(session, repo)).keys()
    return [IssueChanged(repo=project.repo, number=number) for number in sorted(labelled)]


async def put_back_overrides(project: Project) -> None:
    """Put back the overrides whose fingerprints are known now. This posts nothing."""
    repo = project.repo.id
    async with project.db.read() as session:
        if (row := await session.get(PollRow, repo)) is None:
            return
        recalled = row.recalled
        named = {past.command.fingerprint for past in recalled.overrides}
        known = {bug.fingerprint for bug in await issues.bugs(session, repo, named)}
    if not known:
        return
    for past in recalled.overrides:
        if past.command.fingerprint in known:
            await _obey_if_it_was(project, past)
    waiting = tuple(past for past in recalled.overrides if past.command.fingerprint not in known)
    async with project.db.write(lock=project.lock) as session:
        await _note_closed_by_override(session, repo, known)
        (await session.get_one(PollRow, repo)).recalled = replace(recalled, overrides=waiting)


async def _note_closed_by_override(session: AsyncSession, repo: int, names: set[str]) -> None:
    """Find the issues that a mute or a mark had closed, so that undoing it reopens them."""
    bugs = await issues.bugs(session, repo, names)
    trackers = await issues.trackers(session, bugs)
    for bug in bugs:
        issue = trackers.get(bug.fingerprint)
        if issue and issue.state is IssueState.COMPLETED and (at := issue.closed_at):
            marked = bug.marked if bug.marked and bug.marked.at <= at else None
            muted = bug.muted if bug.muted and bug.muted.at <= at else None
            if why_no_issue_is_wanted(marked, muted, now=at):
                issue.closed_by_us = issue.closed_by_override = True


async def _adopt(session: AsyncSession, repo: int, past: PastIssue) -> bool:
    """Give an issue those of its fingerprints that are known, and say whether that is all."""
    bugs = {bug.fingerprint: bug for bug in await issues.bugs(session, repo, past.fingerprints)}
    unfiled = [key for key in past.fingerprints if key in bugs and bugs[key].issue_id is None]
    if unfiled:
        issue = past.issue
        row = await issues.issue_by_number(session, repo, issue.number)
        if row is None:
            row = IssueRow(repo_id=repo, primary_fingerprint=unfiled[0], number=issue.number)
            row.state, row.opened_at, row.closed_at = issue.state, issue.created_at, issue.closed_at
            row.reopened_at = issue.updated_at if issue.is_reopened else None
            session.add(row)
            await session.flush()
        if row.state is not IssueState.GONE:
            await issues.update_bugs(session, repo, unfiled, issue_id=row.id)
    return bugs.keys() >= set(past.fingerprints)


async def _obey_if_it_was(project: Project, past: PastOverride) -> None:
    github = project.github
    with suppress(RefusedError):  # The comment may have been deleted.
        permission = await github.permission(past.by)
        needs_proof = past.needs_our_reaction or not project.writes_enabled
        if permission.can_write and (
            not needs_proof or await github.comments.has_our_reaction(past.comment)
        ):
            await obey_again(project, past, permission)
