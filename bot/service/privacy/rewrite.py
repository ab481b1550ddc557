"""Takes private logs out of what we wrote while they could be quoted."""

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import issues, machines, privacy
from bot.history.tables import OutageRow, RepoRow
from bot.models.privacy import SYSTEMS_WITH_PRIVATE_LOGS
from bot.models.repos import IssueState
from bot.service.comment.sync import SyncComment
from bot.service.context import Context, Project
from bot.service.issues.sync import SyncIssues
from bot.service.machines import outage_issue
from bot.service.privacy.threads import RewriteThreads
from bot.service.work import Work, declare


def rewrite_work(ctx: Context, row: RepoRow) -> list[Work]:
    """Return the work that is due if a repository's posts may quote what they no longer should."""
    is_due = row.removed_at is None and _exposed(ctx, row)
    return [RewritePosts(repo=row.id)] if is_due else []


@declare("rewrite-posts", key="rewrite:{repo}")
class RewritePosts(Work):
    """Follow an upgrade, a repository turning public, or a change to `WARPWATCH_PUBLISH_LOGS`."""

    repo: int

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        async with ctx.db.read() as session:
            exposed = _exposed(ctx, await session.get_one(RepoRow, self.repo))
            threads = await privacy.threads(session, self.repo, ctx.unpublished)
            known = await machines.outages(session, project.repo.installation)
        outages = [
            row for row in known if exposed and row.issue and row.faults[0].repo == self.repo
        ]
        for outage in outages if project.writes_enabled else ():
            await _rewrite_outage(project, outage)
        async with ctx.db.write(lock=project.lock) as session:
            if exposed:
                await _outdate_posts(session, project, exposed, has_posts=bool(outages or threads))
            pulls = await privacy.commented_pulls(session, self.repo, SYSTEMS_WITH_PRIVATE_LOGS)
        outdated = (row.number for row in pulls if not row.comment_digest)
        comments = (SyncComment(repo=self.repo, pull=number) for number in outdated)
        older = RewriteThreads(repo=self.repo, numbers=tuple(threads))
        return [*comments, SyncIssues(repo=self.repo), older] if project.writes_enabled else []


def _exposed(ctx: Context, row: RepoRow) -> frozenset[str]:
    return row.quoted & ctx.unpublished if row.quoted and not row.private else frozenset()


async def _outdate_posts(
    session: AsyncSession, project: Project, exposed: frozenset[str], *, has_posts: bool
) -> None:
    repo = project.repo.id
    if not project.writes_enabled and has_posts:
        return  # Maintenance tries again, and until then the dashboard hides the decisions' text.
    await privacy.remove_quotes(session, repo, exposed)
    for pull in await privacy.commented_pulls(session, repo, exposed):
        pull.comment_digest = None
    for issue in await privacy.open_issues(session, repo, exposed):
        issue.digest, issue.due_at = None, issues.AT_ONCE
    row = await session.get_one(RepoRow, repo)
    row.quoted = (row.quoted or frozenset()) - exposed


async def _rewrite_outage(project: Project, outage: OutageRow) -> None:
    issue = await project.github.issues.get(outage.issue or 0)
    _, title, body = await outage_issue(project, outage)
    if issue.state is IssueState.OPEN and issue.body.strip() != body.strip():
        await project.github.issues.edit(issue.number, title=title, body=body)
