"""Reads the output of one command that we ran: its findings, and the order of its tests."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from bot.logs import failures, more_passes
from bot.logs.findings import MAX_NAME, build_reading
from bot.logs.fingerprints import fingerprint, parts_of
from bot.logs.job import ParsedJob
from bot.logs.lines import Line
from bot.logs.matches import ErrorMatch
from bot.logs.places import Place, place_in, place_of
from bot.logs.reader import parse_log
from bot.logs.records import Process, TestExecution
from bot.logs.runners import pytest_folders, results
from bot.logs.scanner import rule
from bot.logs.secrets import safe
from bot.logs.signatures.custom import CustomSignatures
from bot.models.exit_statuses import STEP_FAILED, TIMED_OUT, step_ending
from bot.models.findings import Finding, Kind, Reading, TestOutcome


@dataclass(frozen=True, kw_only=True)
class Transcript:
    reading: Reading = field(default_factory=Reading)
    places: Mapping[str, Place] = field(default_factory=dict)
    """Where each test first failed, or has a finding, by its name in `reading`."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """CTest's failed tests, by the fingerprint that each has in a log that hides its output."""
    unfinished: str | None = None
    """The test that was running when the output ended."""


def read_transcript(
    chunks: Iterable[bytes], status: Callable[[], int | None], *, may_hide_status: bool = False
) -> Transcript:
    """Read a command's output, with the fingerprints that a job's log would give.

    Once the chunks have ended, `status` gives the exit status, or None if we stopped the command.
    With `may_hide_status`, failed tests count even if that is 0, as it is for `tests | tee log`.
    """

    def with_ending() -> Iterator[bytes]:
        yield from chunks
        if ending := step_ending(status()):
            yield b"\n" + ending + b"\n"

    job = parse_log(with_ending(), CustomSignatures(()), list_passed=True, more_rules=_RULES)
    ended = status()
    unfinished = job.step.unfinished_test
    if ended == TIMED_OUT:
        _take_for_hung(job.failed_tests[-1:])
    is_hidden = may_hide_status and not ended and bool(job.failed_tests)
    failed = None if ended is None or is_hidden else bool(ended)
    reading = build_reading(job, failed=failed, ends_early=ended is None or job.ends_in_a_test)
    pytest_folders.place_failures(job.failed_tests, job.passed)
    tests = [*job.failed_tests, *filter(None, [unfinished])]
    processes = list(dict.fromkeys([*(test.process for test in tests), *job.listings.processes]))
    findings = tuple(_with_test(each, unfinished) for each in reading.findings)
    return Transcript(
        reading=more_passes.with_timed_tests(replace(reading, findings=findings), processes),
        places=_places(tests, processes, findings),
        aliases={_alias(each): safe(each.name, MAX_NAME) for each in tests if _is_outer(each)},
        unfinished=safe(unfinished.name, MAX_NAME) if unfinished else None,
    )


@rule(STEP_FAILED)
def _ending(job: ParsedJob, line: Line) -> bool:
    """Blame a hang on the CTest test that has no result, unless its program was in a named test."""
    if line.text == f"{STEP_FAILED}{TIMED_OUT}.":
        for process in job.processes.values():
            test = process.outer_test
            if test and not test.outcome and not process.running:
                job.step.unfinished_test = test
    return False


_RULES = (_ending, *more_passes.RULES)


def _take_for_hung(tests: Iterable[TestExecution]) -> None:
    """Catch2 reports the signal that ended a hung test as that test's crash."""
    for test in tests:
        if test.failure and ("signal", "SIGTERM") in test.failure.identity:
            test.errors.clear()
            results.time_out(test, "")


def _with_test(finding: Finding, unfinished: TestExecution | None) -> Finding:
    """Name the test in which a program exited without an error message."""
    if unfinished is None or finding.test or finding.kind is not Kind.UNKNOWN:
        return finding
    name = safe(unfinished.name, MAX_NAME)
    title = "Exit in the middle of a test" if name in finding.title else finding.title
    return replace(finding, title=title, test=name, runner=unfinished.runner.name)


def _places(
    tests: Iterable[TestExecution], processes: Sequence[Process], findings: Iterable[Finding]
) -> dict[str, Place]:
    places: dict[str, Place] = {}
    # CMake can give its test the name of the one test that the program runs, which says more.
    for test in sorted(tests, key=_is_outer):
        places.setdefault(safe(test.name, MAX_NAME), place_of(test))
    for name in {each.test for each in findings if each.test} - places.keys():
        # A sanitizer reports on tests that pass.
        if process := next((each for each in processes if name in each.ran), None):
            places[name] = place_in(process, name, process.runner, process.ran.index(name))
    return places


def _is_outer(test: TestExecution) -> bool:
    return test.runner.runs_programs


def _alias(test: TestExecution) -> str:
    bare = ErrorMatch(kind=Kind.TEST_FAILURE, title="Test failure", keyed_by_test=True)
    match = test.failure or (failures.timeout() if test.outcome is TestOutcome.TIMEOUT else bare)
    return fingerprint(parts_of(match, test.name))
