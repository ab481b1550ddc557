"""Decides whether the check passes, fails or is still pending."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from bot.config import Config
from bot.models.checks import CheckDecision, CheckedRun, CheckedWorkflow, CheckFacts
from bot.models.facts import JobAttempt
from bot.models.runs import PASSED_OR_FAILED, RED, Outcome
from bot.models.text import Code, Link, Text, some_of
from bot.triage.checks.causes import as_if_proven, why_let_through
from bot.triage.checks.cut_short import is_of_matrix, jobs_not_run, unexplained_steps, why_cut_short
from bot.triage.checks.gates import only_reports_others
from bot.triage.checks.waiting import (
    IF_OPTIONAL,
    MAX_NAMED,
    counted_statuses,
    more_may_start,
    waiting_for,
)
from bot.triage.job_status import job_statuses

FOR_THE_BASE: Text = ("A run of the base is going, and may show that it has the same failure.",)
UNTESTED = ", so the change was not fully tested."


def decide_check(facts: CheckFacts, config: Config) -> CheckDecision:
    if reasons := waiting_for(facts, config):
        return CheckDecision(outcome=Outcome.PENDING, reasons=tuple(reasons))
    decision = _decide(facts, config)
    if decision.outcome is Outcome.FAILED and facts.base_is_running:
        proven = {key: as_if_proven(each) for key, each in facts.assessments.items()}
        if _decide(replace(facts, assessments=proven), config).outcome is Outcome.PASSED:
            return CheckDecision(outcome=Outcome.PENDING, reasons=(FOR_THE_BASE,))
    return decision


def deciding_run(workflow: CheckedWorkflow) -> CheckedRun | None:
    """Return the run whose result counts. One that was skipped undoes no result."""
    return next((r for r in reversed(workflow.runs) if r.outcome is not Outcome.SKIPPED), None)


def _decide(facts: CheckFacts, config: Config) -> CheckDecision:
    review = _Review(facts, config)
    reasons = [reason for each in facts.workflows for reason in review.obstacles(each)]
    reasons += _failed_statuses(facts, config)
    return CheckDecision(
        outcome=Outcome.FAILED if reasons else Outcome.PASSED,
        reasons=tuple(dict.fromkeys(reasons)),
        blocking=frozenset(review.blocking),
        let_through={key: why for key, why in review.why.items() if key not in review.blocking},
        more_may_start=more_may_start(facts),
    )


@dataclass
class _Review:
    """Goes through the runs of a commit, once they have all ended."""

    facts: CheckFacts
    config: Config
    blocking: set[str] = field(default_factory=set)
    why: dict[str, str] = field(default_factory=dict)

    def obstacles(self, workflow: CheckedWorkflow) -> Iterator[Text]:
        if (last := deciding_run(workflow)) is None or self._gave_way(last, workflow):
            return
        for status in job_statuses(workflow.jobs, self.config):
            job = status.job
            if job.soft_failed or self.config.is_optional(job.name):
                continue
            if job.outcome is Outcome.PASSED:
                yield from self._of_a_green_job(job, workflow)
            elif not (
                _its_run_passed(job, workflow)
                or _was_run_later(job, workflow.jobs)
                or only_reports_others(status, workflow, self.config)
            ):
                yield from self._of_a_red_job(job, workflow)
        if last.outcome in RED:
            yield from self._of_a_red_run(last, workflow)

    def _gave_way(self, last: CheckedRun, workflow: CheckedWorkflow) -> bool:
        """Say whether a run was cancelled for its twin, which another event started.

        The twin must have run every job that this one lists.
        """
        if last.outcome is not Outcome.CANCELLED or any(job.causes for job in workflow.jobs):
            return False
        for twin in (each for each in self.facts.workflows if each is not workflow):
            run = deciding_run(twin)
            is_alike = run is not None and run.run.workflow_key == last.run.workflow_key
            if run and is_alike and run.outcome in PASSED_OR_FAILED:
                ran = [job.name for job in twin.jobs if job.outcome in PASSED_OR_FAILED]
                return bool(ran) and all(_is_among(job.name, ran) for job in workflow.jobs)
        return False

    def _of_a_green_job(self, job: JobAttempt, workflow: CheckedWorkflow) -> Iterator[Text]:
        """Yield an obstacle for each failure that `warpwatch run` forgave and the check does not.

        That command tolerates a steady failure by its fingerprint alone, without the history.
        """
        for key, cause in job.causes.items():
            if cause.forgiven and cause.passed_on_retry:
                self.why[key] = "it is quarantined, and its test passed on a retry"
            elif cause.forgiven and not self._lets_through(key, job, workflow):
                why = " is green only because a failure was tolerated, and nothing excuses that."
                yield (Code(job.name), why)

    def _of_a_red_job(self, job: JobAttempt, workflow: CheckedWorkflow) -> Iterator[Text]:
        if job.outcome is Outcome.CANCELLED:
            yield (Code(job.name), " was cancelled", UNTESTED)
        elif [key for key in job.causes if not self._lets_through(key, job, workflow)]:
            log = (" (", job.link, ")")
            yield (Code(job.name), " failed", *log, ".", *(IF_OPTIONAL if job.tolerated else ()))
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


def _its_run_passed(job: JobAttempt, workflow: CheckedWorkflow) -> bool:
    """Say whether a job's run passed with that job's failure in it, and so tolerated it.

    If a later attempt passed only because it left the job out, that does not count.
    """
    run = next(each for each in workflow.runs if each.id == job.run)
    later = (each for each in workflow.jobs if each.run == job.run and each.attempt > job.attempt)
    is_kept = run.keeps_earlier_jobs and all(each.name != job.name for each in later)
    return run.outcome is Outcome.PASSED and (job.attempt == run.run.attempt or is_kept)


def _was_run_later(job: JobAttempt, jobs: Sequence[JobAttempt]) -> bool:
    """Say whether a matrix that was cancelled before it had jobs has since had them."""
    later = [j.name for j in jobs if j.order > job.order and j.outcome in PASSED_OR_FAILED]
    return job.outcome is Outcome.CANCELLED and _is_among(job.name, later)


def _is_among(name: str, jobs: Sequence[str]) -> bool:
    return any(each == name or is_of_matrix(each, name) for each in jobs)


def _failed_statuses(facts: CheckFacts, config: Config) -> Iterator[Text]:
    for each in counted_statuses(facts, config):
        if each.status.outcome is Outcome.FAILED and not each.is_read:
            yield ("The status ", Code(each.status.context), " failed, and its log was not read.")
