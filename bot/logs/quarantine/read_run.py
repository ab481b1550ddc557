"""Reads the output of one run of the tests for `warpwatch run`, program by program."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain

from bot.logs.causes import Cause
from bot.logs.failures import NOT_RUN
from bot.logs.findings import MAX_NAME, parts_of_cause
from bot.logs.fingerprints import fingerprint
from bot.logs.job import ParsedJob
from bot.logs.lines import pieces
from bot.logs.matches import Strength
from bot.logs.places import Place, place_of
from bot.logs.quarantine.commands import parse_command, rank_command
from bot.logs.quarantine.outranked import other_deaths, unexplained
from bot.logs.quarantine.run_results import Failure, Program, RunResults
from bot.logs.quarantine.sections import Sections
from bot.logs.records import Process, TestExecution
from bot.logs.runners import ctest, gtest, pytest, pytest_folders
from bot.logs.secrets import safe
from bot.logs.signatures.custom import CustomSignatures
from bot.logs.unrun import never_ended, stopped_early, stopped_its_process
from bot.models.exit_statuses import step_ending
from bot.models.findings import Finding, Kind, TestOutcome

_END_A_PROCESS = (Kind.CRASH, Kind.TIMEOUT, Kind.HOST_SANITIZER, Kind.INFRASTRUCTURE)
_SUBTEST = re.compile(r" [(\[]")
_THROWN = (Kind.TEST_FAILURE, Kind.GPU_ERROR, Kind.GPU_FATAL, Kind.GPU_OOM, Kind.DEPENDENCY)


def read_run(
    line: str, chunks: Iterable[bytes], status: int, custom: CustomSignatures, *, is_ctest: bool
) -> RunResults:
    """Read the output of the command `line`, with the fingerprints that a job's log would give."""
    log = pieces(chain(chunks, [step_ending(status) + b"\n"]))
    job = parse_command(line, Sections(log).whole(), custom)
    reading, ranker = rank_command(job, status)
    pytest_folders.place_failures(job.failed_tests, job.passed)
    programs = _Programs(by_outer=is_ctest)
    findings = {each.fingerprint: each for each in reading.causes}
    held_back = _held_back(ranker.failed_tests) if is_ctest else set()
    programs.whole.victims += [place_of(test) for test in held_back]
    for cause in (each for each in ranker.causes if each.test not in held_back):
        if finding := findings.get(fingerprint(parts_of_cause(cause, cause.test))):
            programs.add_cause(cause, finding)
    for test in (each for each in ranker.failed_tests if each not in held_back):
        programs.add_test(test)
    with_tests = (*(test.process for test in ranker.failed_tests), *job.passed.values())
    for process in dict.fromkeys((*job.listings.processes, *with_tests)):
        if process.outer_test not in held_back:
            programs.add_process(process)
            programs.add_skips(process, job)
    programs.whole.stopped |= bool(job.step.stopped_at)
    unnamed = (p for p in job.listings.processes if not p.ran and not job.step.unfinished_test)
    return RunResults(
        reading=reading,
        programs=programs.result(),
        announced=programs.announced,
        skipped_whole=frozenset(programs.skipped_whole),
        shown=frozenset(
            p.outer_test.name for p in job.listings.processes if p.outer_test and p.used
        ),
        unexplained=tuple(dict.fromkeys(safe(t, MAX_NAME) for t in unexplained(job, ranker))),
        other_deaths={each.key: safe(each.title, MAX_NAME) for each in other_deaths(job, ranker)},
        errors=frozenset(seen.match.key for seen in job.step.errors.values()),
        ran_tests=job.step.did_work or bool(job.listings.processes),
        pytest_died=any(
            each.awaits_totals is pytest.RUNNER and never_ended(each) for each in unnamed
        ),
    )


