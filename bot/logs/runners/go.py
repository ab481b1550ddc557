"""`go test`, plain and verbose, and gotestsum's summary. Each package's tests share a process."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

from bot.logs.frames import Frame, backtrace, identity_of
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.matches import ErrorMatch, Strength
from bot.logs.parsers import debuggers
from bot.logs.records import Process, TestExecution
from bot.logs.retries import ran_again
from bot.logs.runners import goroutines, results
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.runners.options import any_of, split_at, without
from bot.logs.scanner import rule
from bot.models.findings import Kind, TestOutcome
from bot.models.invocations import Invocation

MAX_MESSAGE = 60
MAX_RETRIED = 100
"""Only this many of the latest failures are looked for in a package that passes."""

_RESULT = regex(r"--- (PASS|FAIL|SKIP): (\S+) \(\d")
_SUMMARY = regex(r"=== FAIL: (\S+) (\S+) \(")
_PACKAGE = regex(r"(ok|FAIL)\s+(\S+)\s+(?:[\d.]+s|\(cached\))")
_LOGGED = regex(r"([\w.-]+\.go):(\d{1,9}):(?: (.*)|$)")
_COMPLAINT = regex(r"(?i)want|expect|\bgot\b|fail|err|mismatch|unable|cannot|not |!=|race detected")
_DEATH = regex(r"(panic|fatal error): (.+?)(?: \[recovered[^]]*\])?$|(SIG[A-Z]+): [a-z]")


def _is_command(invocation: Invocation) -> bool:
    is_go_test = (invocation.name, *invocation.arguments[:1]) == ("go", "test")
    return is_go_test or invocation.name.endswith(".test")


def _select(invocation: Invocation, selection: Selection) -> Invocation:
    if not _is_command(invocation):
        arguments = ("test", "./...", *invocation.arguments)
        invocation = replace(invocation, program="go", arguments=arguments)
    # Go matches each level of a subtest's name against its own part of the pattern.
    pattern = any_of(selection.only).replace("/", "$/^")
    values = {"run": pattern or None, "count": selection.repeat, "shuffle": selection.seed}
    start = "-" if invocation.name == "go" else "-test."
    flags = {start + name: value for name, value in values.items() if value is not None}
    own, rest = split_at(invocation.arguments, "-args")
    chosen = (f"{name}={value}" for name, value in flags.items())
    return replace(invocation, arguments=(*without(own, valued=flags), *chosen, *rest))


RUNNER = TestRunner(name="go", select=_select, is_command=_is_command, shuffles_on_request=True)


def _package(job: ParsedJob, line: Line) -> Process:
    """Return the running package's process. Go names the package only when it ends."""
    process = job.process(line.stream)
    if process.runner is not RUNNER:
        process.runner, process.suite = RUNNER, ""
    return process


@rule('"Action":"output"')
def event(job: ParsedJob, line: Line) -> bool:
    """Show the other rules only the output that an event of `go test -json` holds."""
    if found := re.search(r'"Output":("(?:[^"\\]|\\.)*+")', line.text):
        with suppress(ValueError):
            line.text = json.loads(found[1]).encode(errors="replace").decode().strip()
    return False


@rule("-test.shuffle ")
def seed(job: ParsedJob, line: Line) -> bool:
    if found := re.fullmatch(r"-test\.shuffle (\d{1,19})", line.text):
        job.seed = _package(job, line).seed = int(found[1])
    return bool(found)


@rule("=== RUN ", "=== CONT ", "=== NAME ")
def running(job: ParsedJob, line: Line) -> bool:
    found = re.match(r"=== \w+ +(\S+)$", line.text)
    if not found:
        return False
    process = _package(job, line)
    # The results of subtests come after the last of them, so keep only those that have printed.
    if (before := process.current) and not before.errors and not before.last_message:
        process.running.pop(before.name, None)
    process.current = process.running.get(found[1]) or job.begin_test(process, found[1], RUNNER)
    process.until = 0
    return True


