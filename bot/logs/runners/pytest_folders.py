"""Reads pytest's results in a folder whose name has a space.

In a job's log such a path looks like words before a path, so these are read only where we ran
the command ourselves.
"""

from collections.abc import Iterable

from bot.logs.job import MAX_PASSED, ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.records import TestExecution
from bot.logs.runners import pytest
from bot.logs.scanner import rule

_RESULT = regex(r"(?![A-Z]++ )([^\s:\[]++ [^:\[]++::.+?) (PASSED|FAILED|ERROR|SKIPPED|XFAIL)\b")


@rule(".py::")
def result(job: ParsedJob, line: Line) -> bool:
    process = job.process(line.stream)
    found = _RESULT.match(line.text)
    if found and process.summary is None and len(process.ran) < MAX_PASSED:
        process.ran.append(found[1])
        if found[2] == "PASSED":
            job.passed[found[1]] = process
    return False


def place_failures(tests: Iterable[TestExecution], passed: Iterable[str]) -> None:
    """Give its path and its turn to each failed test that is known only by its heading."""
    unplaced = [each for each in tests if each.runner is pytest.RUNNER and "::" not in each.name]
    passes = set(passed) if unplaced else set()
    for process in {test.process for test in unplaced}:
        nodes = [(n, node) for n, node in enumerate(process.ran) if node not in passes]
        turns = {pytest.section_name(node): n for n, node in reversed(nodes) if "::" in node}
        for test in unplaced:
            if test.process is process and test.name in turns:
                test.position = turns[test.name]
                test.selector = process.ran[test.position]
