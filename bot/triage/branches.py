"""What a tracked branch's runs say about a finding, and whether that puts the blame on the base."""

from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import pairwise

from bot.models.facts import BranchResult, JobAttempt
from bot.models.findings import Finding
from bot.models.runs import PASSED_OR_FAILED, Outcome
from bot.models.verdict_facts import BaseHistory
from bot.triage.families import family, without_shard
from bot.triage.flakes import FLAKE_MAX_FAILURES
from bot.triage.passes import clean_job, needs_reading


def result_of(
    finding: Finding, run: Sequence[JobAttempt], names: Collection[str], *, same_job: bool
) -> BranchResult | None:
    """Return one run's result for the named jobs or else their families, if it says anything."""
    alike = without_shard if same_job else family
    wanted = {alike(name) for name in names}
    ran = [job for job in run if job.outcome is not Outcome.SKIPPED and alike(job.name) in wanted]
    # A job's result stands while it is being rerun.
    decided = (job for job in ran if job.outcome in PASSED_OR_FAILED and not job.in_progress)
    last = {job.name: job.attempt for job in (*ran, *decided)}
    jobs = tuple(job for job in ran if job.attempt == last[job.name])
    if hits := tuple(job for job in run if finding.fingerprint in job.causes):
        return BranchResult(
            job=min(hits, key=lambda job: (job.name not in names, job.name not in last)),
            hits=hits,
            flipped=all(finding.fingerprint in hit.flipped for hit in hits),
            jobs=jobs,
        )
    asked = [job for job in jobs if job.name in names or not same_job]
    # A job whose log has been read comes first, so that no further log is asked for.
    for job in sorted(asked, key=lambda job: needs_reading(finding, job)):
        if clean := clean_job(finding, job.name, jobs, same_job=same_job):
            return BranchResult(job=clean, jobs=jobs)
    return None


def base_failures(base: BaseHistory, *, comes_and_goes: bool) -> tuple[BranchResult, ...]:
    """Return the results that show the base commit to have the failure, or probably to have it.

    A failure that comes and goes must be in two results in a row, or three times in one.
    """
    if base.at_commit:
        nearest = [base.at_commit]
    else:
        # Between a failure and a clean run, the fix may be on either side of the base commit.
        deciding = base.after[:1] or base.before[-1:]
        sides = [*base.before[-1:], *base.after[:1]]
        nearest = sides if all(map(_stays_broken, deciding)) else []
    failures = tuple(filter(_stays_broken, nearest))
    if not comes_and_goes or any(len(each.hits) >= FLAKE_MAX_FAILURES for each in failures):
        return failures
    pairs = pairwise([*base.before[-2:], *base.after[:2]])
    in_a_row = (pair for pair in pairs if all(map(_stays_broken, pair)))
    return next((pair for pair in in_a_row if any(each in failures for each in pair)), ())


def latest_failure(base: BaseHistory) -> tuple[BranchResult, ...]:
    """Return the base's latest known result, if it has the failure and no pass has followed."""
    latest = (*base.before, *base.after)[-1:]
    return tuple(filter(_stays_broken, latest)) if base.still_fails else ()


def passes_despite(base: BaseHistory, since: datetime) -> bool:
    """Say whether a family passes at the base commit, though another has failed since then."""
    if not base.before or base.before[-1].present:
        return False
    on_both_sides = bool(base.after) and not base.after[0].present
    return bool(base.at_commit) or on_both_sides or base.before[-1].job.position.landed_at >= since


def began_near_base(base: BaseHistory) -> bool:
    """Say whether a failure of the base may have begun just after the base commit."""
    return not (base.before and base.before[-1].present)


def mended_near_base(base: BaseHistory) -> bool:
    """Say whether the base was mended between the results on either side of the base commit."""
    if base.at_commit or not (base.before and base.after):
        return False
    return _stays_broken(base.before[-1]) and not base.after[0].present


def _stays_broken(result: BranchResult) -> bool:
    return result.present and not result.flipped
