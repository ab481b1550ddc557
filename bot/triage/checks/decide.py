"""Decides whether the check passes, fails or is still pending."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from bot.config import Config
from bot.models.checks import CheckDecision, CheckedRun, CheckedWorkflow, CheckFacts
from bot.models.facts import JobAttempt
from bot.models.findings import Kind
from bot.models.runs import PASSED_OR_FAILED, RED, Outcome
from bot.models.text import Code, Link, Text, some_of
from bot.triage.checks.causes import lacks_proof, why_let_through
from bot.triage.checks.cut_short import MAX_NAMED, jobs_not_run, unexplained_steps, why_cut_short
from bot.triage.checks.waiting import counted_statuses, more_may_start, waiting_for
from bot.triage.job_status import JobStatus, job_statuses

FOR_THE_BASE: Text = ("A run of the base is going, and may show that it has the same failure.",)
UNTESTED = ", so the change was not fully tested."


def decide_check(facts: CheckFacts, config: Config) -> CheckDecision:
    if reasons := waiting_for(facts, config):
        return CheckDecision(outcome=Outcome.PENDING, reasons=tuple(reasons))
    review = _Review(facts, config)
    reasons = [reason for each in facts.workflows for reason in review.obstacles(each)]
    unproven = [key for key in review.blocking if _may_yet_be_proven(key, facts)]
    if unproven and len(unproven) == len(review.blocking):
        return CheckDecision(outcome=Outcome.PENDING, reasons=(FOR_THE_BASE,))
    reasons += _failed_statuses(facts, config)
    return CheckDecision(
        outcome=Outcome.FAILED if reasons else Outcome.PASSED,
        reasons=tuple(dict.fromkeys(reasons)),
        blocking=frozenset(review.blocking),
        let_through={key: why for key, why in review.why.items() if key not in review.blocking},
        more_may_start=more_may_start(facts),
    )


def deciding_run(workflow: CheckedWorkflow) -> CheckedRun | None:
    """Return the run whose result counts. One that was skipped or cancelled undoes no result."""
    decided = [run for run in workflow.runs if run.outcome in PASSED_OR_FAILED]
    cancelled = [run for run in workflow.runs if run.outcome is Outcome.CANCELLED]
    return next(reversed(decided or cancelled), None)


@dataclass
class _Review:
    """Goes through the runs of a commit, once they have all ended."""

    facts: CheckFacts
    config: Config
    blocking: set[str] = field(default_factory=set)
    why: dict[str, str] = field(default_factory=dict)

    def obstacles(self, workflow: CheckedWorkflow) -> Iterator[Text]:
        if (last := deciding_run(workflow)) is None:
            return
        green = {run.id for run in workflow.runs if run.outcome is Outcome.PASSED}
        for status in job_statuses(workflow.jobs, self.config):
            job = status.job
            if job.soft_failed or self.config.is_optional(job.name):
                continue
            if job.outcome is Outcome.PASSED:
                yield from self._of_a_green_job(job, workflow)
            elif job.run not in green and not _only_reports_others(status, workflow):
                yield from self._of_a_red_job(job, workflow)
        if last.outcome in RED:
            yield from self._of_a_red_run(last, workflow)

    def _of_a_green_job(self, job: JobAttempt, workflow: CheckedWorkflow) -> Iterator[Text]:
        """`warpwatch run` tolerates a steady failure by its fingerprint, and knows no history."""
        for key, cause in job.causes.items():
            if cause.forgiven and cause.passed_on_retry:
                self.why[key] = "it is quarantined, and its test passed on a retry"
            elif cause.forgiven and not self._lets_through(key, job, workflow):
                why = " is green only because a failure was tolerated that the base does not show."
                yield (Code(job.name), why)

    def _of_a_red_job(self, job: JobAttempt, workflow: CheckedWorkflow) -> Iterator[Text]:
        if job.outcome is Outcome.CANCELLED:
            yield (Code(job.name), " was cancelled", UNTESTED)
        elif [key for key in job.causes if not self._lets_through(key, job, workflow)]:
            optional = (" If it need not pass, add it to ", Code("optional_jobs"), ".")
            yield (Code(job.name), " failed.", *(optional if job.tolerated else ()))
        elif all(cause.forgiven or cause.passed_on_retry for cause in job.causes.values()):
            yield (Code(job.name), " failed, and nothing that its log shows explains why.")
        elif why := why_cut_short(job, workflow.clean):
            yield (Code(job.name), " failed, and ", *why, UNTESTED)
        elif steps := unexplained_steps(job, workflow.clean):
            also = ("and nothing shows that a known cause explains ", Code(steps[-1]), ".")
            yield (Code(job.name), " failed in several steps, ", *also)

    def _of_a_red_run(self, last: CheckedRun, workflow: CheckedWorkflow) -> Iterator[Text]:
        name = (Code(last.run.workflow), " (", Link("run", last.run.url), ")")
        has_a_red_job = any(job.run == last.id for job in workflow.jobs) and last.run.jobs
        if last.outcome is Outcome.CANCELLED:
            yield (*name, " was cancelled", UNTESTED)
        elif not has_a_red_job:
            yield (*name, " failed, and no job of it shows why.")
        elif names := jobs_not_run(workflow, self.config):
            jobs = some_of([Code(each) for each in names], most=MAX_NAMED)
            yield (*name, " did not run ", *jobs, UNTESTED)

    def _lets_through(self, key: str, job: JobAttempt, workflow: CheckedWorkflow) -> bool:
        assessment = self.facts.assessments.get(key)
        if why := why_let_through(job.causes[key], job, assessment, workflow.jobs):
            self.why[key] = why
        else:
            self.blocking.add(key)
        return why is not None


def _may_yet_be_proven(fingerprint: str, facts: CheckFacts) -> bool:
    assessment = facts.assessments.get(fingerprint)
    return facts.base_is_running and assessment is not None and lacks_proof(assessment)


def _only_reports_others(status: JobStatus, workflow: CheckedWorkflow) -> bool:
    """Say whether a job is a gate that failed because another did, which is judged by itself."""
    job = status.job
    if not status.is_gate or any(each.kind is not Kind.UNKNOWN for each in job.causes.values()):
        return False
    others = (each for each in workflow.jobs if each.run == job.run and each.name != job.name)
    is_refuted = workflow.clean is not None and job.name in workflow.clean.no_gates
    return status.bystander and not is_refuted and any(each.outcome in RED for each in others)


def _failed_statuses(facts: CheckFacts, config: Config) -> Iterator[Text]:
    for each in counted_statuses(facts, config):
        if each.status.outcome is Outcome.FAILED and not each.is_read:
            yield ("The status ", Code(each.status.context), " failed, and its log was not read.")
