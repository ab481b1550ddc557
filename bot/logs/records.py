"""The steps, processes and test executions that a log shows, and the errors in each."""

from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field

from bot.logs.general.output import Output
from bot.logs.matches import ErrorMatch, Strength
from bot.logs.runners.base import TestRunner
from bot.logs.shell.echoes import Launch
from bot.models.findings import Kind, Site, TestOutcome
from bot.models.invocations import Invocation


@dataclass(eq=False, slots=True)
class LoggedError:
    """An error, with the lines where it first and last appears and the test that was running."""

    match: ErrorMatch
    process: "Process"
    first: int
    last: int
    raised: bool = False
    """A test or program died of this error, and did not merely print it."""
    count: int = 1
    test: "TestExecution | None" = None
    progress: int = 0
    """The value of `Step.progress` when the error last appeared."""
    sites: set[Site] = field(default_factory=set)
    other_tests: int = 0
    """How often the error came back in a test other than `test`."""

    @property
    def kind(self) -> Kind:
        return self.match.kind

    @property
    def strength(self) -> Strength:
        return self.match.strength


LoggedErrors = dict[str, LoggedError]


@dataclass(eq=False, slots=True)
class TestExecution:
    name: str
    runner: TestRunner
    process: "Process"
    previous: str | None = None
    """The test that had ended last when this one began."""
    position: int | None = None
    """How many of its process's tests had ended before this one failed."""
    selector: str | None = None
    """The name to select the test by, where the printed one is not enough."""
    line: int = 0
    outcome: TestOutcome | None = None
    failure: ErrorMatch | None = None
    """The failure that the test runner reported."""
    failed_at: str | None = None
    """The place of that failure, for a runner whose tests go on after a failed check."""
    fails_again: bool = False
    """The test went on to fail at another place."""
    fails_apart: bool = False
    """A later failure was not just a further check: it was an exception, or in another section."""
    verdict: ErrorMatch | None = None
    """The runner's line that the test failed. It is the cause only if nothing says why."""
    title: str | None = None
    """What the runner said of a failure that raised nothing. It is no part of the fingerprint."""
    last_message: ErrorMatch | None = None
    """What the running test has logged, which becomes its failure if it then fails."""
    suite: str | None = None
    """The suite or package, if others may use the same name. Only a pass there is a retry."""
    errors: LoggedErrors = field(default_factory=dict)
    worker: str = ""
    """The test runner's worker process that ran the test, such as xdist's `gw0`."""
    explained_by_output: bool = False
    """This test is a program whose own output holds a failed test or a sanitizer's report."""
    retrying: bool = False
    """The test runner said that it would run the test again."""
    passed_in: "Process | None" = None
    """The process in which the test also passed, under the same shuffle seed."""
    recovered: bool = False
    """A retry passed, so this failure did not fail the job."""
    passed_in_other_order: bool = False
    output: Output | None = None
    """The end of what the test printed, if it is a whole program that failed."""
    dropped: bool = False
    """The test failed past the limit on failed tests."""

    def claim_message(self, last_line: int) -> None:
        """Count the process's output up to this line as this test's failure message."""
        self.process.current = self
        self.process.until = self.process.message_until = last_line


@dataclass(eq=False, slots=True)
class PytestSummary:
    """The end of a pytest run, where each failure is headed by a shorter name for its test."""

    failing: bool = True
    """The current part of the summary is about tests that failed."""
    reruns: bool = False
    """The current part is about failures after which the test was run again."""
    by_heading: dict[str, list[TestExecution]] = field(default_factory=dict)
    """Failed tests, by the heading that they will get."""
    unnamed: dict[str, list[TestExecution]] = field(default_factory=dict)
    """Failures whose full name is still to come, by their heading."""


@dataclass(eq=False, slots=True)
class MarkedFile:
    """A test file for which pytest printed only a mark for each test."""

    marks: Counter[str] = field(default_factory=Counter)
    has_ended: bool = False
    """Another file's row follows its last mark."""
    is_last_test: bool = False
    """Its last mark brought the session to 100%."""
    is_legible: bool = False
    """No other output lies among its marks."""


@dataclass(eq=False, slots=True)
class PytestSession:
    """A pytest run between its banner and its totals."""

    files: dict[str, MarkedFile] = field(default_factory=dict)
    last: MarkedFile | None = None
    interleaved: bool = False
    """A file came up again after another."""
    stopped: bool = False
    """pytest said that it stopped early, as it does with `-x` or on an interrupt."""
    splits_files: bool = False
    """The session runs only some of a file's tests: one shard's, or those that failed last."""


