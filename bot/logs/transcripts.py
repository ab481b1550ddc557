"""Reads the output of one command that we ran: its findings, and the order of its tests."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from bot.logs import failures
from bot.logs.findings import MAX_NAME, build_reading
from bot.logs.fingerprints import fingerprint, parts_of
from bot.logs.job import ParsedJob
from bot.logs.lines import Line
from bot.logs.matches import ErrorMatch
from bot.logs.reader import parse_log
from bot.logs.records import Process, TestExecution
from bot.logs.runners import catch2_durations, pytest_folders, results
from bot.logs.runners.base import TestRunner
from bot.logs.scanner import rule, rules_in
from bot.logs.secrets import safe
from bot.logs.signatures.custom import CustomSignatures
from bot.models.findings import Finding, Kind, Reading, TestOutcome
from bot.models.invocations import Invocation

TIMED_OUT = 124
"""This is the status that `timeout` gives, so a hang has the fingerprint that it has in a job."""

_ENDING = "Process completed with exit code "


@dataclass(frozen=True, kw_only=True)
class Place:
    """Where a test ran. Its names are as the runner wants them, and are not redacted."""

    name: str
    runner: TestRunner | None
    seed: int | None = None
    outer: "Place | None" = None
    """The test that this one's whole program is, under a runner such as CTest."""
    invocation: Invocation | None = None
    """How `outer` started the program."""
    order: Sequence[str] = field(default=(), repr=False)
    """All the tests of its process, in the order in which they ended."""
    position: int = 0

    @property
    def earlier(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(n for n in self.order[: self.position] if n != self.name))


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
    """Read a command's output. At its end, `status` gives a shell's status, or None if cut off.

    A script `may_hide_status`, as `tests | tee log` does, so its failed tests count even with 0.
    """

    def with_ending() -> Iterator[bytes]:
        yield from chunks
        if status():
            yield f"\n{_ENDING}{status()}.\n".encode()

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
    timed = (safe(name, MAX_NAME) for p in processes for name in catch2_durations.passed_in(p))
    findings = tuple(_with_test(each, unfinished) for each in reading.findings)
    return Transcript(
        reading=replace(reading, findings=findings, passed=reading.passed.union(timed)),
        places=_places(tests, processes, findings),
        aliases={_alias(each): safe(each.name, MAX_NAME) for each in tests if _is_outer(each)},
        unfinished=safe(unfinished.name, MAX_NAME) if unfinished else None,
    )


@rule(_ENDING)
def _ending(job: ParsedJob, line: Line) -> bool:
    """Blame a hang on the test of CTest's that has no result, unless its program names its own."""
    if line.text == f"{_ENDING}{TIMED_OUT}.":
        for process in job.processes.values():
            test = process.outer_test
            if test and not test.outcome and not process.running:
                job.step.unfinished_test = test
    return False


_RULES = (_ending, *rules_in(catch2_durations, pytest_folders))


def _take_for_hung(tests: Iterable[TestExecution]) -> None:
    """Catch2 reports the signal that ended a hung test as that test's crash."""
    for test in tests:
        if test.failure and ("signal", "SIGTERM") in test.failure.identity:
            test.errors.clear()
            results.time_out(test, "")


def _with_test(finding: Finding, unfinished: TestExecution | None) -> Finding:
    """Name the test in which a program exited without a word."""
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
            places[name] = _in_process(process, name, process.runner, process.ran.index(name))
    return places


def place_of(test: TestExecution) -> Place:
    ran, position = test.process.ran, test.position
    if position is None:  # The test never ended, or it passed though a sanitizer reported on it.
        position = ran.index(test.name) if test.name in ran else len(ran)
    return _in_process(test.process, test.selector or test.name, test.runner, position)


def _in_process(process: Process, name: str, runner: TestRunner | None, position: int) -> Place:
    outer = place_of(process.outer_test) if process.outer_test else None
    commands = process.launch.commands if outer and process.launch else ()
    return Place(
        name=name,
        runner=runner,
        seed=process.seed,
        outer=outer,
        invocation=commands[0] if commands else None,
        order=process.ran,
        position=position,
    )


def _is_outer(test: TestExecution) -> bool:
    return test.runner.runs_programs


def _alias(test: TestExecution) -> str:
    bare = ErrorMatch(kind=Kind.TEST_FAILURE, title="Test failure", keyed_by_test=True)
    match = test.failure or (failures.timeout() if test.outcome is TestOutcome.TIMEOUT else bare)
    return fingerprint(parts_of(match, test.name))
