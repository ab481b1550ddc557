"""GoogleTest: plain, brief, typed, shuffled and repeated."""

import re
from dataclasses import replace

from bot.logs import failures
from bot.logs.context import echoed_program
from bot.logs.frames import Frame
from bot.logs.job import ParsedJob
from bot.logs.lines import Line
from bot.logs.matches import ErrorMatch
from bot.logs.parsers.gpu_runtime import read_failure
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.scanner import rule
from bot.models.invocations import Invocation

MAX_MESSAGE = 60

_RESULT = re.compile(r"\[ {1,7}(RUN|OK|FAILED|SKIPPED) {1,6}\] +(\w[\w/:<>*-]*+\.[\w/.:<>*-]++)")
_FAILURE = re.compile(
    r"(?:.* (?=/|\.\./|unknown file))?"  # The test's output may have ended with no newline.
    r"(?:unknown file|(\S[^:]*+(?::[\\/][^:]*+)?):(\d{1,9})): Failure$"
    r"|(?:unknown file|(\S[^(]*+)\((\d{1,9})\)): error: "
    r"(?=Expected|Value of|Failed$|The diff|SEH|C\+\+)"
)
_SEED = re.compile(r"with a seed of (\d{1,10})")
_VALUES = ("Which is:", "Actual:", "Google Test trace", "With diff:", "Stack trace:")


def _select(invocation: Invocation, selection: Selection) -> Invocation:
    flags = [f"--gtest_filter={':'.join(selection.tests)}"] if selection.tests else []
    if selection.seed is not None:
        flags += ["--gtest_shuffle", f"--gtest_random_seed={selection.seed}"]
    return replace(invocation, arguments=(*invocation.arguments, *flags))


RUNNER = TestRunner(name="gtest", select=_select, reports_once=True)


@rule("[ RUN ", " OK ] ", " FAILED  ] ", " FAILED ] ", " SKIPPED ] ")
def result(job: ParsedJob, line: Line) -> bool:
    found = _RESULT.search(line.text)
    if not found:
        return False
    word, name = found.groups()
    process = job.process(line.stream)
    process.message_until = 0
    if word == "RUN":
        job.begin_test(process, name, RUNNER)
    elif word == "OK":
        job.pass_test(process, name)
    elif word == "SKIPPED":
        job.skip_test(process, name)
    else:
        _name_brief_test(job, line, name)
        job.fail_test(process, name, RUNNER, line.number)
    return True


def _name_brief_test(job: ParsedJob, line: Line, name: str) -> None:
    process = job.process(line.stream)
    if name not in process.running and (test := process.running.pop("", None)):
        test.name, test.previous = name, None
        process.running[name] = test


@rule(": Failure", "): error: ", "file: error: ")
def failure(job: ParsedJob, line: Line) -> bool:
    found = _FAILURE.match(line.text)
    if not found:
        return False
    process = job.process(line.stream)
    body = [line.text[found.end() :]] if found.end() < len(line.text) else []
    last = line
    for each in line.following(MAX_MESSAGE):
        if each.text.startswith(("[ ", "[--", "[==", "=========")) or _FAILURE.match(each.text):
            break
        if each.text:
            body.append("  " * each.indented + each.text)
            last = each
    process.message_until = last.number
    # With --gtest_brief the test is named only when it ends.
    test = process.current or job.begin_test(process, "", RUNNER)
    if test.failure is None:
        number = found[2] or found[4]
        where = Frame(file=found[1] or found[3], line=int(number) if number else None)
        test.line = line.number
        test.failure = _describe(body, where)
        read_failure(job, line, body)
    return not body or found.end() == len(line.text) or not body[0].startswith("C++")


def _describe(message: list[str], where: Frame) -> ErrorMatch:
    first = message[0].strip() if message else ""
    if first.startswith("C++ exception with description"):
        text = first.partition('"')[2].partition('" thrown in')[0]
        return failures.exception([f"Exception: {text}", *message[1:]], where)
    lines = [text.strip() for text in message if not text.strip().startswith(_VALUES)]
    length = 3 if first.startswith("Expected equality") else 1
    return failures.assertion(" ".join(lines[:length]).partition(", actual:")[0], message, where)


@rule("[==========] Running", "Google Test filter = ", "Randomizing tests", "Repeating all tests")
def banner(job: ParsedJob, line: Line) -> bool:
    before = job.process(line.stream)
    process = job.launch(line.stream)
    if (
        "Repeating all tests" in line.text
        and process is not before
        and "iteration 1)" not in line.text
    ):
        process.first_iteration = before.first_iteration or before
        process.tool, process.program = before.tool, before.program
    elif "filter = " in line.text:
        process.test_filter = line.text.partition("filter = ")[2]
    elif seed := _SEED.search(line.text):
        job.seed = process.seed = int(seed[1])
    process.program = process.program or echoed_program(line)
    return True
