"""When a fingerprint has flipped: it was present, and then absent, on one commit."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from bot.models.facts import JobAttempt
from bot.models.findings import Finding, Kind
from bot.triage.passes import clean_job


def can_flip(kind: Kind) -> bool:
    """Say whether a kind can flip. No pass excuses a machine fault, `unknown` or a check."""
    return kind.is_about_the_code and kind is not Kind.CHECK


def find_flip(
    finding: Finding, failed: JobAttempt, others: Iterable[JobAttempt]
) -> JobAttempt | None:
    """Return the attempt in which the finding flipped. `others` are the attempts on its commit."""
    if not can_flip(finding.kind):
        return None
    if finding.passed_on_retry:
        return failed
    seed = failed.summary.seed
    later = (e for e in _later_passes(finding, failed, others) if not _ran_on_other(failed, e))
    return next((each for each in later if seed in (None, each.summary.seed)), None)


def find_other_order(
    finding: Finding, failed: JobAttempt, others: Iterable[JobAttempt]
) -> JobAttempt | None:
    """Return a later attempt that was clean under another shuffle seed, which is not a flip."""
    seed = failed.summary.seed
    if seed is None:
        return None
    later = _later_passes(finding, failed, others)
    return next((each for each in later if each.summary.seed not in (None, seed)), None)


def recovered_hits(
    finding: Finding, hits: Sequence[JobAttempt], commit: Sequence[JobAttempt]
) -> frozenset[int]:
    """Return the hits whose job has since passed, but for those in the latest run still failing."""
    if can_flip(finding.kind):
        passed = {hit.id for hit in hits if finding.fingerprint in hit.flipped}
    else:
        passed = {hit.id for hit in hits if _later_passes(finding, hit, commit)}
    latest = ([hit for hit in hits if hit.id not in passed] or hits)[-1]
    return frozenset(hit.id for hit in hits if hit.id in passed and hit.run != latest.run)


def _ran_on_other(failed: JobAttempt, passed: JobAttempt) -> bool:
    """Say whether a later run of the commit had other packages, which may have mended the bug."""
    environments = {failed.environment, passed.environment} - {None}
    return passed.run != failed.run and len(environments) == 2


def _later_passes(
    finding: Finding, failed: JobAttempt, others: Iterable[JobAttempt]
) -> Sequence[JobAttempt]:
    since = failed.order
    later = sorted(
        (each for each in others if each.order > since and each.workflow == failed.workflow),
        key=lambda each: each.order,
    )
    attempts = (list(group) for _, group in groupby(later, key=lambda each: each.order))
    return [job for jobs in attempts if (job := clean_job(finding, failed.name, jobs))]
