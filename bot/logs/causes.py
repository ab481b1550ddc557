"""Decides which errors are causes, which are their consequences, and which tests are victims."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice

from bot.logs import failures
from bot.logs.cut_messages import complete_messages, cut_message
from bot.logs.explanations import (
    FOLLOW_STICKY_ERROR,
    ends_a_server,
    explains,
    explains_missing_message,
    finds_leftovers,
    is_victim,
)
from bot.logs.fingerprints import is_vague, parts_of, without_parameters
from bot.logs.general import beside_machine, fallback
from bot.logs.job import ParsedJob
from bot.logs.matches import PRECEDENCE, ErrorMatch, Strength
from bot.logs.records import LoggedError, Process, Step, TestExecution
from bot.logs.retries import discard_retries, inherit_ctest_retry
from bot.logs.steps import best_of, failed_steps, step_level_cause
from bot.models.findings import Kind, Site, TestOutcome

MAX_COMPARED = 20
"""A cut message is compared with only this many causes, which keeps the time linear."""

# These kinds end the running test, and say too little to tell one bug from another.
_END_THE_TEST = frozenset({Kind.GPU_FATAL, Kind.CRASH, Kind.TIMEOUT})
_LOCATED_BY_TRACEBACK = frozenset({Kind.GPU_ERROR, Kind.GPU_OOM, Kind.DEPENDENCY, Kind.TIMEOUT})
# One error of these kinds often fails many tests with the same message.
_FAIL_MANY_TESTS = frozenset({Kind.GPU_OOM, Kind.GPU_ERROR, Kind.COLLECTIVE, Kind.DEPENDENCY})
_WITHOUT_MESSAGE = {
    TestOutcome.CRASHED: failures.crash(),
    TestOutcome.TIMEOUT: failures.timeout(),
    TestOutcome.FAILED: ErrorMatch(
        kind=Kind.TEST_FAILURE,
        title="Test failure",
        keyed_by_test=True,
        advice="The log does not show the test's output. Run it alone to see why it fails.",
    ),
}


@dataclass(eq=False)
class Cause:
    """An error that was accepted as a cause, with the tests that it failed."""

    match: ErrorMatch
    line: int
    process: Process | None = None
    test: TestExecution | None = None
    """The first test that hit the error."""
    count: int = 0
    failed: list[TestExecution] = field(default_factory=list)
    victims: list[TestExecution] = field(default_factory=list)
    passing_tests: int = 0
    sites: set[Site] = field(default_factory=set)

    @property
    def recovered(self) -> bool:
        return bool(self.failed) and all(test.recovered for test in self.failed)


class CauseRanker:
    """Chooses a job's causes from all of its errors, once its log has ended."""

    def __init__(self, job: ParsedJob, *, failed: bool | None) -> None:
        self.job = job
        self.steps = [] if failed is False else failed_steps(job, known=bool(failed))
        marked = not job.cancelled and any(step.failed_at for step in self.steps)
        self.failed = marked if failed is None else failed
        self.consequences: list[LoggedError] = []
        self.recovered: list[Cause] = []
        """Causes whose tests passed on a retry. `analyze` lists them as noise for a whole job."""
        self.failed_tests = list(job.failed_tests)
        self._causes: dict[tuple[str, ...], Cause] = {}
        self._counted: dict[LoggedError, Cause] = {}
        self._sticky_causes: dict[tuple[Process, str], Cause] = {}
        self._last_causes: dict[tuple[Process, str], Cause] = {}
        self._step_causes = {
            step: step_level_cause(step, failed=self.failed) for step in self.steps
        }
        complete_messages(job.failed_tests)
        for test in job.failed_tests:
            inherit_ctest_retry(test)
            self._rank_test(test)
        self._rank_outside_tests()
        if failed is None and job.began:
            self.recovered = [cause for cause in self._causes.values() if cause.recovered]

    @property
    def causes(self) -> list[Cause]:
        def importance(cause: Cause) -> tuple[bool, bool, bool, int, int]:
            kind, echoes = cause.match.kind, cause.match.child_failed
            return cause.recovered, echoes, kind.is_machine, PRECEDENCE[kind], cause.line

        recovered = set(self.recovered)
        return sorted((c for c in self._causes.values() if c not in recovered), key=importance)

    def _rank_test(self, test: TestExecution) -> None:
        sanitizer_errors = [s for s in test.errors.values() if s.strength is Strength.SANITIZER]
        causes = [self._accept(seen, test) for seen in sanitizer_errors]
        if test.explained_by_output:
            return
        best = best_of(seen for seen in test.errors.values() if explains(seen, test))
        if best and best.kind.is_machine and beside_machine.shows_failed_check(test, best):
            best = None
        if not self._is_reportable(test, best):
            return
        worker = test.name if test.runner.process_per_test else test.worker
        # A sticky error stays in its process, and each CTest test and xdist worker is a process.
        place = (test.process.first_iteration or test.process, worker)
        sticky = self._sticky_causes.get(place) or self._earlier_fault(test, best)
        if sticky and not sanitizer_errors and is_victim(test, best, sticky.failed):
            self._sticky_causes[place] = sticky
            sticky.victims.append(test)
            return
        if not causes and (earlier := self._cause_of_leftovers(test, place)):
            earlier.victims.append(test)
            return
        has_sticky_cause = any(cause.match.is_sticky for cause in causes)
        if not causes or (best and best.match.is_sticky and not has_sticky_cause):
            causes.append(self._explain(test, best))
        for cause in causes:
            if not cause.match.kind.is_machine and not test.passed_in:
                self._last_causes[place] = cause
            if cause.match.is_sticky:
                self._sticky_causes.setdefault(place, cause)
            self._add_consequences(cause, test.errors.values())

    def _cause_of_leftovers(self, test: TestExecution, place: tuple[Process, str]) -> Cause | None:
        """Find the failure that kept an earlier test from cleaning up what this one trips over."""
        earlier = self._last_causes.get(place)
        if earlier and earlier.test and finds_leftovers(test) and not finds_leftovers(earlier.test):
            return earlier
        return None

    def _earlier_fault(self, test: TestExecution, best: LoggedError | None) -> Cause | None:
        """Find a sticky fault from an earlier test, which passed before its kernel had run."""
        fault = test.process.fault or _fault_of_its_program(test)
        if fault is None or fault.test in (None, test) or test.worker:
            return None
        return self._accept(fault) if best and best.kind is Kind.GPU_FATAL else None

    def _is_reportable(self, test: TestExecution, best: LoggedError | None) -> bool:
        """Whether a failed test counts. In a passing step, only a flake or a defect does."""
        defect = test.outcome is TestOutcome.CRASHED or bool(best and best.kind.is_defect)
        ctest = test.process.outer_test
        if ctest and ctest.outcome is None and ctest.name in self.job.passed:
            return False  # CTest expected this test to fail.
        return test.process.step in self._step_causes or bool(test.passed_in) or defect

    def _explain(self, test: TestExecution, best: LoggedError | None) -> Cause:
        fault = test.process.fault
        step_error = self._step_causes.get(test.process.step)
        if best is None and step_error and explains_missing_message(step_error, test):
            best = step_error
        if fault and not fault.test and best and best.kind in FOLLOW_STICKY_ERROR:
            best = fault
        best = best or self._report_above(test) or _server_error(test)
        if best is None and (twin := self._cause_with_full_message(test)):
            twin.failed.append(test)
            return twin
        if best is not None:
            _copy_location(best, test.failure)
            return self._accept(best, test)
        ctest = test.process.outer_test
        match = test.failure or (ctest.failure if ctest else None) or test.verdict
        if match and step_error and not match.file and step_error.match.key == match.key:
            match = step_error.match  # This is the same exception, with its file and line.
        timed_out = test.outcome is TestOutcome.TIMEOUT
        if match is None or (match.kind is Kind.TEST_FAILURE and timed_out):
            match = _WITHOUT_MESSAGE[test.outcome or TestOutcome.FAILED]
        if is_vague(parts_of(match, None)):
            match = fallback.with_test_output(match, test, is_first=not self._causes)
            # A line that reads as an error says more than the message's first line does.
            said_less = (test.title or "").startswith("Test failure") and match.identity
            if test.title and not test.failure and not timed_out and not said_less:
                match = replace(match, title=test.title)
        return self._accept(LoggedError(match, test.process, test.line, test.line), test)

    def _report_above(self, test: TestExecution) -> LoggedError | None:
        """Find a sanitizer report above the first test's result, if the log begins mid-test."""
        if self.job.began or test is not self.job.failed_tests[0] or test.previous:
            return None
        if test.failure and test.failure.kind is not Kind.CRASH:
            return None
        above = (seen for seen in test.process.step.errors.values() if seen.first < test.line)
        return best_of(seen for seen in above if seen.strength is Strength.SANITIZER)

    def _cause_with_full_message(self, test: TestExecution) -> Cause | None:
        """Find the cause whose message starts with this test's, which a summary cut short."""
        start = cut_message(test.failure)
        if not start:
            return None
        for cause in islice(self._causes.values(), MAX_COMPARED):
            message = cause.test and cause.test.failure and cause.test.failure.excerpt
            if cause.match.kind in _FAIL_MANY_TESTS and (message or "").startswith(start):
                return cause
        return None

    def _rank_outside_tests(self) -> None:
        job = self.job
        everywhere = [job.errors, *(step.errors for step in job.steps)]
        for seen in (seen for kept in everywhere for seen in kept.values()):
            if seen.strength is Strength.SANITIZER and seen not in self._counted:
                cause = self._accept(seen)
                cause.passing_tests += seen.other_tests
                self._add_consequences(cause, seen.process.step.errors.values())
        ci_error = best_of(s for s in job.errors.values() if s.strength is Strength.CI_REPORTED)
        for step, error in self._step_causes.items():
            if error and error not in self._counted and self._is_separate_cause(error, ci_error):
                error = self._blame_running_test(error, step)
                cause = self._accept(fallback.refined(error))
                self._counted[error] = cause
                self._add_consequences(cause, step.errors.values())
        if ci_error and self.steps:
            hung_by = (Kind.COLLECTIVE, Kind.TIMEOUT, Kind.GPU_FATAL)
            if ci_error.kind.is_machine or not self._kinds() & set(hung_by):
                self._accept(fallback.refined(self._blame_running_test(ci_error, self.steps[0])))
        if self.failed and not self._kinds():
            discard_retries(self.failed_tests)
        if self.failed and not self._kinds():
            self._accept(fallback.unknown_cause((self.steps or job.steps)[0]))

    def _unrecovered(self) -> list[Cause]:
        return [cause for cause in self._causes.values() if not cause.recovered]

    def _kinds(self) -> set[Kind]:
        return {cause.match.kind for cause in self._unrecovered()}

    def _is_separate_cause(self, step_error: LoggedError, ci_error: LoggedError | None) -> bool:
        """Whether an error outside any test is a cause of its own, beside those already found."""
        match, step = step_error.match, step_error.process.step
        kinds, leads = self._kinds(), step is self.steps[0] or not step.failed_at
        if not kinds and not ci_error and not self.job.cancelled:
            return leads or not match.kind.is_machine
        if match.strength is Strength.SECONDARY or not (leads or step.did_work):
            return False
        only_machine = bool(kinds) and all(kind.is_machine for kind in kinds)
        if match.kind is Kind.BUILD or (only_machine and not match.kind.is_machine):
            latest = step_error.progress == step.progress
            return latest and all(cause.line < step_error.first for cause in self._unrecovered())
        serious = match.kind.is_defect or match.kind is Kind.COLLECTIVE
        return serious and all(PRECEDENCE[kind] > PRECEDENCE[Kind.TIMEOUT] for kind in kinds)

    def _blame_running_test(self, seen: LoggedError, step: Step) -> LoggedError:
        test = seen.test or step.unfinished_test
        if test is None and seen.kind is Kind.TEST_FAILURE and not seen.match.assertion:
            seen.match = failures.uncaught(seen.match)
        if test is None or seen.kind.is_machine:
            return seen
        seen.test = test
        if test.outcome is None and seen.kind in _END_THE_TEST:
            timed_out = seen.kind is Kind.TIMEOUT
            test.outcome = TestOutcome.TIMEOUT if timed_out else TestOutcome.CRASHED
            self.failed_tests.append(test)
        return seen

    def _accept(self, seen: LoggedError, failed: TestExecution | None = None) -> Cause:
        cause = self._counted.get(seen)
        if cause is None:
            match, test = seen.match, failed or seen.test
            fresh = Cause(match, seen.first, seen.process, test)
            cause = self._counted[seen] = self._causes.setdefault(_merge_key(match, test), fresh)
            cause.count += seen.count
            cause.sites |= seen.sites
        if failed is not None and failed not in cause.failed[-1:]:
            cause.failed.append(failed)
            if cause.match.kind is Kind.TIMEOUT:
                failed.outcome = TestOutcome.TIMEOUT
        return cause

    def _add_consequences(self, cause: Cause, errors: Iterable[LoggedError]) -> None:
        for seen in errors:
            if seen.kind is cause.match.kind and seen.match.error and not cause.match.error:
                cause.match = replace(cause.match, error=seen.match.error)  # Another line names it.
            if seen in self._counted or not cause.match.is_sticky:
                continue
            if seen.kind in FOLLOW_STICKY_ERROR:
                self.consequences.append(seen)
            if cause.match.kind is Kind.DEVICE_ASSERT and seen.kind is Kind.GPU_FATAL:
                cause.match = replace(cause.match, error=cause.match.error or seen.match.error)


