"""Reads the names in Catch2's `--durations yes`, the only place where it names a passing test.

A section's line looks like a test's, so these are read only where we ran the command ourselves.
"""

import re

from bot.logs.job import MAX_PASSED, ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.records import Process
from bot.logs.runners import catch2
from bot.logs.scanner import rule

_DURATION = regex(r"\d\.\d{3} s: (.+)")


@rule(" s: ")
def duration(job: ParsedJob, line: Line) -> bool:
    process = job.process(line.stream)
    found = process.runner in (None, catch2.RUNNER) and _DURATION.search(line.raw)
    if not found:
        return False
    name = found[1].strip()
    process.runner = catch2.RUNNER
    failed = process.failed.get(process.previous or "")
    if failed and unwrapped(failed.name) == unwrapped(name):
        failed.selector = name
    elif len(process.ran) < MAX_PASSED:
        process.ran.append(name)
    return True


@rule(": SKIPPED:")
def skip(job: ParsedJob, line: Line) -> bool:
    if line.text.endswith(": SKIPPED:") and (name := catch2.heading(line)):
        job.process(line.stream).skipped.add(name)
    return False


def passed_in(process: Process) -> list[str]:
    if process.runner is not catch2.RUNNER:
        return []
    others = {unwrapped(name) for name in (*process.failed, *process.skipped)}
    return [name for name in process.ran if unwrapped(name) not in others]


def unwrapped(name: str) -> str:
    """Undo what a heading does to a long name: it breaks lines anywhere, and may add a hyphen."""
    return re.sub(r"[\s-]", "", name)
