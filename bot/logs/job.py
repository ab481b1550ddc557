"""What the parsers have learnt so far: a job's steps, processes, tests and errors."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, repeat

from bot.logs.environments import LoggedEnvironment
from bot.logs.general.output import Output
from bot.logs.keeping import MAX_GRAVE, MAX_TOTAL_ERRORS, ErrorKeeper, is_grave
from bot.logs.lines import Line
from bot.logs.listings import Listings
from bot.logs.matches import ErrorMatch, Strength
from bot.logs.records import LoggedError, LoggedErrors, Process, Step, TestExecution
from bot.logs.retries import note_retry
from bot.logs.runners.base import TestRunner
from bot.logs.shell.echoes import Echoes, died_in
from bot.models.findings import Kind, TestOutcome, TrialMerge

MAX_FAILED = 10_000
"""Past this many failed tests, only those that show a defect are kept."""
MAX_PASSED = 300_000
"""This is more passing tests than the largest suites run in one job."""
MAX_RUNNING = 256
"""No machine runs this many tests or processes at once."""
MAX_STEPS = 2000
STEP_OUTPUT = 256 * 1024
"""This many bytes from the end of a failed step are kept, which is some two thousand lines."""
TEST_OUTPUT = 16 * 1024
MAX_OUTPUTS = 32 * 1024**2
"""The output that is kept for failed tests takes at most this many bytes, as does the steps'."""
MAX_PROGRAMS = 500
"""At most this many processes are remembered for each sanitizer's report."""

_KILL_THE_PROCESS = frozenset(
    {Kind.INVALID_ACCESS, Kind.DEVICE_ASSERT, Kind.GPU_FATAL, Kind.HOST_SANITIZER, Kind.COLLECTIVE}
)