@dataclass(eq=False, slots=True)
class Process:
    """One run of a program."""

    step: "Step"
    outer_test: TestExecution | None = None
    """The test that this whole process is, for a runner such as CTest."""
    first_iteration: "Process | None" = None
    """The first iteration's process, if the program repeats its tests."""
    runner: TestRunner | None = None
    """The test runner whose banner began this process."""
    output_from: int = 0
    """The first line of this process's output, if an outer runner prints that as it comes."""
    used: bool = False
    """It has run a test or printed its totals, so the next banner begins another process."""
    current: TestExecution | None = None
    """The test that its present output belongs to."""
    until: int = 0
    """The last line that belongs to `current`, or 0 for no limit."""
    message_until: int = 0
    """The last line of the failure message being printed."""
    source_until: int = 0
    """The last line of a traceback that quotes source code."""
    running: dict[str, TestExecution] = field(default_factory=dict)
    failed: dict[str, TestExecution] = field(default_factory=dict)
    previous: str | None = None
    """The last test that passed or failed."""
    parallel: bool = False
    fault: LoggedError | None = None
    """The first sticky error with an exact report, such as a device assert."""
    context_lost: bool = False
    """A fatal GPU error has struck, and no test has expected it."""
    last_report: LoggedError | None = None
    last_fault: tuple[object, ErrorMatch] | None = None
    """The last sanitizer report's stack and its match, kept so that a repeat is cheap."""
    seed: int | None = None
    suite: str | None = None
    summary: PytestSummary | None = None
    session: PytestSession | None = None
    awaits_totals: TestRunner | None = None
    """The runner that has announced its tests, and has yet to count them."""
    counted: int = 0
    """The length of `ran` at pytest's last totals. With `-q`, no banner parts two sessions."""
    marked_all: bool = False
    """pytest's marks have reached 100%, and no totals have followed. With `-qq` none will."""
    failures_counted: int = 0
    """How many failures and errors pytest's totals give."""
    tool: str | None = None
    tool_named: bool = False
    """The log shows which sanitizer this is, so `tool` is not just its default."""
    launch: Launch | None = None
    later_launches: list[tuple[int, Launch]] = field(default_factory=list)
    """The commands echoed after this process's own, each with the line of its first error."""
    settings: Invocation | None = None
    """What the runner's output says of its own arguments, variables and folder."""
    header: tuple[str, ...] = ()
    """The lines in which the runner describes its configuration."""
    reruns_failures: bool = False
    """The runner said that it runs only the tests that failed last time."""
    began: bool = False
    """The log shows the start of this process."""
    finished: bool = False
    """The log shows that the program ran to its end, whether or not its tests passed."""
    stopped: bool = False
    """The runner left some tests out, as it does when told to stop at the first failure."""
    announced: int | None = None
    """How many tests the runner said that it had."""
    ran: list[str] = field(default_factory=list)
    """The tests that have ended, in order."""
    skipped: set[str] = field(default_factory=set)
    """The tests in `ran` that were skipped, where the runner lists them like those that passed."""
    names_all_from: int | None = None
    """The length of `ran` when the log proved that it names passing tests too."""

    @property
    def program(self) -> str | None:
        return self.launch.program if self.launch else None

    @property
    def commands(self) -> tuple[Invocation, ...]:
        """The commands that may have started this process. A step's script can have several."""
        return self.launch.commands if self.launch else ()

    def launch_at(self, line: int) -> Launch | None:
        """Give the last command echoed above an error outside any test, by the error's line."""
        later = bisect_right(self.later_launches, line, key=lambda each: each[0])
        return self.later_launches[later - 1][1] if later else self.launch


@dataclass(frozen=True, slots=True)
class HiddenGpus:
    """A setting such as `CUDA_VISIBLE_DEVICES=-1`."""

    variable: str
    setting: str
    echoed_at: int
    """The line of the one command that it covers, or 0 if it holds for the rest of the step."""


@dataclass(eq=False, slots=True)
class Step:
    name: str | None = None
    script: bool = False
    """The step runs a script, and not an action."""
    cleanup: bool = False
    first: int = 1
    last: int = 0
    failed_at: int = 0
    """The line that says that the step failed, or 0 if none does."""
    exit_code: int | None = None
    did_work: bool = False
    hidden_gpus: HiddenGpus | None = None
    sends_sigkill: bool = False
    """The step's script holds a command such as `kill -9`."""
    progress: int = 0
    """How many signs there are that the step carried on, such as a pass or a finished build."""
    retried_at: int = 0
    """The last line that says that failed tests will be run again."""
    stopped_at: int = 0
    """The last line in which a runner or a build tool says that it left tests out."""
    went_on: bool = False
    """Cargo said that it ran every test program, though one had failed."""
    unfinished_test: TestExecution | None = None
    """The test that was still running when its process ended."""
    errors: LoggedErrors = field(default_factory=dict)
    """The errors outside any test."""
    body: int = 0
    """The first line below the step's echoed script and settings."""
    output: Output | None = None
    """The end of what the step printed, if it may have failed the job."""