@rule("--- PASS: ", "--- FAIL: ", "--- SKIP: ")
def result(job: ParsedJob, line: Line) -> bool:
    found = _RESULT.search(line.text)  # The test's output may have ended with no newline.
    if not found or (found.start() and job.process(line.stream).runner is not RUNNER):
        return False
    word, name = found.groups()
    process = _package(job, line)
    if word == "FAIL":
        _fail(job, line, name)
        if (below := line.below) and "_test.go:" not in below.text:
            logged.handler(job, below)  # A helper in another file logged the message.
    else:
        (job.pass_test if word == "PASS" else job.skip_test)(process, name)
    return True


@rule("=== FAIL: ")
def summary(job: ParsedJob, line: Line) -> bool:
    found = _SUMMARY.match(line.text)
    if not found:
        return False
    recent = job.failed_tests[-MAX_RETRIED:]
    if known := next((each for each in recent if each.name == found[2] and each.suite), None):
        _package(job, line).failed[known.name] = known
    _fail(job, line, found[2])
    return True


def _fail(job: ParsedJob, line: Line, name: str) -> TestExecution:
    process = _package(job, line)
    verbose = name in process.running
    test = results.fail(job, line, name, RUNNER, suite=process.suite)
    if not verbose:
        results.claim_errors_above(job, line, test)
    for level in range(1, name.count("/") + 1):
        if parent := process.failed.get(name.rsplit("/", level)[0]):
            parent.explained_by_output = True
            for key, seen in parent.errors.items():
                if seen.match.is_sticky or not seen.kind.is_machine:
                    test.errors.setdefault(key, seen)
    if any(each.name.startswith(f"{name}/") for each in job.failed_tests[-2:]):
        test.explained_by_output = True  # gotestsum lists a test after its subtests.
    if "/" in name:
        results.give_verdict_to(test, name.partition("/")[0])
    test.claim_message(line.number)  # Without `-v`, its messages come next.
    return test


@rule("_test.go:", "testing.go:")
def logged(job: ParsedJob, line: Line) -> bool:
    """Read a test's message. `t.Log` looks like `t.Error`, so the last complaint is the reason."""
    process = job.process(line.stream)
    test = process.current
    found = test and test.runner is RUNNER and _LOGGED.match(line.text)
    if not test or not found:
        return False
    indent = results.indent_of(line)
    below = list(takewhile(lambda e: results.indent_of(e) > indent, line.following(MAX_MESSAGE)))
    message = [text for text in (found[3], *(each.text for each in below)) if text]
    process.until = process.until and (below or [line])[-1].number
    complains = any(_COMPLAINT.search(text) for text in message)
    before = test.last_message
    if message and (complains or not (before and before.assertion)):
        match = _describe(message, Frame(file=found[1], line=int(found[2])))
        test.last_message = replace(match, assertion=complains)
        test.failure = test.last_message if test.outcome is TestOutcome.FAILED else test.failure
        process.message_until = (below or [line])[-1].number
    for seen in test.errors.values():
        seen.raised &= not seen.kind.is_machine  # The test went on, so it only logged this error.
    return False


def _describe(message: list[str], where: Frame) -> ErrorMatch:
    """Describe a message. Testify's has labelled fields, of which `Error:` is the check."""
    start = next(
        (n for n, text in enumerate(message) if re.match(r"Error:(?:\t|\s\s)", text)), None
    )
    if start is None:
        return results.assertion(message, where)
    fields = [text for text in message[start:] if not text.startswith("Test:")]
    lines = [" ".join(text.removeprefix("Error:").split()) for text in fields]
    if lines[0] == "Received unexpected error:" and lines[1:]:
        return results.assertion(lines[1:], where)
    return results.assertion(lines, where)