class ParsedJob:
    def __init__(self, *, lists_passed: bool = True) -> None:
        self.lists_passed = lists_passed
        """The reading will say which tests passed."""
        self.step = Step()
        self.steps = [self.step]
        self.processes: dict[str, Process] = {}
        self.sanitizers: dict[str, Process] = {}
        """By stream, each compute-sanitizer that has yet to sum up. It may run many programs."""
        self.failed_tests: list[TestExecution] = []
        self.passed: dict[str, Process] = {}
        self.listings = Listings()
        self.errors: LoggedErrors = {}
        """Errors that count whatever became of their test or step, and all noise."""
        self.keeper = ErrorKeeper()
        self.reported_in: dict[str, dict[Process, str | None]] = {}
        """For each sanitizer's report, its processes and the program that each backtrace names."""
        self.line: Line | None = None
        """The line that the rules are reading."""
        self.echoes = Echoes()
        self.skip_to = 0
        """No rule sees the lines above this one, since a rule has read or dismissed them."""
        self.read_to = 0
        """A rule has read the current block up to this offset, so no other need see it."""
        self.seed: int | None = None
        self.commit: str | None = None
        self.merge: TrialMerge | None = None
        self.merged_as: str | None = None
        """The commit that `merge` made, which may be abbreviated."""
        self.environment = LoggedEnvironment()
        self.secrets: set[bytes] = set()
        """The secrets that the log has assigned so far, which are masked in the rest of it."""
        self.tools: dict[str, None] = {}
        self.possible_tools: dict[str, None] = {}
        self.notes: dict[str, None] = {}
        self.read_in_part = False
        self.began = False
        """The log has its CI system's opening lines, so it should have the closing ones."""
        self.ended = False
        """The log has its CI system's closing lines."""
        self.empty = True
        self.ends_in_a_test = False
        self.succeeded = False
        self.cancelled = False
        self.passed_on: int | None = None
        """The status with which `warpwatch run` exited just above, and which it has explained."""
        self._failures: dict[str, list[TestExecution]] = {}
        self._step_outputs = self._test_outputs = 0

    def mark_partial(self, note: str) -> None:
        """Record that a finding may be hidden, with a note that says why."""
        self.notes[note] = None

    def mark_unread(self, note: str) -> None:
        """Record that some of the log went unread or was not kept, with a note that says why."""
        self.read_in_part = True
        self.mark_partial(note)

    def begin_step(self, step: Step) -> None:
        self.end_step(step.first - 1)
        self.step, self.echoes = step, Echoes(step.first)
        if len(self.steps) >= MAX_STEPS:
            del self.steps[MAX_STEPS // 2]
            self.mark_unread(f"Only {MAX_STEPS:,} steps were kept.")
        self.steps.append(step)

    def end_step(self, last: int) -> None:
        for stream in list(self.processes):
            self.end_process(stream)
        self.sanitizers.clear()
        self.step.last = last

    def keep_step_output(self, end: Line) -> None:
        """Keep what the step printed above this line, for the general reader."""
        step = self.step
        if step.output is None and self._step_outputs < MAX_OUTPUTS:
            step.output = Output.above(end, step.body or step.first, STEP_OUTPUT)
            self._step_outputs += len(step.output.data)

    def keep_test_output(
        self, test: TestExecution, first: int, end: Line, stream: str | None = None
    ) -> None:
        """Keep what a failed test that is a whole program printed from line `first` up to `end`."""
        wanted = test.outcome and not test.explained_by_output and not test.output
        if wanted and first < end.number and self._test_outputs < MAX_OUTPUTS:
            test.output = Output.above(end, first, TEST_OUTPUT, stream)
            self._test_outputs += len(test.output.data)

    def process(self, stream: str) -> Process:
        return self.processes.get(stream) or self.begin_process(stream)

    def launch(self, stream: str) -> Process:
        """Return the process that printed a banner: a new one, unless the last has run nothing."""
        process = self.process(stream)
        self.step.did_work = True
        self.step.progress += 1
        if process.used:
            process = self.begin_process(stream, process.outer_test)
        process.began = True
        self.find_launch(process)
        return process

    def find_launch(self, process: Process) -> None:
        """Look above the current line for the command that started a process, if it has none."""
        if process.launch is None and process.outer_test is None and self.line is not None:
            process.launch = self.echoes.above(self.line)
            process.launch.processes += 1
            process.later_launches.clear()

    def begin_process(self, stream: str, outer_test: TestExecution | None = None) -> Process:
        self.end_process(stream)
        if len(self.processes) >= MAX_RUNNING:
            self.end_process(next(iter(self.processes)))
        process = self.processes[stream] = Process(self.step, outer_test)
        return process

    def end_process(self, stream: str) -> None:
        if process := self.processes.pop(stream, None):
            for test in list(process.running.values()):
                self._end_unfinished(test)
            self.listings.end_process(process)

    def begin_test(self, process: Process, name: str, runner: TestRunner) -> TestExecution:
        if len(process.running) >= MAX_RUNNING:
            self._end_unfinished(next(iter(process.running.values())))
        test = process.running[name] = TestExecution(name, runner, process, process.previous)
        process.current = None if process.parallel else test
        process.until = 0
        self.find_launch(process)
        process.used = self.step.did_work = True
        return test

    def skip_test(self, process: Process, name: str) -> None:
        """End a test that did not fail. Of its errors, only a sanitizer's reports stay causes."""
        test = process.running.pop(name, None)
        process.current = None
        process.used = self.step.did_work = True
        self.step.progress += 1
        if len(process.ran) < MAX_PASSED:
            process.ran.append(name)
        if process.fault is not None and process.fault.test is not test:
            process.fault = None  # The process survived the fault, so it was not sticky.
        if test is not None and test.errors:
            self.keeper.drop_expected(test, self.errors)

    def pass_test(self, process: Process, name: str) -> None:
        self.skip_test(process, name)
        process.previous = name
        if process.names_all_from is None and process.began and process.summary is None:
            process.names_all_from = len(process.ran)
        if name in self.passed or len(self.passed) < MAX_PASSED:
            self.passed[name] = process
        for test in self._failures.pop(name, ()):
            self.find_launch(process)
            note_retry(test, process, later=True)

    def end_tests(self, process: Process, names: list[str], passes: Sequence[object]) -> None:
        """End many tests that did not fail. `passes` says of each whether it passed."""
        has_room = max(len(self.passed), len(process.ran)) + len(names) <= MAX_PASSED
        known = any(seen and seen.keys() & names for seen in (process.running, self._failures))
        if known or not has_room or process.names_all_from is None:
            for name, has_passed in zip(names, passes, strict=True):
                (self.pass_test if has_passed else self.skip_test)(process, name)
            return
        passed = list(compress(names, passes))
        self.step.progress += len(names)
        self.passed.update(zip(passed, repeat(process)))
        process.ran += names
        process.previous = passed[-1] if passed else process.previous

    def fail_test(
        self,
        process: Process,
        name: str,
        runner: TestRunner,
        line: int,
        outcome: TestOutcome = TestOutcome.FAILED,
    ) -> TestExecution:
        """End a test that failed. Naming it again, as a summary does, gives the same execution."""
        test = process.running.pop(name, None)
        process.current = None
        self.find_launch(process)
        if process.launch and self.line and process.outer_test is None:
            self.echoes.note_failure(process.launch, self.line)
        if test is None and name in process.failed:
            return process.failed[name]
        test = test or TestExecution(name, runner, process)
        test.outcome, test.line = outcome, test.line or line
        test.position = len(process.ran)
        if len(process.ran) < MAX_PASSED:
            process.ran.append(name)
        process.previous = name
        process.used = self.step.did_work = True
        if process.outer_test is not None and not runner.runs_programs:
            process.outer_test.explained_by_output = True
        self._keep_failed(test)
        return test

    def _keep_failed(self, test: TestExecution) -> None:
        grave = test.outcome is TestOutcome.CRASHED or any(map(is_grave, test.errors.values()))
        test.dropped = len(self.failed_tests) >= MAX_FAILED + MAX_GRAVE * grave
        if test.dropped:
            self.mark_unread(f"Past {MAX_FAILED:,} failed tests, only the gravest were kept.")
            self.keeper.release(test)
            return
        test.process.failed[test.name] = test
        self.failed_tests.append(test)
        self._failures.setdefault(test.name, []).append(test)
        if test.name in self.passed:
            note_retry(test, self.passed[test.name], later=False)

    def awaiting_message(self, name: str) -> TestExecution | None:
        """Find this step's last failure of a test, if the log has not yet said why it failed."""
        last = self._failures.get(name, ())[-1:]
        return next((t for t in last if t.process.step is self.step and not t.failure), None)

    def rename(self, test: TestExecution, name: str) -> None:
        test.process.failed.pop(test.name, None)
        test.name = name
        test.process.failed[name] = test
        self._failures.setdefault(name, []).append(test)

    def record(
        self, line: Line, match: ErrorMatch, *, raised: bool = False, process: Process | None = None
    ) -> LoggedError:
        """Record an error under the running test, or else under the step.

        `process` is the one that a tool's report is about, which may print on another stream.
        """
        if (known := self.errors.get(match.key)) and match.strength is Strength.NOISE:
            known.count += 1
            return known
        if process and process is not self.process(line.stream):
            match = replace(match, tool_is_outside=True)
        process = process or self.process(line.stream)
        number = line.number
        if process.until and number > process.until:
            process.current, process.until = None, 0
        test = process.current or process.outer_test
        raised = raised or number <= process.message_until
        seen = LoggedError(match, process, number, number, raised, 1, test, self.step.progress)
        seen.sites.update(match.sites)
        process.context_lost |= match.kind is Kind.GPU_FATAL
        if match.strength is Strength.CI_REPORTED:
            self.step.failed_at = self.step.failed_at or number
        if match.strength in (Strength.NOISE, Strength.CI_REPORTED):
            return self.keeper.keep(self.errors, seen)
        self._note_program(line, seen)
        seen = self.keeper.keep(test.errors if test else self.step.errors, seen)
        if test and test.dropped:
            self._keep_failed(test)  # Some runners print a test's output after its result.
        if process.fault is None and match.is_sticky and match.kind is not Kind.GPU_FATAL:
            process.fault = seen
        return seen

    def _note_program(self, line: Line, seen: LoggedError) -> None:
        """Remember which program showed an error, since repeats of it are kept as one."""
        process, match = seen.process, seen.match
        if match.strength is Strength.SANITIZER and len(self.reported_in) < MAX_TOTAL_ERRORS:
            processes = self.reported_in.setdefault(match.key, {})
            if len(processes) < MAX_PROGRAMS:
                processes.setdefault(process, match.program)
        if seen.test is None and not (match.tool and process.tool) and match.kind.is_from_a_run:
            launch, later = self.echoes.above(line), process.later_launches
            if match.kind is Kind.CRASH and not launch.executable:
                launch = died_in(line) or launch
            if launch is not (later[-1][1] if later else process.launch):
                later.append((seen.first, launch))
        elif match.kind is Kind.CRASH and not (process.launch and process.launch.executable):
            in_program = seen.test and not seen.test.runner.is_command
            process.launch = (died_in(line) if in_program else None) or process.launch

    def _end_unfinished(self, test: TestExecution) -> None:
        """End a test whose process stopped first. The test failed only if the log shows that."""
        process = test.process
        kinds = {seen.kind for seen in test.errors.values()}
        outcome = None
        if process.outer_test is not None and test is process.current:
            outcome = process.outer_test.outcome
        if outcome in (None, TestOutcome.FAILED):
            if Kind.TIMEOUT in kinds:
                outcome = TestOutcome.TIMEOUT
            elif Kind.CRASH in kinds or (kinds & _KILL_THE_PROCESS and not test.failure):
                outcome = TestOutcome.CRASHED
            elif test.failure:
                outcome = TestOutcome.FAILED
        if outcome is not None and test.name:
            first = min((seen.first for seen in test.errors.values()), default=0)
            line = first or (process.outer_test.line if process.outer_test else 0)
            self.fail_test(process, test.name, test.runner, line, outcome)
            return
        del process.running[test.name]
        if not test.name:
            self._keep_unnamed(test)
        elif test is process.current:
            process.step.unfinished_test = test
        for seen in self.keeper.release(test):
            self.keeper.keep(process.step.errors, seen)

    def _keep_unnamed(self, test: TestExecution) -> None:
        """Move a failure to its step, because the runner never named the test."""
        for seen in test.errors.values():
            seen.test = None
        if test.failure is not None:
            step = test.process.step
            seen = LoggedError(test.failure, test.process, test.line, test.line, True)
            seen.progress = step.progress
            self.keeper.keep(step.errors, seen)
