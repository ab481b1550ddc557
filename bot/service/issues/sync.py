"""Keeps a repository's tracking issues up to date."""

from bot.history import decisions, issues
from bot.history.tables import IssueRow
from bot.models.errors import RefusedError
from bot.service.alerts import alert_work
from bot.service.context import Context, Project
from bot.service.experiments.links import link_exact_findings
from bot.service.issues.create import Filing
from bot.service.issues.update import IssueUpdate, adopt_state
from bot.service.quarantine.label import read_label
from bot.service.reruns.decide import DecideRerun
from bot.service.restore.hold import wait_for_catch_up
from bot.service.verdicts.reassess import reassess_after_flips, reassess_showing
from bot.service.work import Event, Work, declare


@declare("issue-changed", key="issues:{repo.id}")
class IssueChanged(Event):
    """An issue was closed, reopened, deleted or transferred, or its quarantine label changed."""

    number: int

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project_of(self.repo)
        async with ctx.db.read() as session:
            row = await issues.issue_by_number(session, project.repo.id, self.number)
        if row is None:
            return []
        issue = await project.github.issues.get(self.number)
        await adopt_state(project, row, issue)
        if await read_label(project, row, issue) or row.quarantine:
            return await after_a_quarantine_changed(project, row)
        return [SyncIssues(repo=project.repo.id)]


@declare("review-issues", key="issues:{repo}", debounce=0.4)
class SyncIssues(Work):
    """Open, edit, close and reopen a repository's tracking issues."""

    repo: int

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        await wait_for_catch_up(project)
        now = await project.now()
        await link_exact_findings(project)
        filing = Filing(project, now)
        again = await filing.run()
        if not (project.writes_enabled and project.config.issues.enabled):
            return [SyncIssues(repo=self.repo)] if again else []
        async with ctx.db.read() as session:
            due = await issues.issues_due(session, self.repo, now)
        changed = filing.filed
        refusal = None
        for row in due:
            update = IssueUpdate(project, row, now)
            try:
                again |= not await update.run()
            except RefusedError as error:  # One locked issue must not hold up the rest.
                refusal = error
            changed |= update.changed
        if refusal:
            raise refusal
        async with ctx.db.read() as session:
            waiting = await decisions.waiting_runs(session, project.repo.installation)
        return [
            *([SyncIssues(repo=self.repo)] if again else []),
            *await reassess_showing(project, changed),
            *alert_work(project),
            *(
                DecideRerun(repo=self.repo, run=r.id)
                for r in waiting
                if changed and r.repo_id == self.repo
            ),
        ]


async def after_a_quarantine_changed(project: Project, row: IssueRow) -> list[Work]:
    """Return the work that updates the issue, and the verdicts, reruns and checks that it sways."""
    async with project.db.read() as session:
        names = [bug.fingerprint for bug in await issues.members(session, row)]
    work = [*await reassess_after_flips(project, names), *await reassess_showing(project, names)]
    return [SyncIssues(repo=project.repo.id), *dict.fromkeys(work)]