class _Programs:
    """Sorts causes, tests and processes into programs. With `by_outer`, each CTest test is one."""

    def __init__(self, *, by_outer: bool) -> None:
        self._by_outer = by_outer
        self._inner: dict[str, Program] = {}
        self._with_subtests: set[str] = set()
        self.whole = Program()
        self.announced: dict[str | None, int | None] = {}
        self.skipped_whole: set[str | None] = set()

    def result(self) -> tuple[Program, ...]:
        for program in (programs := (*self._inner.values(), self.whole)):
            program.ended |= {each.place.name for each in program.failures if each.place}
            program.ended -= {*program.skipped, *(each.name for each in program.victims)}
            if program.stopped:  # With `-x`, a subtest's failure leaves out the later ones.
                program.ended -= self._with_subtests
        return programs

    def _of(self, outer: TestExecution | None) -> Program:
        if outer is None or not self._by_outer:
            return self.whole
        return self._inner.setdefault(outer.name, Program(outer=outer.name))

    def add_cause(self, cause: Cause, finding: Finding) -> None:
        for victim in cause.victims:
            self._of(_outer(victim)).victims.append(_place(victim))
        tests: list[TestExecution | None] = [*cause.failed] or [cause.test]
        for test in tests:
            self._add_failure(cause, finding, test)

    def _add_failure(self, cause: Cause, finding: Finding, test: TestExecution | None) -> None:
        match, process = cause.match, cause.process
        # A sanitizer's report may also be in other tests, which passed and are not named.
        is_wide = bool(cause.passing_tests) or finding.test_is_incidental
        outer = _outer(test) if test else process.outer_test if process else None
        program = self._of(None if is_wide else outer)
        is_report = match.strength is Strength.SANITIZER and not match.is_sticky
        may_end = match.kind in _END_A_PROCESS or (
            (test is None and not is_report) or (test is not None and _died_in(test))
        )
        program.failures.append(
            Failure(
                finding=finding,
                fingerprint=fingerprint(parts_of_cause(cause, test)),
                place=_place(test) if test and not is_wide and _can_retry(test, cause) else None,
                outer=program.outer,
                line=(test.line if test else 0) or cause.line,
                is_sticky=match.is_sticky,
                is_fatal=may_end and match.kind is not Kind.TEST_FAILURE,
                has_victims=bool(cause.victims),
                # Whatever a test does after a sticky error fails because of that.
                fails_again=bool(test and not match.is_sticky and _fails_again(test)),
                fails_apart=bool(test and not match.is_sticky and test.fails_apart),
            )
        )
        # After a failed set-up, GoogleTest skips the tests and still prints its totals.
        in_a_set_up = (
            process is not None and process.runner is gtest.RUNNER and match.kind in _THROWN
        )
        if test is None and may_end and (in_a_set_up or not (process and process.finished)):
            program.stopped = True

    def add_test(self, test: TestExecution) -> None:
        program = self._of(_outer(test))
        program.stopped |= stopped_its_process(test)
        program.died |= test.runner is ctest.RUNNER and test.outcome is not TestOutcome.FAILED
        if parent := _parent_of(test):
            self._with_subtests.add(parent.name)
        program.has_workers |= bool(test.worker) or test.process.parallel

    def add_process(self, process: Process) -> None:
        outer = process.outer_test
        key = outer.name if outer and self._by_outer else None
        self.announced[key] = self.announced.get(key) or process.announced
        if process.finished and process.names_all_from == 0 and not process.ran:
            self.skipped_whole.add(key)
        if outer and not outer.outcome:
            return  # The program passed, or CTest itself was stopped.
        program, ran = self._of(outer), process.ran
        program.stopped |= stopped_early(process)
        program.died |= never_ended(process)
        if process.stopped and process.runner and process.runner.name == "gtest":
            # The tests that `--gtest_fail_fast` leaves out are listed as skipped.
            ran = ran[: max((test.position or 0 for test in process.failed.values()), default=0)]
        program.finished |= process.finished
        program.ended.update(ran)
        program.names_tests |= process.names_all_from is not None
        program.announced = program.announced or process.announced
        program.seed = process.seed if program.seed is None else program.seed

    def add_skips(self, process: Process, job: ParsedJob) -> None:
        """Note the tests that GoogleTest skipped once a sticky error had struck their process."""
        if process.runner is not gtest.RUNNER or not process.failed:
            return
        program = self._of(process.outer_test)
        places = (each.place for each in program.failures if each.is_sticky and each.place)
        struck = [place.position for place in places if place.order is process.ran]
        if struck and process.names_all_from is None:
            program.stopped = True  # The output does not name the tests that were skipped.
        elif struck:
            later = process.ran[min(struck) :]
            program.skipped += [
                name
                for name in later
                if name not in process.failed and job.passed.get(name) is not process
            ]


def _held_back(tests: Sequence[TestExecution]) -> set[TestExecution]:
    """Find the tests that CTest did not run, if a failed test may be a fixture that they need."""
    unrun = {test for test in tests if test.failure and NOT_RUN in test.failure.identity}
    return unrun if len(unrun) < len(tests) else set()


def _place(test: TestExecution) -> Place:
    return place_of(_parent_of(test) or test)


def _parent_of(test: TestExecution) -> TestExecution | None:
    """Find the test of a subtest, which pytest heads as `test_x (i=0)` and cannot select."""
    if test.runner is not pytest.RUNNER or "::" in test.name or not _SUBTEST.search(test.name):
        return None
    others = (each for each in test.process.failed.values() if "::" in each.name)
    return next(
        (t for t in others if test.name.startswith(f"{pytest.section_name(t.name)} ")), None
    )


def _died_in(test: TestExecution) -> bool:
    has_no_result = test.position is None and test.name not in test.process.ran
    return has_no_result or test.outcome in (TestOutcome.CRASHED, TestOutcome.TIMEOUT)


def _fails_again(test: TestExecution) -> bool:
    """Whether the test failed at a second place. A crash after a failed check is one."""
    failed_a_check = bool(test.failed_at and test.failure and test.failure.assertion)
    return test.fails_again or (failed_a_check and test.outcome is TestOutcome.CRASHED)


def _can_retry(test: TestExecution, cause: Cause) -> bool:
    """Whether running only this test can show the failure again.

    It cannot if a sticky fault was in a test that passed, or if pytest failed a whole file.
    """
    if cause.match.is_sticky and not (cause.failed or _died_in(test)):
        return False
    return not (test.runner is pytest.RUNNER and test.name.endswith(".py"))


def _outer(test: TestExecution) -> TestExecution | None:
    return test if test.runner is ctest.RUNNER else test.process.outer_test
