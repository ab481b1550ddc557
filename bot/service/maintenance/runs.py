"""Follows up whatever a repository has left unfinished, in case its event or work was lost."""

from collections.abc import Sequence
from datetime import datetime

import structlog

from bot.history import decisions, issues, runs
from bot.history.maintenance import recovery
from bot.history.maintenance.recovery import Schedule
from bot.history.tables import RepoRow, RunRow
from bot.models.runs import Outcome
from bot.service.checks.events import overdue_checks
from bot.service.context import Context
from bot.service.experiments.overdue import overdue_experiments
from bot.service.ingest.results import ProcessResults
from bot.service.ingest.runs import SyncRun
from bot.service.issues.sync import SyncIssues
from bot.service.maintenance.evidence import overdue_evidence
from bot.service.reruns.decide import DecideRerun
from bot.service.retries import in_minutes
from bot.service.work import QueueName, Work, declare

log = structlog.get_logger()


# A run's end is awaited for about a week. A self-hosted job may queue for a day and run for five.
UNENDED_RUNS = Schedule(
    kind="end", waits=in_minutes(0, 15, 30, 60, 120, 240, 480, *[1440] * 6), limit=100
)
# An unread log is retried for about a day.
UNREAD_LOGS = Schedule(kind="logs", waits=in_minutes(0, 15, 60, 240, 1080, 0), limit=50)


@declare("catch-up", key="upkeep:{repo}", queue=QueueName.PERIODIC)
class RecoverRuns(Work):
    """Follow up unfinished runs, experiments and checks, unread logs, unfiled bugs and reruns."""

    repo: int
    at: datetime

    async def handle(self, ctx: Context) -> list[Work]:
        async with ctx.db.read() as session:
            repo = await session.get(RepoRow, self.repo)
            if repo is None or repo.removed_at is not None:
                return []
            unended = _by_attempt(await recovery.unended_runs(session, repo.id))
            unread = _by_attempt(await recovery.runs_with_unread_logs(session, repo.id))
            waiting = await decisions.waiting_runs(session, repo.installation)
            experiments = await overdue_experiments(session, repo.id, self.at)
            bugs_wait = bool(await issues.changed_bugs(session, repo.id))
        async with ctx.db.write() as session:
            ends = await recovery.due_retries(
                session, repo.id, UNENDED_RUNS, list(unended), self.at
            )
            logs = await recovery.due_retries(session, repo.id, UNREAD_LOGS, list(unread), self.at)
            evidence = await overdue_evidence(session, repo.id, self.at)
        to_sync = [*(unended[key] for key in ends.due), *(unread[key] for key in logs.due)]
        abandoned = [unended[key] for key in ends.given_up]
        return [
            *(SyncRun(repo=repo.id, ref=run.run.ref, claim=None) for run in to_sync),
            *(AbandonRun(repo=repo.id, run=run.id, attempt=run.attempt) for run in abandoned),
            *(DecideRerun(repo=repo.id, run=run.id) for run in waiting if run.repo_id == repo.id),
            *([SyncIssues(repo=repo.id)] if bugs_wait else []),
            *evidence,
            *experiments,
            *await overdue_checks(await ctx.project(repo.id), self.at),
        ]


@declare("abandon-run", queue=QueueName.PERIODIC)
class AbandonRun(Work):
    """Count an attempt that never ended as cancelled, so that no comment waits for it."""

    repo: int
    run: int
    attempt: int

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        async with ctx.db.write(lock=project.lock) as session:
            run = await session.get(RunRow, self.run)
            if run is None or run.attempt != self.attempt:
                return []
            if run.outcome is Outcome.PENDING:
                log.warning("run never ended", repo=project.repo.name, url=run.run.url)
                run.outcome = Outcome.CANCELLED
                await runs.abandon_pending_jobs(session, run)
        return [ProcessResults(repo=self.repo, run=self.run)] if run.branch or run.pull else []


def _by_attempt(rows: Sequence[RunRow]) -> dict[str, RunRow]:
    return {f"{row.id}:{row.attempt}": row for row in rows}
