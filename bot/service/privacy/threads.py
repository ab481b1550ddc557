"""Takes private logs out of our older posts: replies, closed issues and closed pull requests."""

from contextlib import suppress
from dataclasses import replace

from bot.history import issues, privacy
from bot.history.tables import IssueRow, PullRow
from bot.models.errors import RefusedError
from bot.models.findings import Finding
from bot.models.repos import IssueState, PullState
from bot.render import markers
from bot.render import privacy as wording
from bot.render.issues import with_block
from bot.service.comment.sync import SyncComment
from bot.service.context import Context, Project
from bot.service.reminders import after
from bot.service.work import Work, declare
from bot.triage.privacy.findings import public_finding

# A project can have thousands. This pace leaves most of GitHub's limit on writes to live work.
THREADS_AT_ONCE, PAUSE_SECONDS = 10, 300
OBSERVING_SECONDS = 3600


@declare("rewrite-threads", key="issues:{repo}")
class RewriteThreads(Work):
    """Rewrite our posts in the next few threads. Its key keeps it from racing a reopening."""

    repo: int
    numbers: tuple[int, ...]

    async def handle(self, ctx: Context) -> list[Work]:
        project, following = await ctx.project(self.repo), self.with_fresh_tries()
        if project.repo.private:
            return []
        if not project.writes_enabled:
            return [after(OBSERVING_SECONDS, following)]
        work: list[Work] = []
        for number in self.numbers[:THREADS_AT_ONCE]:
            with suppress(RefusedError):  # The thread may be locked or deleted.
                work += await _outdate_comment(project, number)
                await _rewrite_issue(project, number)
                await _rewrite_replies(project, number)
        if rest := self.numbers[THREADS_AT_ONCE:]:
            work.append(after(PAUSE_SECONDS, replace(following, numbers=rest)))
        return work


async def _outdate_comment(project: Project, number: int) -> list[Work]:
    repo = project.repo.id
    async with project.db.write() as session:
        row = await session.get(PullRow, (repo, number))
        if row is None or row.comment_id is None or row.state is PullState.OPEN:
            return []
        row.comment_digest = None
    return [SyncComment(repo=repo, pull=number)]


async def _rewrite_issue(project: Project, number: int) -> None:
    """Reduce a closed issue to its name. Reopening it writes its evidence afresh."""
    repo, github = project.repo.id, project.github
    async with project.db.read() as session:
        row = await issues.issue_by_number(session, repo, number)
        if row is None or row.state is IssueState.OPEN:
            return
        if not await privacy.is_of_private_logs(session, row, project.ctx.unpublished):
            return
        [lead] = await issues.bugs(session, repo, [row.primary_fingerprint])
    public = public_finding(lead.finding)
    if row.is_theirs:
        for comment in await github.comments.marked(number, markers.SEEN_IN_CI):
            if (body := wording.closed_comment(public, comment.body)) != comment.body:
                await github.comments.edit(comment.id, body)
    else:
        await _rewrite_block(project, row, lead.finding, public)


async def _rewrite_block(project: Project, row: IssueRow, whole: Finding, public: Finding) -> None:
    issue = await project.github.issues.get(row.number or 0)
    if issue.state is IssueState.GONE:
        return
    block = wording.closed_block(public, issue.body)
    body = with_block(issue.body, block) if block else issue.body
    title = wording.closed_title(issue, whole, public) if row.opened_at else None
    if title or body != issue.body:
        await project.github.issues.edit(issue.number, title=title, body=body)
    async with project.db.write() as session:
        await issues.update_issue(session, row.id, digest=None)


async def _rewrite_replies(project: Project, number: int) -> None:
    comments = project.github.comments
    if not (replies := await comments.marked(number, markers.ANY_REPLY)):
        return
    async with project.db.read() as session:
        findings, tests = await privacy.stored_words(
            session, project.repo.id, project.ctx.unpublished
        )
    phrases = wording.private_phrases([(each, public_finding(each)) for each in findings], tests)
    for reply in replies:
        if wording.quotes(reply.body, phrases):
            await comments.edit(reply.id, wording.removed_reply(reply.body))
