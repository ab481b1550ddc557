"""Records a failed test and its message, for the runners that print one line for each result."""

import re
import signal
from collections.abc import Sequence
from dataclasses import replace

from bot.logs import failures
from bot.logs.fingerprints import without_parameters
from bot.logs.frames import Frame
from bot.logs.job import ParsedJob
from bot.logs.lines import Line
from bot.logs.matches import ErrorMatch
from bot.logs.records import Process, TestExecution
from bot.logs.runners.base import TestRunner
from bot.models.exit_statuses import SIGNAL_BASE
from bot.models.findings import Kind, TestOutcome

MAX_LINES_ABOVE = 40
"""An error printed more lines than this above a result may be a silent, passing test's."""

_NO_OUTPUT = "The log does not say why the test failed. Run it alone to see its output."
_WINDOWS_SIGNALS = {0xC0000005: "SIGSEGV", 0xC00000FD: "SIGSEGV", 0xC0000409: "SIGABRT"}


def launch(job: ParsedJob, line: Line, runner: TestRunner) -> Process:
    """Begin the process whose banner is this line."""
    process = job.launch(line.stream)
    process.runner = runner
    return process


def verdict(runner: TestRunner, excerpt: str, advice: str = _NO_OUTPUT) -> ErrorMatch:
    """Describe a runner's line that says only that a test failed."""
    return ErrorMatch(
        kind=Kind.TEST_FAILURE,
        title="Test failure",
        identity=(("signature", runner.name),),
        keyed_by_test=True,
        per_test=True,
        excerpt=excerpt,
        advice=advice,
    )


def fail(
    job: ParsedJob, line: Line, name: str, runner: TestRunner, *, suite: str | None = None
) -> TestExecution:
    """End a test that failed. A summary that names it again gives the same execution."""
    process = job.process(line.stream)
    if name in process.failed and name not in process.running:
        return process.failed[name]
    test = process.running.get(name) or job.begin_test(process, name, runner)
    test.suite = suite
    job.fail_test(process, name, runner, line.number)
    test.verdict = verdict(runner, line.text)
    test.failure = test.failure or test.last_message
    if process.outer_test is not None:
        process.outer_test.explained_by_output = True
    return test


def note_place(test: TestExecution, place: str, *, is_apart: bool) -> None:
    """Record where a test failed. A check in a loop fails many times, but at one place."""
    test.failed_at = test.failed_at or place
    if place != test.failed_at:
        test.fails_again = True
        test.fails_apart |= is_apart


def give_verdict_to(test: TestExecution, name: str) -> None:
    """Fingerprint a test's bare failure by another name, such as that of the test around it."""
    if test.verdict and test.verdict.keyed_by_test:
        identity = (*test.verdict.identity, ("test", without_parameters(name)))
        test.verdict = replace(test.verdict, identity=identity, keyed_by_test=False)


def share_verdict_of_program(test: TestExecution) -> None:
    """Fingerprint a test's bare failure by the CTest test that ran it, as CTest's log would."""
    if (outer := test.process.outer_test) and test.verdict and test.failure:
        test.verdict = replace(test.verdict, identity=(), keyed_by_test=True)
        give_verdict_to(test, outer.name)


def time_out(test: TestExecution, excerpt: str) -> None:
    test.outcome, test.failure, test.verdict = TestOutcome.TIMEOUT, failures.timeout(excerpt), None


def crash(test: TestExecution, signal_name: str | None, excerpt: str) -> None:
    test.outcome, test.failure = TestOutcome.CRASHED, failures.crash(signal_name, excerpt)


def signal_of(printed: str) -> str | None:
    """Name the signal behind an exit status, as Python, a shell or Windows prints it."""
    status = int(printed, 16 if "x" in printed else 10)
    number = status - SIGNAL_BASE if status in (132, 134, 135, 136, 139) else -status
    if number in set(signal.Signals):
        return signal.Signals(number).name
    return _WINDOWS_SIGNALS.get(status & 0xFFFFFFFF)


def assertion(message: Sequence[str], where: Frame, check: str | None = None) -> ErrorMatch:
    """Describe a failed check. `check` is its message without the values that it met."""
    first = message[0].strip()
    if first.endswith(":") or first.startswith("got: "):
        first = " ".join(text.strip() for text in message[:2])
    words = re.sub(r"(?i)^assertion(?: failed|error)?\b:? ?", "", first)
    return failures.as_reason(failures.assertion(check or first, message, where, shown=words))


def exception(message: Sequence[str], where: Frame) -> ErrorMatch:
    return failures.as_reason(failures.exception(message, where))


def claim_errors_above(job: ParsedJob, line: Line, test: TestExecution) -> None:
    """Give a test the errors that it printed before its runner named it on this line."""
    process = job.process(line.stream)
    outer = process.outer_test
    errors = outer.errors if outer else job.step.errors
    for key, seen in list(errors.items()):
        if seen.process is not process or (seen.kind.is_machine and not seen.raised):
            continue
        near = line.number - seen.last <= MAX_LINES_ABOVE and seen.progress == job.step.progress
        if near or (seen.match.is_sticky and process.runner is test.runner):
            seen.test = test
            test.errors.setdefault(key, errors.pop(key))


def indent_of(line: Line) -> int:
    """Return where a line's text begins. Its prefixes count, so only differences have meaning."""
    return len(line.raw.rstrip()) - len(line.whole)
