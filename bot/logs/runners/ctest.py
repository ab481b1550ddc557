"""CTest: plain, verbose, parallel and repeated. Each of its tests is a process."""

import re
from dataclasses import replace

from bot.logs import failures
from bot.logs.job import ParsedJob
from bot.logs.lines import Line
from bot.logs.matches import ErrorMatch
from bot.logs.records import TestExecution
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.scanner import rule
from bot.models.findings import Kind, TestOutcome
from bot.models.invocations import Invocation

_START = re.compile(r"Start +(\d{1,6}): (.+)")
_RESULT = re.compile(r"(?:\d+/\d+ +)?(?:Test|MemCheck) +#(\d{1,6}): (.+)")
_STATUS = re.compile(
    r"(?:\.| {2})(?: *+(Passed|Not Run \(Disabled\))|\*\*\*(\w[^\d]*+)"
    r"|((?:Subprocess|Child) \w++|Bus error|SIG\w++|Exit code \w++)\s?\*\*\*)"
)
_LISTED = re.compile(
    r"(\d{1,6}) - (.+) \((Failed|Timeout|SEGFAULT|ILLEGAL|NUMERICAL|OTHER_FAULT|BAD_COMMAND|Not Run"
    r"|INTERRUPT|(?:Subprocess|Child) \w+|Bus error|SIG\w+|Exit code \w+)\)(?: +[\w :;,.-]+)?$"
)
_SIGNALS = {"segfault": "SIGSEGV", "aborted": "SIGABRT", "illegal": "SIGILL",
            "numerical": "SIGFPE", "bus error": "SIGBUS", "killed": "SIGKILL"}  # fmt: skip
_LAUNCHERS = re.compile(
    r"compute-sanitizer|cuda-memcheck|mpi(?:exec|run)|srun|cmake|env|valgrind|(?:ba)?sh"
)
_CTEST_STREAM = "ctest summary"
"""The process under this made-up stream name is CTest itself, and holds its tests' results."""


def _select(invocation: Invocation, selection: Selection) -> Invocation:
    names = (re.sub(r"[][.*+?^$()|\\]", r"\\\g<0>", name) for name in selection.tests)
    pattern = "|".join(f"^{name}$" for name in names)
    return replace(invocation, program="ctest", arguments=("--output-on-failure", "-R", pattern))


RUNNER = TestRunner(name="ctest", select=_select, process_per_test=True, runs_programs=True)


@rule("Start ")
def start(job: ParsedJob, line: Line) -> bool:
    found = _START.match(line.text)
    if not found:
        return False
    _keep_output_on_failure(job, line)
    job.end_process(line.stream)
    job.begin_process(found[1], _new_test(job, found[2]))
    return True


def _keep_output_on_failure(job: ParsedJob, line: Line) -> None:
    """Keep what was printed between a failed test's result and this next line of CTest's own."""
    if test := job.process(line.stream).outer_test:
        job.keep_test_output(test, test.line + 1, line)


def _new_test(job: ParsedJob, name: str) -> TestExecution:
    job.step.did_work = True
    return TestExecution(name, RUNNER, job.process(_CTEST_STREAM))


@rule("Test command: ")
def command(job: ParsedJob, line: Line) -> bool:
    words = [word.strip('"') for word in line.whole.partition("Test command: ")[2].split()]
    programs = (
        word
        for word in words
        if word.startswith("/") and not _LAUNCHERS.fullmatch(word.rpartition("/")[2])
    )
    program = next(programs, None)
    if program and not program.endswith((".cmake", ".sh")) and "python" not in program:
        job.process(line.stream).program = program
    return True


@rule("Test timeout computed to be")
def verbose_output(job: ParsedJob, line: Line) -> bool:
    job.process(line.stream).output_from = line.number + 1
    return True


@rule("***Failed", "***Exception", "***Timeout", "***Not Run", "***Skipped", "  Passed ")
def result(job: ParsedJob, line: Line) -> bool:
    found = _RESULT.match(line.text)
    status = found and _STATUS.search(found[2])
    if not found or not status:
        return False
    number, name = found[1], found[2][: status.start()].rstrip(". ")
    words = (status[1] or status[2] or status[3]).strip()
    _keep_output_on_failure(job, line)
    # Verbose output starts each line with its test's number. Other output is on the main stream.
    stream = number if number in job.processes or line.stream else ""
    process = job.process(stream)
    test = (
        process.outer_test
        if process.outer_test and process.outer_test.name == name
        else _new_test(job, name)
    )
    process.outer_test = test
    test.explained_by_output |= bool(process.failed) and stream == number
    summary = test.process
    summary.running[name] = test
    if words == "Passed" or "Skipped" in words or "Disabled" in words:
        job.end_process(stream)
        (job.pass_test if words == "Passed" else job.skip_test)(summary, name)
        return True
    _fail(job, line, name, words)
    if process.output_from:
        job.keep_test_output(test, process.output_from, line, number)
    job.end_process(stream)
    job.begin_process(line.stream, test)  # --output-on-failure prints the test's output next.
    return True


@rule("% tests passed", "The following tests FAILED", "Test project ")
def totals(job: ParsedJob, line: Line) -> bool:
    _keep_output_on_failure(job, line)
    if job.process(line.stream).outer_test is not None and not line.stream:
        job.end_process(line.stream)
    if line.text.startswith("Test project "):
        job.end_process(_CTEST_STREAM)
    return False


@rule(
    " (Failed)", " (Timeout)", " (SEGFAULT)", " (ILLEGAL)", " (NUMERICAL)", " (OTHER_FAULT)",
    " (BAD_COMMAND)", " (Not Run)", " (Subprocess ", " (Child ", " (Bus error)", " (SIG",
    " (Exit code",
)  # fmt: skip
def listed(job: ParsedJob, line: Line) -> bool:
    found = _LISTED.match(line.text)
    if not found:
        return False
    number, name, words = found.groups()
    if name in job.process(_CTEST_STREAM).failed:
        return True
    # The log lacks the test's result line, but may have its output.
    stream = number if number in job.processes else line.stream
    process = job.processes.get(stream)
    if process and process.outer_test and process.outer_test.name == name:
        process.outer_test.process.running[name] = process.outer_test
    test = _fail(job, line, name, words)
    if process and process.outer_test in (None, test):
        test.explained_by_output = bool(process.failed)
        if process.current is not None:
            process.outer_test = test
            job.end_process(stream)
    return True


def _fail(job: ParsedJob, line: Line, name: str, words: str) -> TestExecution:
    lowered = words.lower()
    outcome, failure = TestOutcome.CRASHED, None
    if lowered.startswith("timeout"):
        outcome = TestOutcome.TIMEOUT
        failure = failures.timeout(line.text)
    elif lowered.startswith(("not run", "bad_command")):
        outcome = TestOutcome.FAILED
        failure = ErrorMatch(
            kind=Kind.TEST_FAILURE,
            title="Tests that could not be run",
            identity=(("status", "not run"),),
            excerpt=line.text,
            advice="CTest found no executable, or a test that this one needs had failed.",
        )
    elif lowered.startswith("failed"):
        outcome = TestOutcome.FAILED
    else:
        signal = next((name for word, name in _SIGNALS.items() if word in lowered), None)
        failure = failures.crash(signal, re.sub(r"\.{4,}", " ", line.text))
    test = job.fail_test(job.process(_CTEST_STREAM), name, RUNNER, line.number, outcome)
    test.failure = failure
    return test
