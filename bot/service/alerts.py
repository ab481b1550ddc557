"""Alerts a repository's Slack channel to a new defect or a broken workflow on a tracked branch.

Each alert has a thread for its follow-ups. Every message is derived from stored facts.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import alerts as history
from bot.history import decisions, issues, outbox, reruns, runs
from bot.history.tables import IssueRow, RunRow
from bot.history.tables.commands import AlertRow
from bot.models.decisions import GIVEN_UP
from bot.models.facts import JobAttempt
from bot.models.findings import Finding
from bot.models.messages import Message, RerunButton, ToChannel
from bot.models.repos import Repo
from bot.models.runs import PASSED_OR_FAILED
from bot.models.verdicts import Verdict
from bot.render import alerts as wording
from bot.service.context import Context, Project
from bot.service.digests import digest
from bot.service.outbox import SendOutbox
from bot.service.verdicts.assess import AssessedCommit, assess_run
from bot.service.work import Work, declare
from bot.triage.issues.opening import MAX_FROM_ONE_RUN, severity
from bot.triage.job_status import JobStatus, has_ended, job_statuses

_NOT_BROKEN = (Verdict.FLAKY, Verdict.INTERMITTENT, Verdict.INFRASTRUCTURE, Verdict.MUTED)


def channel_of(project: Project) -> str | None:
    return project.config.slack.channel if project.ctx.slack and project.writes_enabled else None


def alert_work(project: Project, run: RunRow | None = None) -> list[Work]:
    """Return the work that sends alerts about a run or the issues, if there is a channel."""
    is_news = run is None or (run.branch and not (run.backfilled or run.observed))
    if channel_of(project) is None or not is_news:
        return []
    return [SendAlerts(repo=project.repo.id, run=run.id if run else None)]


@declare("announce", key="announce:{repo}")
class SendAlerts(Work):
    """Tell Slack about a run on a tracked branch or, without a run, about tracking issues."""

    repo: int
    run: int | None = None

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        if (channel := channel_of(project)) is None:
            return []
        async with ctx.db.read() as session:
            run = await session.get(RunRow, self.run) if self.run else None
        if run is not None and not run.observed:
            await _announce_run(project, channel, run)
        await _follow_issues(project)
        async with ctx.db.read() as session:
            unsent = await outbox.unsent_topics(session, f"alert:{self.repo}:")
        return [SendOutbox(topic=topic) for topic in unsent]


async def _announce_run(project: Project, channel: str, run: RunRow) -> None:
    commit = await assess_run(project, run)
    jobs = commit.jobs_of(run)
    current = job_statuses(jobs, project.config)
    async with project.db.write() as session:
        alerts = await history.by_subject(session, run.repo_id)
        news = _RunNews(session, project.repo, channel, run, commit, current, alerts)
        await news.announce_defects()
        if has_ended(run.outcome, jobs) and not await runs.has_later_result(session, run):
            await news.announce_workflow()


@dataclass(frozen=True)
class _RunNews:
    """Stores the messages about one run on a tracked branch, within one transaction."""

    session: AsyncSession
    repo: Repo
    channel: str
    run: RunRow
    commit: AssessedCommit
    current: Sequence[JobStatus]
    alerts: dict[str, AlertRow]
    """The repository's alerts, by the fingerprint or the workflow that each is about."""

    @property
    def _failing(self) -> list[JobAttempt]:
        return [each.job for each in self.current if each.fails_the_run]

    async def announce_defects(self) -> None:
        """Open a thread for each defect that this run is the first to show."""
        run, commit = self.run, self.commit
        showing = dict.fromkeys(key for each in self.current for key in each.job.causes)
        new = [key for key in showing if _is_a_new_defect(commit, key, run)]
        last_hit = {key: job for job in commit.jobs_of(run) for key in job.causes}
        button = _button(run) if self._failing else None
        for key in new[:MAX_FROM_ONE_RUN]:
            if key not in self.alerts:
                finding = commit.assessments[key].finding
                message = wording.defect(
                    self.repo, run.branch or "", finding, last_hit[key], button
                )
                self.alerts[key] = _add_alert(self.session, run, key, self.channel)
                await _add_message(self.session, self.alerts[key], "new", message)

    async def announce_workflow(self) -> None:
        """Say that the run's workflow has broken, or that it passes again."""
        session, run, branch = self.session, self.run, self.run.branch or ""
        alert, breaking = self.alerts.get(_workflow_subject(run)), self._breaking()
        if alert and not self._failing and run.outcome in PASSED_OR_FAILED:
            message = wording.fixed(branch, run.run)
            await _add_message(session, alert, f"mended:{alert.subject}", message)
            await session.delete(alert)
        elif alert is None and breaking and not await _may_yet_pass(session, run):
            alert = _add_alert(session, run, _workflow_subject(run), self.channel)
            # If this run's new defect is what broke the workflow, say so in the defect's thread.
            worst = breaking[0].fingerprint
            if (thread := self.alerts.get(worst)) and self.commit.bugs[worst].example.run == run.id:
                alert.topic, alert.channel = thread.topic, thread.channel
            message = wording.broken(self.repo, branch, run.run, breaking, _button(run))
            await _add_message(session, alert, f"broken:{_run_key(run)}:{run.attempt}", message)

    def _breaking(self) -> list[Finding]:
        """Return the causes that fail the run and have no excuse, the worst first."""
        keys = dict.fromkeys(key for job in self._failing for key in job.causes)
        causes = (self.commit.assessments[key] for key in keys)
        broken = (each.finding for each in causes if each.judgement.verdict not in _NOT_BROKEN)
        return sorted(broken, key=severity)


