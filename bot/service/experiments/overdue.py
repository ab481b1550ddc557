"""Follows up the experiments whose runs we have not heard from, so that none goes unanswered."""

from contextlib import suppress
from datetime import datetime, timedelta

from sqlalchemy.ext.asyncio import AsyncSession

from bot.ci.actions import run_ref
from bot.history import experiments
from bot.history.tables.commands import ExperimentRow
from bot.models.decisions import WriteState
from bot.models.errors import NotFoundError
from bot.models.experiments import ExperimentResult
from bot.models.runs import Outcome, Run
from bot.render import experiments as wording
from bot.service import outbox
from bot.service.context import Context, Project
from bot.service.experiments.results import DELETED, ReadExperiment, report
from bot.service.experiments.start import find_run
from bot.service.work import QueueName, Work, declare
from bot.triage.experiments.budget import had_a_runner

LISTED_WITHIN = timedelta(minutes=10)  # GitHub nearly always lists a run within seconds.
SENT_WITHIN = timedelta(hours=2)  # A rate limit, and then every retry, ends before this.
TAKEN_WITHIN = timedelta(hours=1)  # A longer wait often means that no runner has those labels.
ENDED_WITHIN = timedelta(hours=31)  # GitHub lets a job queue for a day, and ours runs six hours.


async def overdue_experiments(session: AsyncSession, repo: int, now: datetime) -> list[Work]:
    return [
        CheckExperiment(repo=repo, request=row.id, at=now)
        for row in await experiments.unfinished(session, repo)
        if row.workflow
        if now - row.at > (LISTED_WITHIN if row.progress is WriteState.SENT else SENT_WITHIN)
    ]


@declare("check-experiment", key="sanitize:{repo}", queue=QueueName.READS)
class CheckExperiment(Work):
    """Ask GitHub what has become of an experiment. Its key keeps it from racing the reading."""

    repo: int
    request: str
    at: datetime

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        async with ctx.db.read() as session:
            row = await session.get(ExperimentRow, self.request)
        if row is None or row.result or row.workflow is None:
            return []
        if row.run is None:
            if (work := await find_run(project, row, row.workflow)) is not None:
                return work
            row.minutes, row.result = 0, ExperimentResult(problem="GitHub never started its run.")
            return await report(project, row)
        ref = run_ref(row.run)
        with suppress(NotFoundError):
            if run := await ctx.systems[ref.system].fetch(project.repo, ref):
                return await self._follow(project, row, run)
        row.result = DELETED
        return await report(project, row)

    async def _follow(self, project: Project, row: ExperimentRow, run: Run) -> list[Work]:
        if run.outcome is not Outcome.PENDING:
            return [ReadExperiment(repo=self.repo, request=row.id, ref=run.ref)]
        is_queued = not any(map(had_a_runner, run.jobs))
        if self.at - row.at > ENDED_WITHIN:
            problem = "No runner took its job." if is_queued else "Its run never ended."
            row.minutes = 0 if is_queued else row.minutes
            row.result = ExperimentResult(problem=problem)
            return await report(project, row)
        if not is_queued or self.at - row.at <= TAKEN_WITHIN:
            return []
        says = wording.still_queued(experiments.as_experiment(row, project.repo))
        key, to = f"{row.kind}:{row.id}:queued", row.requester.news
        return [await outbox.post(project.ctx, key, to, says, repo=self.repo)]
