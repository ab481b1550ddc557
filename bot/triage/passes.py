"""When a pass counts: only if the thing that failed ran."""

from collections.abc import Sequence

from bot.models.facts import JobAttempt, LogState, LogSummary
from bot.models.findings import GPU_TOOLS, Finding
from bot.models.runs import Outcome
from bot.triage.families import without_shard

# These runners are the process that a sanitizer checks, so their output comes under its banner.
_RUN_UNDER_THE_TOOL = ("gtest", "pytest")


def is_absent(finding: Finding, attempt: JobAttempt, *, same_job: bool = True) -> bool:
    """Say whether a job attempt would have shown the finding, and did not."""
    if finding.fingerprint in attempt.causes:
        return False
    log_is_lost = attempt.log not in (LogState.READ, LogState.NOT_NEEDED)
    if attempt.in_progress or (log_is_lost and finding.kind.is_defect):  # Green can hide a defect.
        return False
    unseen = finding.kind.is_defect or (finding.test and not saw_it_pass(finding, attempt))
    if attempt.summary.read_in_part and unseen:
        return False
    if finding.kind.from_sanitizer and not _was_checked(
        finding, attempt.summary, same_job=same_job
    ):
        return False
    if saw_it_pass(finding, attempt):
        return attempt.outcome in (Outcome.PASSED, Outcome.FAILED)
    if any(map(attempt.passed.failed, failed_tests(finding))):
        return False
    never_ran = finding.test is not None and finding.runner in attempt.summary.listed_by
    return attempt.outcome is Outcome.PASSED and not never_ran


def _was_checked(finding: Finding, log: LogSummary, *, same_job: bool) -> bool:
    """Say whether the finding's sanitizer ran. One that is not named is taken for the job's own."""
    if log.partial:
        return False
    if finding.tool in log.tools:
        return True
    if log.tools or log.possible_tools:
        return same_job and finding.tool in log.possible_tools
    # A clean ASan run prints nothing, and CTest hides the output of a test that passes.
    return same_job and not _ran_bare(finding, log)


def _ran_bare(finding: Finding, log: LogSummary) -> bool:
    """Say whether compute-sanitizer's banner would be in this log, had it run."""
    shows_output = finding.runner in _RUN_UNDER_THE_TOOL and finding.runner in log.listed_by
    return finding.tool in GPU_TOOLS and shows_output and not ran_quietly(finding)


def ran_quietly(finding: Finding) -> bool:
    if finding.derived:
        return finding.derived.ran_quietly
    wrappers = finding.invocation.wrappers if finding.invocation else ()
    return any(word in ("-q", "--quiet") for wrapper in wrappers for word in wrapper)


def saw_it_pass(finding: Finding, attempt: JobAttempt) -> bool:
    """Say whether the log shows a pass of every test that the finding failed."""
    return bool(finding.test) and all(test in attempt.passed for test in failed_tests(finding))


def failed_tests(finding: Finding) -> tuple[str, ...]:
    return finding.failed_tests or ((finding.test,) if finding.test else ())


def count_of_tests(finding: Finding) -> int:
    """Return how many tests a finding failed. An earlier release stored only their number."""
    return len(finding.failed_tests) or 1 + finding.other_tests


def clean_job(
    finding: Finding, name: str, jobs: Sequence[JobAttempt], *, same_job: bool = True
) -> JobAttempt | None:
    """Return the job that shows the finding to be absent from `name`, among one attempt's jobs.

    The test may have moved to another shard. So unless the job's own log shows it passing, every
    shard must pass, and no other job may show the finding.
    """
    own = [job for job in jobs if job.name == name]  # Matrix jobs can share a name.
    if not own:
        return None
    if all(saw_it_pass(finding, job) and is_absent(finding, job, same_job=same_job) for job in own):
        return own[0]
    configuration = without_shard(name)
    shards = [job for job in jobs if job.name != name and without_shard(job.name) == configuration]
    ran = [job for job in (*own, *shards) if job.outcome is not Outcome.SKIPPED]
    if own[0] not in ran or any(job.outcome is not Outcome.PASSED for job in ran):
        return None
    if any(finding.fingerprint in job.causes for job in jobs):
        return None
    if all(is_absent(finding, job, same_job=same_job) for job in own):
        return own[0]
    moved = all(finding.runner in job.summary.listed_by for job in own)
    return next((j for j in shards if moved and is_absent(finding, j, same_job=same_job)), None)


def needs_reading(finding: Finding, passed: JobAttempt) -> bool:
    """Say whether a pass is taken on trust, though its log could show that it proves nothing."""
    return passed.log is LogState.NOT_NEEDED and bool(finding.test or finding.kind.is_defect)
