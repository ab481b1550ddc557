"""Which job to rerun, when the check would let the other failed jobs through."""

from collections.abc import Mapping, Sequence

from bot.config import Config
from bot.models.facts import JobAttempt
from bot.models.runs import RED
from bot.models.verdicts import Assessment
from bot.triage.checks.causes import why_no_pass_is_needed
from bot.triage.checks.cut_short import why_cut_short
from bot.triage.job_status import JobStatus


def only_job_in_the_way(
    current: Sequence[JobStatus], assessments: Mapping[str, Assessment], config: Config
) -> JobAttempt | None:
    """Return the one failed job that must pass, if others have failed that need not.

    GitHub reruns either one job, with those that need it, or all that failed. Without
    `assessments`, as on a branch, only the optional jobs need not pass.
    """
    red = [each for each in current if each.job.outcome in RED]
    jobs = [each for each in red if not each.is_gate]
    blocking = [each for each in jobs if not _may_stay_red(each, assessments, config)]
    if len(jobs) < 2 or len(blocking) != 1 or not blocking[0].fails_the_run:
        return None
    job = blocking[0].job
    # A gate that began before the job ended does not need it, and would not run again with it.
    return job if all(job.at <= each.job.started_at for each in red if each.is_gate) else None


def _may_stay_red(status: JobStatus, assessments: Mapping[str, Assessment], config: Config) -> bool:
    job = status.job
    if config.is_optional(job.name):
        return True
    excused = [key in assessments and why_no_pass_is_needed(assessments[key]) for key in job.causes]
    return status.failed and bool(excused) and all(excused) and not why_cut_short(job, None)
