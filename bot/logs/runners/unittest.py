"""Python's unittest. A test is spelled as its heading spells it: `test_x (module.Class)`."""

import re
from itertools import pairwise
from string import ascii_letters

from bot.logs import failures
from bot.logs.chains import chain_in, innermost_reason, is_exception
from bot.logs.frames import Frame
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.records import Process, TestExecution
from bot.logs.runners.base import TestRunner
from bot.logs.runners.python_commands import is_unittest, select_in_unittest
from bot.logs.scanner import rule
from bot.logs.tracebacks import innermost, python_frame

MAX_TRACEBACK = 500
MAX_RULER = 300
"""This many bytes above a traceback reach the dashed line under its heading."""

_NAME = r"(\w++ \([\w.]++\))"
_PROGRESS = regex(rf"{_NAME} \.\.\.(?: (ok|FAIL|ERROR|skip|expected failure)\b)?")
_HEADING = regex(rf"(?:FAIL|ERROR)(?: \[[\d.]+s\])?: {_NAME}")


RUNNER = TestRunner(name="unittest", select=select_in_unittest, is_command=is_unittest)


# The lines of apt end in a version and the same dots, and are far commoner.
@rule(") ... ", *(f"{last}) ...\n" for last in ascii_letters))
def progress(job: ParsedJob, line: Line) -> bool:
    found = _PROGRESS.match(line.text)
    if not found:
        return False
    name, word = found.groups()
    process = job.process(line.stream)
    _end_running_test(job, line, process)
    if word:
        _record_result(job, line, name, word)
    else:
        job.begin_test(process, name, RUNNER)
    return bool(word)


def _end_running_test(job: ParsedJob, line: Line, process: Process) -> None:
    """End a test that printed something, whose result is on a line of its own above this one."""
    test = process.current
    if test is not None and test.runner is RUNNER and test.name in process.running:
        above = (each.text for each in line.preceding(3))
        word = next((text for text in above if text in ("ok", "FAIL", "ERROR")), "skip")
        _record_result(job, line, test.name, word)


def _record_result(job: ParsedJob, line: Line, name: str, word: str) -> None:
    process = job.process(line.stream)
    if word == "ok":
        job.pass_test(process, name)
    elif word in ("FAIL", "ERROR"):
        job.fail_test(process, name, RUNNER, line.number)
    else:
        job.skip_test(process, name)


@rule("FAIL: ", "ERROR: ", "FAIL [", "ERROR [")
def heading(job: ParsedJob, line: Line) -> bool:
    found = _HEADING.match(line.text) or _nose_heading(line)
    if found:
        _read_failure(job, line, found[1])
    return bool(found)


@rule("Traceback (most recent call last)")
def bare_heading(job: ParsedJob, line: Line) -> bool:
    """Read a failure whose heading is the test's name alone, as parallel runners print it."""
    if b"-" * 40 not in line.bytes_before(MAX_RULER):
        return False
    above = list(line.preceding(4))
    for name, ruler in pairwise(above[1:]):
        if ruler.text.startswith("=" * 40) and (found := re.match(_NAME, name.text)):
            _read_failure(job, name, found[1])
    return False


def _read_failure(job: ParsedJob, heading: Line, name: str) -> None:
    process = job.process(heading.stream)
    # A test can start another run of unittest, whose totals look like the end of this process.
    test = _named_by_absl(process, name) or job.awaiting_message(name)
    test = test or job.fail_test(process, name, RUNNER, heading.number)
    frames: list[Frame] = []
    message: list[str] = []
    printed: list[str] = []
    last = heading
    for each in heading.following(MAX_TRACEBACK):
        if each.text.startswith("=" * 40) or (message and each.text.startswith("-" * 40)):
            break
        last = each
        printed.append(" " * each.indented + each.whole)
        if frame := python_frame(each.text):
            frames.append(frame)
            message = []
        elif message or (not each.indented and is_exception(each.text, frames)):
            message.append(each.whole)
            if message == ["AssertionError"]:  # A bare `assert` has only its source to show.
                message += [text.strip() for text in printed[-3:] if " assert " in text]
    process.current, process.until = test, last.number
    if message and test.failure is None:
        test.line = heading.number
        outer = failures.exception(message, innermost(frames))
        test.failure = innermost_reason(outer, chain_in(printed))


def _nose_heading(line: Line) -> re.Match[str] | None:
    """Match nose's heading, which only the dashed line under it tells from any other error."""
    found = re.fullmatch(r"(?:FAIL|ERROR): (\w+(?:\.\w+)+)", line.text)
    return found if found and (line.below or line).text.startswith("-" * 40) else None


def _named_by_absl(process: Process, name: str) -> TestExecution | None:
    """Find a failure that absltest already reported in GoogleTest's style, as `Class.test_x`."""
    method, _, path = name.rstrip(")").partition(" (")
    test = process.failed.get(f"{path.removesuffix(f'.{method}').rpartition('.')[2]}.{method}")
    if test is not None:
        test.runner = RUNNER
    return test


@rule(" tests in ", " test in ")
def totals(job: ParsedJob, line: Line) -> bool:
    if not re.match(r"Ran \d+ tests? in ", line.text):
        return False
    process = job.process(line.stream)
    for name in list(process.running):
        job.skip_test(process, name)
    job.step.did_work = True
    job.step.progress += any(each.text.startswith("OK") for each in line.following(3))
    job.begin_process(line.stream, process.outer_test)
    return True
