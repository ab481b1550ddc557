"""A failed attempt as a line of a list: what we advised, who reran it, and what came of that."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from bot.history.dashboard.jobs import Cause, job_lines
from bot.history.health.scope import Scope, hours
from bot.history.tables import JobRow, RunRow
from bot.history.tables.record import FailedAttemptRow
from bot.models.record import Advice, RerunResult
from bot.models.runs import Outcome
from bot.models.text import Text
from bot.triage.reruns import once_overtaken

MAX_JOBS = 3  # A whole matrix can fail, and a line names the causes of only a few of its jobs.


@dataclass(frozen=True, kw_only=True)
class RerunLine:
    at: datetime
    """When the attempt's last job failed."""
    workflow: str
    attempt: int
    url: str
    """The run, which shows its latest attempt."""
    failed_job_url: str | None
    branch: str | None
    pull: int | None
    sha: str
    causes: list[Cause]
    advice: Advice | None
    reason: Text
    observed: bool
    result: RerunResult | None
    automatic: bool
    rerun_by: str | None
    failed_job_hours: float
    rerun_job_hours: float


async def rerun_lines(scope: Scope, rows: Sequence[FailedAttemptRow]) -> list[RerunLine]:
    """Describe the attempts in the order given, without any whose run was just pruned."""
    if not rows:
        return []
    session, ids = scope.session, {row.run_id for row in rows}
    runs = {run.id: run for run in await session.scalars(select(RunRow).where(RunRow.id.in_(ids)))}
    jobs = select(JobRow.id, JobRow.run_id, JobRow.attempt).order_by(JobRow.at.desc(), JobRow.id)
    failed = defaultdict(list)
    for job in await session.execute(
        jobs.where(JobRow.run_id.in_(ids), JobRow.outcome == Outcome.FAILED)
    ):
        failed[job.run_id, job.attempt].append(job.id)
    shown = {row: failed[row.run_id, row.attempt][:MAX_JOBS] for row in rows if row.run_id in runs}
    described = await job_lines(scope, [job_id for each in shown.values() for job_id in each])
    lines = []
    for row, job_ids in shown.items():
        run, own = runs[row.run_id], [described[each] for each in job_ids if each in described]
        causes = {cause.fingerprint: cause for job in own for cause in job.causes}
        reason = row.reason or ()
        lines.append(
            RerunLine(
                at=own[0].at if own else run.at,
                workflow=run.run.workflow,
                attempt=row.attempt,
                url=run.run.url,
                failed_job_url=own[0].url if own else None,
                branch=run.branch,
                pull=run.pull,
                sha=run.sha,
                causes=list(causes.values()),
                advice=row.advice,
                reason=reason if row.result is RerunResult.NOT_RERUN else once_overtaken(reason),
                observed=row.observed,
                result=row.result,
                automatic=row.automatic,
                rerun_by=row.rerun_by,
                failed_job_hours=hours(row.failed_seconds),
                rerun_job_hours=hours(row.rerun_seconds),
            )
        )
    return lines
