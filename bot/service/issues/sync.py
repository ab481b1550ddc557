"""The reconciler for a repository's tracking issues."""

from bot.history import decisions, issues
from bot.models.errors import RefusedError
from bot.service.alerts import alert_work
from bot.service.context import Context
from bot.service.ingest.installations import project_of
from bot.service.issues import create
from bot.service.issues.update import IssueUpdate, adopt_state
from bot.service.pulls import reassess_showing
from bot.service.work import DecideRerun, IssueChanged, SyncIssues, Work


async def issue_changed(ctx: Context, event: IssueChanged) -> list[Work]:
    project = await project_of(ctx, event)
    async with ctx.db.read() as session:
        row = await issues.issue_by_number(session, project.repo.id, event.number)
    if row is None:
        return []
    await adopt_state(project, row, await project.github.issues.get(event.number))
    return [SyncIssues(repo=project.repo.id)]


async def sync_issues(ctx: Context, work: SyncIssues) -> list[Work]:
    project = await ctx.project(work.repo)
    now = await project.now()
    again = await create.file_bugs(project, now)
    if not (project.writes_enabled and project.config.issues.enabled):
        return [SyncIssues(repo=work.repo)] if again else []
    async with ctx.db.read() as session:
        due = await issues.issues_due(session, work.repo, now)
    changed: set[str] = set()
    refusal = None
    for row in due:
        update = IssueUpdate(project, row, now)
        try:
            again |= not await update.run()
        except RefusedError as error:  # one locked issue must not hold up the rest
            refusal = error
        changed |= update.changed
    if refusal:
        raise refusal
    async with ctx.db.read() as session:
        waiting = await decisions.waiting_runs(session, project.repo.installation)
    return [
        *([SyncIssues(repo=work.repo)] if again else []),
        *await reassess_showing(project, changed),
        *alert_work(project),
        *(
            DecideRerun(repo=work.repo, run=r.id)
            for r in waiting
            if changed and r.repo_id == work.repo
        ),
    ]
