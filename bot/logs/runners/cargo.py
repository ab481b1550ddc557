"""`cargo test` and Rust's own test harness, which prints each failure after all the results."""

import re
from dataclasses import replace
from itertools import takewhile

from bot.logs import failures
from bot.logs.frames import Frame
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.parsers.gpu_runtime import read_failure
from bot.logs.records import TestExecution
from bot.logs.runners import nextest, outputs, panics, results
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.runners.options import split_at, without
from bot.logs.scanner import rule
from bot.models.findings import TestOutcome
from bot.models.invocations import Invocation

MAX_OUTPUT = 16 * 1024
"""A test that runs alone is named at most this many bytes above what it prints."""
MAX_LISTED = 10_000

_RESULT = regex(r"test (\S.*?)( - should panic| - compile(?: fail)?)? \.\.\. (ok|FAILED|ignored)\b")
_BARE_RESULT = regex(r"\s(?:ok|FAILED|running \d+ tests?)\n")
_DEATH = regex(r"` \((?:signal: \d+, (SIG\w+)|exit (?:code|status): (0xc[\da-f]{7}|\d{1,9}))")
_DOCTEST = regex(r"(\S+) - (?:(\S+) )?\(line \d+\)")
_TARGET = regex(r"Running (?:.* \((\S+)\)|(\S*target\S+))$|Doc-tests (\S+)$")
_AFTER_LIST = ("test result", "---- ", "failures:")
_KEPT = ("--ignored", "--include-ignored", "--nocapture", "--no-capture")


def _is_command(invocation: Invocation) -> bool:
    commands = {"test", "t"} & set(invocation.arguments[:2])
    return (invocation.name == "cargo" and bool(commands)) or "/deps/" in (invocation.program or "")


def _select(invocation: Invocation, selection: Selection) -> Invocation | None:
    if selection.repeat > 1:
        return None
    if not _is_command(invocation):
        arguments = ("test", "--workspace", *invocation.arguments)
        invocation = replace(invocation, program="cargo", arguments=arguments)
    if not selection.only:
        return invocation
    flags = [word for word in invocation.arguments if word in _KEPT]
    if len(selection.only) > 1:  # On one thread, the tests run in the order of their names.
        flags.append("--test-threads=1")
    if invocation.name != "cargo":
        return replace(invocation, arguments=(*flags, "--exact", *selection.only))
    own, _ = split_at(invocation.arguments, "--")
    if doctests := [found for name in selection.only if (found := _DOCTEST.match(name))]:
        # rustdoc splits its arguments at spaces, so a doctest is chosen by its item or its file.
        names = (found[2] or found[1] for found in doctests)
        return replace(
            invocation, arguments=(*without(own, flags=("--doc",)), "--doc", "--", *names)
        )
    return replace(invocation, arguments=(*own, "--", *flags, "--exact", *selection.only))


RUNNER = TestRunner(name="cargo", select=_select, is_command=_is_command)


def _is_under_nextest(job: ParsedJob, line: Line) -> bool:
    """Whether nextest ran the harness for one test, which it names more fully."""
    return outputs.open_output(job, line, nextest.RUNNER) is not None


@rule(*(f"running {digit}" for digit in range(1, 10)))
def banner(job: ParsedJob, line: Line) -> bool:
    if not re.fullmatch(r"running \d+ tests?", line.text) or _is_under_nextest(job, line):
        return False
    process = results.launch(job, line, RUNNER)
    process.parallel = True
    target = _TARGET.match((line.above or line).text)
    process.suite = target[target.lastindex or 0] if target else None
    return True


def _fail(job: ParsedJob, line: Line, name: str) -> TestExecution:
    return results.fail(job, line, name, RUNNER, suite=job.process(line.stream).suite or "")


@rule(" ... ok", " ... FAILED", " ... ignored")
def result(job: ParsedJob, line: Line) -> bool:
    found = _RESULT.match(line.text)
    if not found or _is_under_nextest(job, line):
        return bool(found)
    name, mode, word = found.groups("")
    if (slow := job.step.unfinished_test) and slow.name == name:
        job.step.unfinished_test = None
    if word == "FAILED":
        test = _fail(job, line, name)
        # What C code and kernels print is not captured, so it comes before the result.
        results.claim_errors_above(job, line, test)
        if mode:
            results.give_verdict_to(test, name + mode)
    else:
        (job.pass_test if word == "ok" else job.skip_test)(job.process(line.stream), name)
    return True


@rule(" --- FAILED")
def quiet_result(job: ParsedJob, line: Line) -> bool:
    name = line.text.removesuffix(" --- FAILED")
    if name == line.text or job.process(line.stream).runner is not RUNNER:
        return False
    results.claim_errors_above(job, line, _fail(job, line, name))
    return True


@rule(" has been running for over ")
def slow(job: ParsedJob, line: Line) -> bool:
    """Note a slow test, which is the one that hangs if the job runs out of time."""
    if found := re.match(r"test (\S+) has been running", line.text):
        job.step.unfinished_test = TestExecution(found[1], RUNNER, job.process(line.stream))
    return bool(found)


@rule("has overflowed its stack")
def overflow(job: ParsedJob, line: Line) -> bool:
    found = re.search(r"thread '([^']*)' (?:\(\d+\) )?has overflowed", line.text)
    test = found and _test_of(job, line, found[1])
    if not test:
        return False
    match = replace(failures.crash("SIGABRT", line.text), title="Stack overflow")
    test.failure = replace(match, advice="Look for unbounded recursion, or a large local array.")
    if test.runner is RUNNER:
        _fail(job, line, test.name)
    test.outcome = TestOutcome.CRASHED
    return True


