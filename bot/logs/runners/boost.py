"""Boost.Test, which names a test on each line that reports a failure."""

import re
from dataclasses import replace
from itertools import takewhile

from bot.logs.frames import Frame
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.parsers.gpu_runtime import read_failure
from bot.logs.records import TestExecution
from bot.logs.runners import results
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.runners.options import split_at, without
from bot.logs.scanner import rule
from bot.models.invocations import Invocation
from bot.models.paths import base_name

MAX_MESSAGE = 20

_PLACE = r"(.+?)(?:\((\d{1,9})\)|:(\d{1,9})): "
_FAILURE = _PLACE + r'(?:fatal )?error(?: ?:)? in "([^"]+)": ?(.*)'
_CHECKPOINT = _PLACE + r'last checkpoint(?:: "(.+)" test entry)?'
_UNIT = regex(r'(Entering|Leaving) test (suite|case) "([^"]+)"')
_SIGNALS = {
    "memory access violation": "SIGSEGV", "signal: SIGABRT": "SIGABRT",
    "signal: illegal": "SIGILL", "signal: integer": "SIGFPE", "signal: floating": "SIGFPE",
}  # fmt: skip


def _select(invocation: Invocation, selection: Selection) -> Invocation | None:
    if selection.repeat > 1:
        return None
    own, rest = split_at(invocation.arguments, "--")
    # Boost adds filters together, and refuses a second seed.
    kept = without(own, valued=("-t", "--run_test") if selection.only else (), flags=("--random",))
    flags = [f"--run_test={name}" for name in selection.only]
    flags += [f"--random={selection.seed}"] if selection.seed else []
    return replace(invocation, arguments=(*kept, *flags, *rest))


RUNNER = TestRunner(name="boost", select=_select, shuffles_on_request=True)


@rule(" test cases...", " test case...", "order is shuffled using seed: ")
def banner(job: ParsedJob, line: Line) -> bool:
    if re.match(r"Running \d+ test cases?\.\.\.", line.text):
        results.launch(job, line, RUNNER)
    elif found := re.search(r"using seed: (\d{1,10})", line.text):
        job.seed = job.process(line.stream).seed = int(found[1])
    return False


@rule("Entering test ", "Leaving test ")
def unit(job: ParsedJob, line: Line) -> bool:
    """Read the start or end of a suite or a test, which `--log_level=test_suite` prints."""
    found = _UNIT.search(line.text)
    if not found:
        return False
    process = job.process(line.stream)
    path = f"{process.suite}/{found[3]}" if process.suite else found[3]
    if found[2] == "suite":
        process.suite = path if found[1] == "Entering" else (process.suite or "").rpartition("/")[0]
    elif found[1] == "Entering":
        job.begin_test(process, path, RUNNER)
    elif path in process.running:
        job.pass_test(process, path)
    return True


@rule('error: in "', 'error in "', 'error : in "')
def failure(job: ParsedJob, line: Line) -> bool:
    found = re.match(_FAILURE, line.text)
    if not found:
        return False
    file, name, words = found.group(1, 4, 5)
    process = job.process(line.stream)
    below = list(takewhile(_continues, line.following(MAX_MESSAGE)))
    last = (below or [line])[-1]
    checkpoint = re.match(_CHECKPOINT, (last.below or last).text)
    # `BOOST_THROW_EXCEPTION` puts its function where the test's name goes.
    if (current := process.current) and current.runner is RUNNER and current.outcome is None:
        name = current.name
    elif "(" in name and checkpoint and checkpoint[4]:
        name = checkpoint[4]
    is_new = name not in process.failed or name in process.running
    test = results.fail(job, line, name, RUNNER)
    results.claim_errors_above(job, line, test)
    test.claim_message(last.number)
    known = not file.endswith("unknown location")
    place = found if known else checkpoint
    where = Frame(file=place[1], line=int(place[2] or place[3])) if place else Frame()
    if is_new and test.verdict and known:
        identity = (*test.verdict.identity, ("file", base_name(file)))
        test.verdict = replace(test.verdict, identity=identity)
    message = [words or "check failed", *(each.text for each in below)]
    _describe(test, message, where)
    compared = re.search(r"\[(\d+) != (\d+)\]", words)
    read_failure(job, line, [*message, " == ".join(compared.groups())] if compared else message)
    line.text = words  # The place before the message would make it look like a compile error.
    return False


def _continues(line: Line) -> bool:
    """Whether a line is more of the message: its context, or a collection's mismatches."""
    starts = ("Failure occurred in", "Mismatch at", "Collections size", "Condition has failed")
    return (
        bool(line.text)
        and (line.indented or line.text.startswith(starts))
        and not re.match(_PLACE, line.text)
    )


def _describe(test: TestExecution, message: list[str], where: Frame) -> None:
    words = message[0]
    if "(timeout while executing" in words:
        results.time_out(test, words)
    elif name := next((name for start, name in _SIGNALS.items() if words.startswith(start)), None):
        results.crash(test, name, words)
    elif test.failure is not None:
        return
    elif thrown := re.match(r"(?:[\w:]+<)*+(?:\w+::)+(\w+)[> ]*: (.*)", words):
        test.failure = results.exception([f"{thrown[1]}: {thrown[2]}", *message[1:]], where)
    else:
        test.failure = results.assertion(message, where, re.sub(r" \[.*\]\.?$", "", words))


@rule(" detected in the test module")
def totals(job: ParsedJob, line: Line) -> bool:
    process = job.process(line.stream)
    process.finished |= process.runner is RUNNER and line.text.startswith("*** ")
    return False


@rule("*** No errors detected")
def success(job: ParsedJob, line: Line) -> bool:
    """End a program that passed. Any failures that it printed were declared as expected."""
    process = job.process(line.stream)
    if process.runner is RUNNER:
        if process.failed:
            job.failed_tests[:] = [each for each in job.failed_tests if each.process is not process]
            process.failed.clear()
        process.used = process.finished = True
        job.step.progress += 1
    return False
