"""Reads the output of a test that is a whole program, which may have a runner of its own."""

from collections.abc import Sequence

from bot.logs.job import ParsedJob
from bot.logs.lines import Line
from bot.logs.records import Process, TestExecution
from bot.logs.runners.base import TestRunner

MAX_TAIL = 100
"""A program that fails says why within this many lines of the end of its output."""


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


def keep(job: ParsedJob, test: TestExecution, printed: Sequence[Line]) -> None:
    """Keep what a failed program printed, in case no rule finds an error in it."""
    if lines := [line for line in printed if line.text]:
        last = lines[-1]
        end = Line(last.block, last.end + 1, last.end + 1)
        job.keep_test_output(test, lines[0].number, end, last.stream)
