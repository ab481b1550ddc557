"""What one run says of a bug in one job. Other jobs, and the job's other bugs, do not count."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from bot.models.facts import BranchResult, JobAttempt, LogState, PassedTests
from bot.models.findings import Finding
from bot.models.runs import PASSED_OR_FAILED, Outcome
from bot.triage.branches import result_of
from bot.triage.families import family, without_shard
from bot.triage.passes import failed_tests, is_absent, saw_it_pass


@dataclass(frozen=True, kw_only=True)
class LastFailure:
    """How far the job got when it showed the bug."""

    ran_tests: bool = True
    programs: tuple[str, ...] = ()
    """The test programs that its log named as having run to their end."""


def result_in_job(
    finding: Finding,
    then: LastFailure,
    run: Sequence[JobAttempt],
    names: Collection[str],
    *,
    same_job: bool,
) -> BranchResult | None:
    """Return one run's result for the named jobs or else their families, if it says anything."""
    alike = without_shard if same_job else family
    wanted = {alike(name) for name in names}
    own = [job for job in run if alike(job.name) in wanted]
    result = result_of(finding, own, names, same_job=same_job)
    if result and result.present:
        return result
    ended = [job for job in own if job.outcome in PASSED_OR_FAILED and not job.in_progress]
    last = {job.name: job.attempt for job in ended}
    jobs = tuple(job for job in ended if job.attempt == last[job.name])
    programs = set(finding.programs).intersection(then.programs)
    ran = {name for job in jobs for name in job.summary.programs}
    has_moved = len(programs) == 1 and any(saw_it_pass(finding, job) for job in jobs)
    is_listed = bool(ran) and all(job.log is LogState.READ for job in jobs)
    if is_listed and not (programs <= ran or has_moved):
        return None
    if result or not same_job:
        return result
    clean = _where_its_tests_passed(finding, jobs) or next(
        (job for job in jobs if job.name in names and _got_past_it(finding, then, job)), None
    )
    return BranchResult(job=clean, jobs=jobs) if clean else None


def _where_its_tests_passed(finding: Finding, shards: Sequence[JobAttempt]) -> JobAttempt | None:
    """Return a shard that passed one of the tests, if each of the others passed or failed.

    Otherwise one test with a second bug would hide that an error in fifty tests is gone.
    """
    tests = failed_tests(finding)

    def ended(test: str, job: JobAttempt) -> bool:
        return test in job.passed or (job.outcome is Outcome.FAILED and job.passed.failed(test))

    if not all(any(ended(test, job) for job in shards) for test in tests):
        # The tests may have moved to a green shard. Its log is then read, and this asked again.
        green = (job for job in shards if job.outcome is Outcome.PASSED and tests)
        return next((job for job in green if job.log is LogState.NOT_NEEDED), None)
    passing = (job for job in shards if any(test in job.passed for test in tests))
    whole = PassedTests.of(tests)
    return next((job for job in passing if is_absent(finding, replace(job, passed=whole))), None)


def _got_past_it(finding: Finding, then: LastFailure, job: JobAttempt) -> bool:
    """Say whether a red job shows that a bug with no test of its own is gone.

    It ran tests where the bug had stopped it before any, or the bug's programs ran to their end.
    """
    if finding.test and not finding.test_is_incidental:
        return False
    finished = bool(finding.programs) and set(finding.programs) <= set(job.summary.programs)
    got_further = job.ran_tests and not (then.ran_tests or finding.kind.from_sanitizer)
    no_test = replace(finding, test=None, failed_tests=())
    is_clean = is_absent(no_test, replace(job, outcome=Outcome.PASSED))
    return (finished or got_further) and is_clean and not job.summary.read_in_part
