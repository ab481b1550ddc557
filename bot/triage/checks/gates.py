"""Which failed jobs only report another's failure. The check needs more proof than the comment."""

from collections.abc import Sequence
from datetime import timedelta

from bot.config import Config
from bot.models.checks import CheckedWorkflow
from bot.models.facts import JobAttempt
from bot.models.findings import Kind
from bot.models.runs import RED, Outcome
from bot.triage.job_status import JobStatus

STARTS_WITHIN = timedelta(minutes=2)  # A gate needs no GPU, so it seldom waits for a runner.


def only_reports_others(status: JobStatus, workflow: CheckedWorkflow, config: Config) -> bool:
    """Say whether a failed job is surely a gate, which failed only because another job did.

    A real job can look like one, if it waited for a runner and failed for an unknown reason.
    """
    job = status.job
    is_unknown = all(each.kind is Kind.UNKNOWN for each in job.causes.values())
    others = [each for each in workflow.jobs if each.run == job.run and each.name != job.name]
    if not (status.is_gate and status.bystander and is_unknown):
        return False
    if not any(each.outcome in RED for each in others):
        return False
    if workflow.clean is None:  # No check passes before it has been loaded.
        return True
    if (seen := workflow.clean.reports_others.get(job.name)) is not None:
        return seen
    return config.is_gate(job.name) or _followed_all(job, others)


def _followed_all(job: JobAttempt, others: Sequence[JobAttempt]) -> bool:
    """Say whether a job began just after all others had ended, and not for want of a runner."""
    last = max((each for each in others if each.outcome is not Outcome.SKIPPED), key=lambda j: j.at)
    took_its_runner = job.runner is not None and job.runner == last.runner
    return timedelta() <= job.started_at - last.at <= STARTS_WITHIN and not took_its_runner
