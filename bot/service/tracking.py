"""The reconciler for a repository's tracking issues."""

from bot.history import decisions, issues
from bot.models.errors import RefusedError
from bot.service import filing
from bot.service.alerts import news_of
from bot.service.context import Context
from bot.service.installations import project_of
from bot.service.issue_review import Review, adopt_state
from bot.service.pulls import reports_showing
from bot.service.work import ConsiderRerun, IssueChanged, ReviewIssues, Work


async def issue_changed(ctx: Context, event: IssueChanged) -> list[Work]:
    project = await project_of(ctx, event)
    async with ctx.db.read() as session:
        row = await issues.issue_by_number(session, project.repo.id, event.number)
    if row is None:
        return []
    await adopt_state(project, row, await project.github.issues.get(event.number))
    return [ReviewIssues(repo=project.repo.id)]


async def review_issues(ctx: Context, work: ReviewIssues) -> list[Work]:
    project = await ctx.project(work.repo)
    now = await project.now()
    again = await filing.file_bugs(project, now)
    if not (project.acts and project.config.issues.enabled):
        return [ReviewIssues(repo=work.repo)] if again else []
    async with ctx.db.read() as session:
        due = await issues.issues_due(session, work.repo, now)
    changed: set[str] = set()
    refusal = None
    for row in due:
        review = Review(project, row, now)
        try:
            again |= not await review.run()
        except RefusedError as error:  # one locked issue must not hold up the rest
            refusal = error
        changed |= review.changed
    if refusal:
        raise refusal
    async with ctx.db.read() as session:
        waiting = await decisions.waiting_runs(session, project.repo.installation)
    return [
        *([ReviewIssues(repo=work.repo)] if again else []),
        *await reports_showing(project, changed),
        *news_of(project),
        *(
            ConsiderRerun(repo=work.repo, run=r.id)
            for r in waiting
            if changed and r.repo_id == work.repo
        ),
    ]