@rule(" stdout ----", " stderr ----")
def captured_output(job: ParsedJob, line: Line) -> bool:
    found = re.fullmatch(r"---- (.+) std(?:out|err) ----", line.text)
    if not found or _is_under_nextest(job, line):
        return False
    process = job.process(line.stream)
    process.until = process.message_until = 0
    if found[1] in process.failed or job.passed.get(found[1]) is not process:
        process.current = _fail(job, line, found[1])
    return True


@rule("successes:")
def output_of_passes(job: ParsedJob, line: Line) -> bool:
    """Skip what `--show-output` prints for the tests that passed."""
    if line.text == "successes:" and job.process(line.stream).runner is RUNNER:
        below = line.following(MAX_LISTED)
        shown = takewhile(
            lambda each: not each.text.startswith(("failures:", "test result")), below
        )
        job.skip_to = max((each.number + 1 for each in shown), default=0)
    return False


def _test_of(job: ParsedJob, line: Line, thread: str = "") -> TestExecution | None:
    """Find the test that printed a line. With `--nocapture` only its thread's name tells."""
    process = job.process(line.stream)
    if test := outputs.open_output(job, line, nextest.RUNNER):
        return test
    if process.current and not process.until:
        return process.current if process.current.runner is RUNNER else None
    if process.runner is not RUNNER and "::" not in thread:
        return None
    named = re.fullmatch(r"\w+(?:::[\w#]+)*", thread) and thread != "main"
    name = _unfinished_above(line) or (thread if named else None)
    if name is None:
        return None
    test = process.running.get(name) or process.failed.get(name)
    test = test or job.begin_test(process, name, RUNNER)
    test.claim_message(line.number)
    return test


def _unfinished_above(line: Line) -> str | None:
    """Name the test that is running alone, whose line of results has no result yet."""
    above = line.bytes_before(MAX_OUTPUT).decode(errors="replace") + line.raw
    before, _, after = above.rpartition(" ... ")
    found = re.search(r"test (\S+)(?: - should panic)?$", before[-500:])
    ended = re.match(r"ok\b|FAILED|ignored", after) or _BARE_RESULT.search(after)
    return found[1] if found and not ended else None


@rule(" panicked at ")
def panic(job: ParsedJob, line: Line) -> bool:
    found = re.search(panics.PANIC, line.text)
    test = found and _test_of(job, line, found[1])
    if not found or not test:
        return False
    match, message, last = panics.read(line, found[2])
    process = job.process(line.stream)
    process.message_until = last.number
    process.until = process.until and last.number
    # The first panic is the reason. A later one passes it on from another thread, or cleans up.
    test.last_message = test.last_message or match
    if test.outcome and test.failure is None:
        test.failure = match
    read_failure(job, line, message)
    line.text = message[0] if found[2].startswith("'") else ""  # Other rules read only a message.
    return False


@rule("Error: ", "note: test did not panic")
def returned_error(job: ParsedJob, line: Line) -> bool:
    found = re.match(r"(?:test .* \.\.\. )?(Error: |note: (?=test did not panic))(.+)", line.text)
    test = _test_of(job, line) if found else None
    if not found or not test or test.last_message:
        return False
    lines = panics.message_below(line)
    after = (lines or [line])[-1].below
    if after and " panicked at " in after.text:
        return False  # The test only logged this error.
    place = re.search(r" at (\S+\.rs):(\d{1,9}):\d+$", found[2])
    where = Frame(file=place[1], line=int(place[2])) if place else Frame()
    words = found[2][: place.start()] if place else found[2]
    test.last_message = panics.describe([words, *(each.text for each in lines)], where, "Error")
    if test.outcome and test.failure is None:
        test.failure = test.last_message
    job.process(line.stream).message_until = (lines or [line])[-1].number
    return False


@rule("failures:")
def summary(job: ParsedJob, line: Line) -> bool:
    """Read the list of failed tests. With `--nocapture` their results may not be on their lines."""
    process = job.process(line.stream)
    if line.text != "failures:" or process.runner is not RUNNER:
        return False
    process.current = None
    for each in line.following(MAX_LISTED):
        if each.text and (not each.indented or each.text.startswith(_AFTER_LIST)):
            break
        if each.text:
            _fail(job, each, each.text)
    return True


@rule("test result: ")
def totals(job: ParsedJob, line: Line) -> bool:
    process = job.process(line.stream)
    if line.text.startswith("test result: ") and process.runner is RUNNER:
        for name in list(process.running):
            job.skip_test(process, name)  # It panicked as it should, and its result was not read.
        process.runner = process.current = None
    return _is_under_nextest(job, line)


@rule("process didn't exit successfully: ")
def death(job: ParsedJob, line: Line) -> bool:
    found = _DEATH.search(line.text)
    if not found or job.process(line.stream).runner is not RUNNER:
        return False
    signal = found[1] or results.signal_of(found[2])
    if name := _unfinished_above(line):
        test = _fail(job, line, name)
        results.claim_errors_above(job, line, test)
        if signal and test.outcome is not TestOutcome.CRASHED:
            results.crash(test, signal, line.text)
    elif signal and not any(test.outcome is TestOutcome.CRASHED for test in job.failed_tests[-1:]):
        # Several tests were running, and the harness does not say which.
        job.record(line, failures.crash(signal, line.text))
    return True