async def _follow_issues(project: Project) -> None:
    """Say in each defect's thread that its issue has been opened, closed or reopened."""
    async with project.db.write() as session:
        alerts = await history.by_subject(session, project.repo.id)
        bugs = await issues.bugs(session, project.repo.id, list(alerts))
        for fingerprint, issue in (await issues.trackers(session, bugs)).items():
            alert = alerts[fingerprint]
            if issue.number is not None and alert.last_state != _issue_state(issue):
                is_new = not (alert.last_state or "").startswith(f"{issue.number}:")
                message = wording.issue_news(issue.number, issue.state, is_new=is_new)
                event = digest(_issue_state(issue), issue.closed_at, issue.reopened_at)
                await _add_message(session, alert, event, message)
                alert.last_state = _issue_state(issue)


async def _may_yet_pass(session: AsyncSession, run: RunRow) -> bool:
    """Say whether a rerun is still undecided, or is checking whether the failure is a flake."""
    if await decisions.rerun_decision(session, run, run.attempt) is None:
        return True
    return any(
        intent.attempt == run.attempt and intent.state not in GIVEN_UP
        for intent in await reruns.intents(session, [run.id])
    )


def _is_a_new_defect(commit: AssessedCommit, fingerprint: str, run: RunRow) -> bool:
    """Say whether this run is the first on a tracked branch to show a defect worth an alert."""
    bug, verdict = commit.bugs[fingerprint], commit.assessments[fingerprint].judgement.verdict
    excused = verdict in (Verdict.MUTED, Verdict.INFRASTRUCTURE)
    return bug.kind.is_defect and bug.example.run == run.id and not excused


def _button(run: RunRow) -> RerunButton:
    return RerunButton(run.repo_id, run.id, run.attempt)


def _workflow_subject(run: RunRow) -> str:
    return f"workflow:{digest(run.branch, run.system, run.workflow)}"


def _run_key(run: RunRow) -> str:
    """Name a run as its CI does, since a restored database may give it another row."""
    return digest(run.system, run.key)


def _issue_state(issue: IssueRow) -> str:
    return f"{issue.number}:{issue.state}"


def _add_alert(session: AsyncSession, run: RunRow, subject: str, channel: str) -> AlertRow:
    topic = f"alert:{run.repo_id}:{subject}:{_run_key(run)}"
    alert = AlertRow(repo_id=run.repo_id, subject=subject, topic=topic, channel=channel)
    session.add(alert)
    return alert


async def _add_message(
    session: AsyncSession, alert: AlertRow, event: str, message: Message
) -> None:
    to = ToChannel(channel=alert.channel)
    await outbox.add_message(
        session, f"{alert.topic}:{event}", to, message, topic=alert.topic, repo_id=alert.repo_id
    )
