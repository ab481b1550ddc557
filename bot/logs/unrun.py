"""Decides whether some tests got no fair run. In doubt it says so, lest a bug be merged."""

from bot.logs.causes import Cause, CauseRanker
from bot.logs.failures import NOT_RUN
from bot.logs.job import ParsedJob
from bot.logs.matches import Strength
from bot.logs.records import Process, Step, TestExecution
from bot.logs.runners.options import has
from bot.models.exit_statuses import TIMED_OUT
from bot.models.findings import Kind, TestOutcome

_COUNT_THEIR_TESTS = ("gtest", "catch2", "doctest", "boost")
"""The reader knows the last line of these runners, and sets `Process.finished` there."""
_STOP_AT_A_FAILURE = {
    "catch2": ("-a", "--abort", "-x", "--abortx"),
    "unittest": ("-f", "--failfast"),
    "go": ("-failfast", "--failfast", "-test.failfast"),
    "meson": ("--maxfail",),
    "jest": ("-b", "--bail"),
    "surefire": ("-Dsurefire.skipAfterFailureCount",),
    "gradle": ("--fail-fast",),
}
"""These runners do not say that they stopped early, so only their command shows it."""


def left_tests_unrun(job: ParsedJob, ranker: CauseRanker, *, ends_early: bool) -> bool:
    causes = [cause for cause in ranker.causes if not _ran_again(cause)]
    if job.read_in_part or ends_early or job.cancelled:
        return True
    failed = [test for test in ranker.failed_tests if not _was_run_whole(test)]
    steps = {*ranker.steps, *(cause.process.step for cause in causes if cause.process)}
    if not causes:
        return False
    processes = (each for each in job.listings.processes if each.step in steps)
    return (
        any(map(_cut_tests_short, causes))
        or any(stopped_its_process(test) for test in failed if test.process.step in steps)
        or any(stopped_early(each) for each in processes if not _passed_whole(each, job))
        or any(map(_step_stopped, steps))
    )


def stopped_early(process: Process) -> bool:
    return process.stopped or never_ended(process)


def never_ended(process: Process) -> bool:
    """Whether a runner announced its tests, and the log does not show their end."""
    return process.awaits_totals is not None and not process.marked_all


def stopped_its_process(test: TestExecution) -> bool:
    """Whether the tests after a failed one may not have run."""
    process, name = test.process, test.runner.name
    if test.outcome is TestOutcome.CRASHED:
        return not _is_one_test(test)
    if name == "pytest":
        # A name with no test in it is a file that could not be collected.
        has_totals = test.position is not None and test.position < process.counted
        return not (has_totals or process.marked_all) or test.name.endswith(".py")
    if test.outcome is TestOutcome.TIMEOUT:
        return not _is_one_test(test)
    if test.failure and NOT_RUN in test.failure.identity:
        return True
    if name == "cargo":
        return not process.step.went_on
    if any(has(each.arguments, *_STOP_AT_A_FAILURE.get(name, ())) for each in process.commands):
        return True
    return name in _COUNT_THEIR_TESTS and not process.finished


def _is_one_test(test: TestExecution) -> bool:
    """Whether the test is all that its process had to run."""
    return test.runner.name == "nextest"


def _cut_tests_short(cause: Cause) -> bool:
    if any(not (victim.passed_in or _was_run_whole(victim)) for victim in cause.victims):
        return True
    kind = cause.match.kind
    if cause.failed:
        return kind is Kind.CRASH and not all(map(_is_one_test, cause.failed))
    if cause.match.strength is Strength.SANITIZER:
        # A report lets its program go on, unless the fault ends the process or its GPU context.
        ends = cause.match.is_sticky or kind is Kind.HOST_SANITIZER
        return ends and not (cause.process and cause.process.finished)
    return kind is not Kind.CHECK


def _step_stopped(step: Step) -> bool:
    """Look for what the causes may not show, since a failed test outranks a later kill."""
    killed = not 0 <= (step.exit_code or 0) < TIMED_OUT
    died = any(
        seen.kind is Kind.CRASH
        or ("signal", "SIGKILL") in seen.match.identity
        or (seen.kind is Kind.TIMEOUT and seen.progress == step.progress)
        for seen in step.errors.values()
    )
    return killed or died or bool(step.stopped_at or step.unfinished_test)


def _ran_again(cause: Cause) -> bool:
    return bool(cause.failed) and all(map(_was_run_whole, cause.failed))


def _was_run_whole(test: TestExecution) -> bool:
    """Whether the whole program of a failed test passed on a retry, as CTest can arrange."""
    program = test if test.runner.process_per_test else test.process.outer_test
    return bool(program and program.recovered)


def _passed_whole(process: Process, job: ParsedJob) -> bool:
    outer = process.outer_test
    return bool(outer and (outer.recovered or (not outer.outcome and outer.name in job.passed)))