@rule("panic: ", "fatal error: ", "SIGSEGV: seg", "SIGABRT: abort", "SIGBUS: bus", "SIGILL: ill")
def death(job: ParsedJob, line: Line) -> bool:
    found = _DEATH.match(line.text)
    process = job.process(line.stream)
    if not found or (line.indented and line.number <= process.message_until):
        return False  # A test's message may quote a panic.
    if line.text.startswith("panic: test timed out"):
        return _time_out(job, line)
    stack = goroutines.read(line)
    current = process.current if process.current and process.current.runner is RUNNER else None
    # A test's own panic follows its result. Any other comes from a test that is still running.
    is_own = current and (current.outcome is None or stack.test or "[recovered" in line.text)
    name = current.name if current and is_own else None
    if stack.test and stack.test != (name or "").partition("/")[0]:
        name = stack.test
    if name is None:
        process.current = None if current else process.current
        return False
    # A test may print a panic and pass, so one that is still running fails only with its package.
    process = _package(job, line)
    test = process.running.get(name) or process.failed.get(name)
    process.current = test = test or job.begin_test(process, name, RUNNER)
    test.line, process.until = test.line or line.number, 0
    results.claim_errors_above(job, line, test)
    job.skip_to = stack.last_line + 1
    if signal := found[3] or stack.signal:
        test.outcome = test.outcome and TestOutcome.CRASHED
        test.failure = debuggers.crash(signal, line.text, stack.frames)
        return True
    where = stack.frames[0] if stack.frames else Frame()
    test.failure = results.exception([f"{found[1].capitalize()}: {found[2]}"], where)
    process.message_until = line.number
    line.text = found[2]  # The other rules look for an error in the message.
    return False


@rule("WARNING: DATA RACE")
def race(job: ParsedJob, line: Line) -> bool:
    stack = goroutines.read(line)
    if line.text != "WARNING: DATA RACE" or not stack.frames:
        return False
    where = stack.frames[0]
    match = ErrorMatch(
        kind=Kind.HOST_SANITIZER,
        title=f"Data race in {where.function}",
        identity=(("report", "data race"), *identity_of(where)),
        strength=Strength.SANITIZER,
        excerpt="\n".join([(line.below or line).text, *backtrace(stack.frames)]),
        advice="Two goroutines use this memory with no lock or channel between them.",
    )
    job.record(line, where.locate(match))
    return True


def _time_out(job: ParsedJob, line: Line) -> bool:
    process = job.process(line.stream)
    listed = takewhile(lambda each: each.text, line.following(MAX_MESSAGE))
    names = [found[1] for each in listed if (found := re.match(r"(\S+) \(\d", each.text))]
    if not names and process.current and process.current.outcome is None:
        names = [process.current.name]
    for name in names:
        results.time_out(_fail(job, line, name), line.text)
    return bool(names)


@rule("ok  \t", "FAIL\t", "ok  \\t", "FAIL\\t", "FAIL    ")
def package(job: ParsedJob, line: Line) -> bool:
    found = _PACKAGE.match(line.text)
    if not found:
        return False
    process = _package(job, line)
    if found[1] == "FAIL" and process.current and process.current.outcome is None:
        test = _fail(job, line, process.current.name)  # It died, or it called `os.Exit`.
        if test.failure and test.failure.kind is Kind.CRASH:
            test.outcome = TestOutcome.CRASHED
    for name in [each.name for each in process.running.values() if each.failure]:
        job.skip_test(process, name)
    process.suite, process.current = found[2], None
    for test in process.failed.values():
        # `-count` runs a test again whatever its result, so a pass does not undo a failure.
        test.suite, test.recovered = found[2], False
    if found[1] == "ok":
        job.step.did_work = True  # It is no progress, since Go goes on after a package fails.
        for test in job.failed_tests[-MAX_RETRIED:]:
            passed = test.suite == found[2] and job.passed.get(test.name) is process
            if passed and (test.process is process or ran_again(test, process)):
                test.passed_in, test.recovered = process, True
    job.begin_process(line.stream, process.outer_test)
    return True
