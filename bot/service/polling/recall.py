"""Finds on GitHub what a lost history held, and puts it back as its fingerprints turn up."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from sqlalchemy.ext.asyncio import AsyncSession

from bot.github.comments import ListedComment
from bot.github.connection import MAX_PAGES
from bot.github.markers import has_marker
from bot.github.paging import PAGE_SIZE
from bot.history import issues, polling
from bot.history.tables import IssueRow, PullRow
from bot.history.tables.polling import PollRow
from bot.models.commands import Medium
from bot.models.errors import NotFoundError, RefusedError
from bot.models.messages import Requester, ToThread
from bot.models.polling import OverrideCommand, PastIssue, PastOverride, Recalled
from bot.models.repos import IssueState
from bot.render import markers
from bot.service.commands.context import CommandContext
from bot.service.commands.dispatch import run_command
from bot.service.comment.sync import IN_DOUBT, SyncComment
from bot.service.context import Project
from bot.service.polling.news import commands_in
from bot.service.work import Work


async def recall(project: Project, *, recent: datetime) -> tuple[list[ListedComment], Recalled]:
    """Return the repository's comments, and the overrides and tracking issues that it shows."""
    github = project.github
    tracking: list[PastIssue] = []
    with suppress(NotFoundError):  # The repository has turned its issues off.
        tracking = [
            PastIssue(
                issue=replace(issue, title="", body=""), fingerprints=markers.tracked_in(issue.body)
            )
            for issue in await github.issues.ours(markers.BLOCK_BEGIN)
        ]
    comments = {each.id: each async for page in github.comments.newest_first() for each in page}
    if len(comments) > (MAX_PAGES - 1) * PAGE_SIZE:  # Older marks are most likely on our issues.
        for past in tracking:
            comments |= {
                each.id: each for each in await github.comments.on_thread(past.issue.number)
            }
    overrides = [
        PastOverride(
            command=command,
            comment=comment.id,
            number=comment.number,
            by=comment.author,
            at=comment.created_at,
            needs_our_reaction=comment.created_at >= recent
            or comment.updated_at != comment.created_at,
        )
        for comment in sorted(comments.values(), key=lambda each: (each.created_at, each.id))
        for command in await commands_in(project, comment)
        if isinstance(command, OverrideCommand)
    ]
    commented = {
        comment.number
        for comment in comments.values()
        if has_marker(comment.body, markers.REPORT)
        and comment.author == await project.ctx.github.login()
    }
    return list(comments.values()), Recalled(
        overrides=tuple(overrides), issues=tuple(tracking), commented=tuple(sorted(commented))
    )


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


async def put_back(project: Project) -> None:
    """Put back the issues and overrides whose fingerprints are known now. This posts nothing."""
    repo = project.repo.id
    async with project.db.write(lock=project.lock) as session:
        if (row := await session.get(PollRow, repo)) is None:
            return
        left = [past for past in row.recalled.issues if not await _adopt(session, repo, past)]
        row.recalled = recalled = replace(row.recalled, issues=tuple(left))
        named = {past.command.fingerprint for past in recalled.overrides}
        known = {bug.fingerprint for bug in await issues.bugs(session, repo, named)}
    if not known:
        return
    for past in recalled.overrides:
        if past.command.fingerprint in known:
            await _obey_again(project, past)
    waiting = (past for past in recalled.overrides if past.command.fingerprint not in known)
    async with project.db.write() as session:
        (await session.get_one(PollRow, repo)).recalled = replace(
            recalled, overrides=tuple(waiting)
        )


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
            session.add(row)
            await session.flush()
        if row.state is not IssueState.GONE:
            await issues.update_bugs(session, repo, unfiled, issue_id=row.id)
    return bugs.keys() >= set(past.fingerprints)


async def _obey_again(project: Project, past: PastOverride) -> None:
    github = project.github
    with suppress(RefusedError):  # The comment may have been deleted.
        permission = await github.permission(past.by)
        needs_proof = past.needs_our_reaction or not project.writes_enabled
        if permission.can_write and (
            not needs_proof or await github.comments.has_our_reaction(past.comment)
        ):
            given = CommandContext(
                key=f"comment:{project.repo.id}:{past.comment}",
                project=project,
                medium=Medium.GITHUB,
                requester=Requester(
                    login=past.by, news=ToThread(number=past.number, mention=past.by)
                ),
                at=past.at,
                was_answered=True,
            )
            await run_command(given, past.command, permission)