def _fault_of_its_program(test: TestExecution) -> LoggedError | None:
    """Find a sticky fault that a sanitizer reported while CTest held the program's output back."""
    outer = test.process.outer_test
    errors = outer.errors.values() if outer else ()
    return next((s for s in errors if s.strength is Strength.SANITIZER and s.match.is_sticky), None)


def _server_error(test: TestExecution) -> LoggedError | None:
    """Find what ended a server outside the test, if the test only waited for it."""
    if test.failure is None or not test.failure.child_failed:
        return None
    outside = test.process.step.errors.values()
    above = (seen for seen in outside if seen.process is test.process and seen.first < test.line)
    return best_of(filter(ends_a_server, above))


def _copy_location(seen: LoggedError, failure: ErrorMatch | None) -> None:
    """Give a one-line error the file and line of the traceback that it ended."""
    match = seen.match
    if failure and seen.raised and match.kind in _LOCATED_BY_TRACEBACK and not match.file:
        seen.match = replace(match, function=failure.function, file=failure.file, line=failure.line)


def _merge_key(match: ErrorMatch, test: TestExecution | None) -> tuple[str, ...]:
    """Build a key that is equal for errors with one cause, such as 500 tests out of memory."""
    if match.kind in (Kind.GPU_OOM, Kind.COLLECTIVE) or match.kind.is_machine:
        return (match.kind,)
    if match.kind is Kind.TEST_FAILURE and match.per_test and match.line and not match.assertion:
        return match.kind, repr(match.identity), f"{match.file}:{match.line}"  # One line threw it.
    apart = match.kind in _END_THE_TEST or match.per_test or not match.identity
    test_name = without_parameters(test.name) if test and match.keyed_by_test and apart else ""
    return match.kind, repr(match.identity), test_name
