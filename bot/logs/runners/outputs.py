"""Reads the output of a test that is a whole program, which may have a runner of its own."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bot.logs.frames import Frame
from bot.logs.job import ParsedJob
from bot.logs.lines import Line
from bot.logs.records import Process, TestExecution
from bot.logs.runners import results
from bot.logs.runners.base import TestRunner
from bot.logs.tracebacks import python_frame

MAX_TAIL = 40
"""A program that fails says why within this many lines of the end of its output."""
MAX_SHOWN = 8

_FAILED_CHECK = r"(?i)mismatch|assert|\bexpected\b|incorrect|\bwrong\b|\bdiffer| != |not match"
_COMPLAINT = r"(?i)\b(?:errors?|fail\w*|fatal|exception|invalid|cannot|unable|not found)\b"
_SAYS_NOTHING = (
    r"(?i)\b(?:0|no) (?:errors|fail|mismatch)|(?:errors|failed|failures|mismatches) ?[:=] ?0\b"
    r"|\bwarning\b|\bpassed\b|^\W*(?:tests? )?fail(?:ed|ure)?\W*$|unexpectedly!$"
)
_PLACE = r"(\S+\.\w{1,4})(?::(\d{1,9})(?::\d+)?|\((\d{1,9})\)): (.+)"


def begin_output(job: ParsedJob, line: Line, name: str, runner: TestRunner) -> TestExecution:
    """Read the lines below as this test's own process, until `end_output`."""
    host = end_output(job, line, runner)
    test = host.running.get(name) or host.failed.get(name) or job.begin_test(host, name, runner)
    host.current = None
    job.processes[line.stream] = Process(job.step, test)
    return test


def open_output(job: ParsedJob, line: Line, runner: TestRunner) -> TestExecution | None:
    """Return the test of this runner in whose output the line lies."""
    test = job.process(line.stream).outer_test
    return test if test and test.runner is runner else None


def end_output(job: ParsedJob, line: Line, runner: TestRunner) -> Process:
    """End a test's output, if one is open, and return the process of the runner itself."""
    if test := open_output(job, line, runner):
        job.end_process(line.stream)
        job.processes[line.stream] = test.process
    return job.process(line.stream)


def note_last_words(job: ParsedJob, test: TestExecution, output: Sequence[Line]) -> None:
    """Keep what a failed program said, in case no rule finds an error in its output."""
    tail = [line for line in output if line.text][-MAX_TAIL:]
    ending = [line.text for line in tail[-MAX_SHOWN:]]
    if test.failure and test.failure.excerpt and ending != [test.failure.excerpt]:
        test.failure = replace(test.failure, excerpt="\n".join([*ending, test.failure.excerpt]))
    elif test.verdict and ending:
        test.verdict = replace(test.verdict, excerpt="\n".join(ending), advice=None)
    if test.failure or any(python_frame(line.text) for line in tail):
        return
    telling = [line for line in tail if not re.search(_SAYS_NOTHING, line.text)]
    check = next((line for line in telling if re.search(_FAILED_CHECK, line.text)), None)
    first = check or next((line for line in telling if re.search(_COMPLAINT, line.text)), None)
    if first is None:
        return
    place = re.match(_PLACE, first.text)
    where = Frame(file=place[1], line=int(place[2] or place[3])) if place else Frame()
    words = (place[4] if place else first.text).removeprefix("error: ")
    below = [line.text for line in tail[tail.index(first) + 1 :][:MAX_SHOWN]]
    match = results.assertion([words, *below], where)
    # A failed check outweighs a machine's error beside it. Any other complaint may be its echo.
    if not check:
        match = replace(match, title=f"Test failure: {words}", assertion=False).as_secondary()
    job.record(first, match)
