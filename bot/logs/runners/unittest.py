"""Python's unittest. A test is spelled as its heading spells it: `test_x (module.Class)`."""

import re
from dataclasses import replace

from bot.logs import failures
from bot.logs.frames import Frame
from bot.logs.job import ParsedJob
from bot.logs.lines import Line
from bot.logs.records import Process, TestExecution
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.scanner import rule
from bot.logs.tracebacks import EXCEPTION_LINE, innermost, python_frame
from bot.models.invocations import Invocation

MAX_TRACEBACK = 500

_NAME = r"(\w++ \([\w.]++\))"
_PROGRESS = re.compile(rf"{_NAME} \.\.\.(?: (ok|FAIL|ERROR|skip|expected failure)\b)?")
_HEADING = re.compile(rf"(?:FAIL|ERROR)(?: \[[\d.]+s\])?: {_NAME}")
_ANY_NAME = re.compile(r"(?:\w++\.)*+[A-Z]\w++(?:: |$)")


def _select(invocation: Invocation, selection: Selection) -> Invocation:
    name = selection.tests[-1].partition(" (")[0].rpartition(".")[2]
    return replace(invocation, program="python", arguments=("-m", "unittest", "-k", name))


RUNNER = TestRunner(name="unittest", select=_select)


@rule(") ...")
def progress(job: ParsedJob, line: Line) -> bool:
    found = _PROGRESS.match(line.text)
    if not found:
        return False
    name, word = found.groups()
    process = job.process(line.stream)
    # A test that printed something has its result on a line of its own. Failures are listed later.
    if process.current is not None and process.current.runner is RUNNER:
        job.skip_test(process, process.current.name)
    if word == "ok":
        job.pass_test(process, name)
    elif word in ("FAIL", "ERROR"):
        job.fail_test(process, name, RUNNER, line.number)
    elif word:
        job.skip_test(process, name)
    else:
        job.begin_test(process, name, RUNNER)
    return bool(word)


@rule("FAIL: ", "ERROR: ", "FAIL [", "ERROR [")
def heading(job: ParsedJob, line: Line) -> bool:
    found = _HEADING.match(line.text) or _nose_heading(line)
    if not found:
        return False
    process = job.process(line.stream)
    test = _named_by_absl(process, found[1]) or job.fail_test(
        process, found[1], RUNNER, line.number
    )
    frames: list[Frame] = []
    message: list[str] = []
    last = line
    for each in line.following(MAX_TRACEBACK):
        if each.text.startswith("=" * 40) or (message and each.text.startswith("-" * 40)):
            break
        last = each
        if frame := python_frame(each.text):
            frames.append(frame)
            message = []
        elif message or (not each.indented and _is_exception(each.text, frames)):
            message.append(each.text)
    process.current, process.until = test, last.number
    if message and test.failure is None:
        test.line = line.number
        test.failure = failures.exception(message, innermost(frames))
    return True


def _is_exception(text: str, frames: list[Frame]) -> bool:
    """Whether the text is an exception. Below a traceback's frames, it can have any name."""
    return bool(EXCEPTION_LINE.match(text) or (frames and _ANY_NAME.match(text)))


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
