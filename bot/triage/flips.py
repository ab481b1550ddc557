"""When a fingerprint counts as absent, and so when it has flipped."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby

from bot.models.facts import BranchResult, JobAttempt, LogState
from bot.models.findings import Finding, Kind
from bot.models.runs import Outcome


def can_flip(kind: Kind) -> bool:
    """Say whether a kind can flip. No pass excuses a machine fault, `unknown` or a check."""
    return not kind.is_machine and kind not in (Kind.UNKNOWN, Kind.CHECK)


def is_absent(finding: Finding, attempt: JobAttempt, *, same_job: bool = True) -> bool:
    """Say whether a job attempt would have shown the finding, and did not."""
    if finding.fingerprint in attempt.causes:
        return False
    log_is_lost = attempt.log not in (LogState.READ, LogState.NOT_NEEDED)
    if attempt.in_progress or (log_is_lost and finding.kind.is_defect):  # Green can hide a defect.
        return False
    if finding.kind.from_sanitizer:
        tools = attempt.summary.tools  # A clean ASan run names no tool.
        if attempt.summary.partial or not (finding.tool in tools or (same_job and not tools)):
            return False
    if attempt.outcome is Outcome.PASSED:
        return True
    ran_and_passed = finding.test is not None and finding.test in attempt.passed
    return attempt.outcome is Outcome.FAILED and ran_and_passed


def find_flip(
    finding: Finding, failed: JobAttempt, others: Iterable[JobAttempt]
) -> JobAttempt | None:
    """Return the attempt in which the finding flipped. `others` are the attempts on its commit."""
    if not can_flip(finding.kind):
        return None
    if finding.passed_on_retry:
        return failed
    seed = failed.summary.seed
    later = _later_passes(finding, failed, others)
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
        by_name = defaultdict(list)
        for job in commit:
            by_name[job.name].append(job)
        passed = {hit.id for hit in hits if _later_passes(finding, hit, by_name[hit.name])}
    latest = ([hit for hit in hits if hit.id not in passed] or hits)[-1]
    return frozenset(hit.id for hit in hits if hit.id in passed and hit.run != latest.run)


def results(
    finding: Finding, attempts: Iterable[JobAttempt], *, same_job: bool
) -> list[BranchResult]:
    """Return one result a run, oldest first, skipping runs that say nothing about the finding."""
    found = []
    for _, group in groupby(sorted(attempts, key=lambda e: e.order), key=lambda e: e.run):
        run = list(group)
        hits = [each for each in run if finding.fingerprint in each.causes]
        clean = [each for each in run if is_absent(finding, each, same_job=same_job)]
        if shown := next(iter(hits or clean), None):
            found.append(
                BranchResult(
                    run_at=shown.run_at,
                    sha=shown.sha,
                    url=shown.url,
                    job=shown.name,
                    present=bool(hits),
                    flipped=bool(hits) and all(finding.fingerprint in h.flipped for h in hits),
                    clean_jobs=frozenset(e.name for e in clean) - {hit.name for hit in hits},
                )
            )
    return found


def _later_passes(
    finding: Finding, failed: JobAttempt, others: Iterable[JobAttempt]
) -> Sequence[JobAttempt]:
    later = sorted(
        (each for each in others if each.name == failed.name and each.order > failed.order),
        key=lambda each: each.order,
    )
    # Matrix jobs can share a name, and then one's pass says nothing about the other.
    attempts = [list(group) for _, group in groupby(later, key=lambda each: each.order)]
    return [jobs[0] for jobs in attempts if all(is_absent(finding, each) for each in jobs)]
