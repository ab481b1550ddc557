"""The steps, processes and test executions that a log shows, and the clues seen in each."""

from dataclasses import dataclass, field
from enum import StrEnum

from bot.logs.matches import ErrorMatch, Strength
from bot.models.findings import Kind, Site, TestOutcome


class TestRunner(StrEnum):
    GTEST = "gtest"
    CTEST = "ctest"
    CATCH2 = "catch2"
    PYTEST = "pytest"
    UNITTEST = "unittest"
    SUREFIRE = "surefire"
    OTHER = "other"


@dataclass(eq=False, slots=True)
class LoggedError:
    """A clue, and where the log shows it."""

    match: ErrorMatch
    process: "Process"
    first: int
    last: int
    raised: bool = False
    """It is the error that a test or program died of, and not just something it printed."""
    count: int = 1
    test: "TestExecution | None" = None
    progress: int = 0
    """The step's progress when it was last seen."""
    sites: set[Site] = field(default_factory=set)
    other_tests: int = 0

    @property
    def kind(self) -> Kind:
        return self.match.kind

    @property
    def strength(self) -> Strength:
        return self.match.strength


LoggedErrors = dict[str, LoggedError]


@dataclass(eq=False, slots=True)
class TestExecution:
    """One execution of one test."""

    name: str
    runner: TestRunner
    process: "Process"
    previous: str | None = None
    line: int = 0
    outcome: TestOutcome | None = None
    failure: ErrorMatch | None = None
    """What its runner says went wrong."""
    errors: LoggedErrors = field(default_factory=dict)
    worker: str = ""
    """Which of its runner's worker processes ran it."""
    explained_by_output: bool = False
    """A CTest test whose own output holds a failed test or a checker's report."""
    retrying: bool = False
    """Its runner said that it would run it again."""
    passed_in: "Process | None" = None
    """Where it passed too, in the same order."""
    recovered: bool = False
    """A retry passed, so this failure did not fail the job."""
    passed_in_other_order: bool = False

    def claim_message(self, last_line: int) -> None:
        """Count the process's output up to this line as this test's failure message."""
        self.process.current = self
        self.process.until = self.process.message_until = last_line


@dataclass(eq=False, slots=True)
class PytestSummary:
    """The end of a run, where a runner heads each failure with a shorter name for its test."""

    failing: bool = True
    """This part of it is about tests that failed."""
    reruns: bool = False
    """This part is about failures after which the test was run again."""
    by_heading: dict[str, list[TestExecution]] = field(default_factory=dict)
    """Failed tests, by the heading that they will get."""
    unnamed: dict[str, list[TestExecution]] = field(default_factory=dict)
    """Failures whose full name is still to come, by their heading."""


@dataclass(eq=False, slots=True)
class Process:
    """One run of a program."""

    step: "Step"
    ctest: TestExecution | None = None
    """The CTest test that it is."""
    first_iteration: "Process | None" = None
    """The first iteration, where a program repeats its tests."""
    used: bool = False
    current: TestExecution | None = None
    until: int = 0
    """The last line that belongs to `current`; 0 for no limit."""
    message_until: int = 0
    """The last line of the failure message being printed."""
    source_until: int = 0
    """The last line of a traceback that quotes source code."""
    running: dict[str, TestExecution] = field(default_factory=dict)
    failed: dict[str, TestExecution] = field(default_factory=dict)
    previous: str | None = None
    parallel: bool = False
    fault: LoggedError | None = None
    """The first exact report of something that poisons the process."""
    context_lost: bool = False
    last_report: LoggedError | None = None
    last_fault: tuple[object, ErrorMatch] | None = None
    """A sanitizer report's stack and what it was read as, so that a repeat is cheap."""
    seed: int | None = None
    test_filter: str | None = None
    suite: str | None = None
    summary: PytestSummary | None = None
    tool: str | None = None
    tool_named: bool = False
    """The log shows the sanitizer's command line, so `tool` is not just its default."""
    program: str | None = None


@dataclass(eq=False, slots=True)
class Step:
    name: str | None = None
    script: bool = False
    cleanup: bool = False
    first: int = 1
    last: int = 0
    failed_at: int = 0
    exit_code: int | None = None
    did_work: bool = False
    progress: int = 0
    """Counts signs that the step carried on: a test passed, a build or a download ended."""
    unfinished_test: TestExecution | None = None
    """The test that never ended."""
    errors: LoggedErrors = field(default_factory=dict)
    """Clues outside any test."""
