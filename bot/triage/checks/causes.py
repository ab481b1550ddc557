"""Which causes the check lets through."""

from collections.abc import Sequence
from dataclasses import replace

from bot.models.facts import JobAttempt
from bot.models.findings import Finding
from bot.models.verdicts import Assessment, NextStep, Verdict
from bot.triage.passes import is_absent, saw_it_pass
from bot.triage.symptoms import can_wander


def why_let_through(
    cause: Finding, job: JobAttempt, assessment: Assessment | None, attempts: Sequence[JobAttempt]
) -> str | None:
    """Return why a cause in a job that must pass does not block, or None if it does."""
    if assessment is None:
        return None
    if why := why_no_pass_is_needed(assessment):
        return why
    judgement = assessment.judgement
    is_made_worse = judgement.verdict is Verdict.NEW and judgement.next_step is NextStep.FIX
    if assessment.quarantined and not is_made_worse and _has_passed(cause, job, attempts):
        return "it is quarantined, and its test has passed on this commit"
    return None


def why_no_pass_is_needed(assessment: Assessment) -> str | None:
    judgement = assessment.judgement
    if judgement.verdict is Verdict.MUTED:
        return "it is muted"
    if judgement.rule == "quarantined-on-base":
        return "it is quarantined, and the base still has it"
    if judgement.verdict is Verdict.BROKEN_BASE and judgement.confirmed and assessment.base_has_run:
        return "the base commit has it"
    return None


def as_if_proven(assessment: Assessment) -> Assessment:
    """Return what a verdict against the base would be, if the base commit's own run failed too."""
    if assessment.judgement.verdict is not Verdict.BROKEN_BASE:
        return assessment
    judgement = replace(assessment.judgement, confirmed=True)
    return replace(assessment, judgement=judgement, base_has_run=True)


def _has_passed(cause: Finding, failed: JobAttempt, attempts: Sequence[JobAttempt]) -> bool:
    """Say whether the same job, in the same run and order of tests, was seen to pass the test.

    A leak runs out of memory under another test each time, so that each of them is seen to pass.
    For a fault that can wander, an attempt counts only if it had no failure of that kind.
    """
    wanders = can_wander(cause) and not cause.passed_on_retry
    if cause.fingerprint in failed.flipped and not wanders:
        return True
    return any(
        (each.run, each.name, each.summary.seed) == (failed.run, failed.name, failed.summary.seed)
        and each.attempt != failed.attempt
        and saw_it_pass(cause, each)
        and is_absent(cause, each)
        and not (wanders and any(other.kind is cause.kind for other in each.causes.values()))
        for each in attempts
    )
