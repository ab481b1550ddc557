"""Decides whether a test's pass is a retry of its failure in the same log."""

from collections.abc import Iterable

from bot.logs.records import Process, TestExecution


def note_retry(failed: TestExecution, passed_in: Process, *, later: bool) -> None:
    """Record that a failed test also passed, unless under another sanitizer or CTest name."""
    process = failed.process
    repeated = (process.first_iteration or process) is (passed_in.first_iteration or passed_in)
    outer_names = [each.outer_test and each.outer_test.name for each in (process, passed_in)]
    if not repeated and (process.tool != passed_in.tool or outer_names[0] != outer_names[1]):
        return
    if failed.suite not in (None, passed_in.suite):
        return  # A test of the same name passed in another suite.
    if process is passed_in and failed.runner.reports_once:
        return  # The pass came from another MPI rank.
    if later and process.step is not passed_in.step and process.step.failed_at:
        return  # The earlier step has already failed, so a pass in this one is no retry.
    if process.seed != passed_in.seed:
        failed.passed_in_other_order = True
    elif repeated or later:
        failed.passed_in = passed_in
        failed.recovered = later and passed_in.first_iteration is None


def inherit_ctest_retry(test: TestExecution) -> None:
    """Give a test its CTest test's retry, since CTest hides the output of the run that passed."""
    ctest = test.process.outer_test
    if ctest and ctest.passed_in and not test.passed_in:
        test.recovered = ctest.recovered
        if test.process.seed is None:
            test.passed_in = ctest.passed_in


def discard_retries(failed_tests: Iterable[TestExecution]) -> None:
    """Treat later passes as other configurations, not retries, since the job still failed."""
    for test in failed_tests:
        if test.passed_in is not test.process and test.process.outer_test is None:
            test.passed_in, test.recovered = None, False
