"""Teuchos, the unit test harness of Trilinos. A test is spelled `Group_test_UnitTest`."""

import re
from dataclasses import replace
from itertools import takewhile

from bot.logs.frames import Frame
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.parsers.gpu_runtime import read_failure
from bot.logs.records import TestExecution
from bot.logs.runners import outputs, results
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.scanner import rule
from bot.models.invocations import Invocation

MAX_MESSAGE = 30
MAX_LISTED = 10_000

_START = regex(r"(?:^|\s)\d+\. (\S+_UnitTest) \.\.\.")
_FAILED = regex(r"\[FAILED\] +(?:\([^)]*\) +)?(\S+_UnitTest)")
_CHECK = regex(r"(.*?)(?: ?: )?(?:FAILED ==> (\S+):(\d{1,9})|(?<=: )(?:FAILED|failed!)$)")
_RANK = regex(r"^p=\d+ \| ?")


def _select(invocation: Invocation, selection: Selection) -> Invocation | None:
    """Select by the first and last words of the names, which do not show where the group ends."""
    if selection.repeat > 1:
        return None
    words = [name.removesuffix("_UnitTest").split("_") for name in selection.only]
    groups, tests = {each[0] for each in words}, {each[-1] for each in words}
    flags = [f"--group-name={groups.pop()}*"] if len(groups) == 1 else []
    flags += [f"--test-name=*{tests.pop()}"] if len(tests) == 1 else []
    return replace(invocation, arguments=(*invocation.arguments, *flags))


RUNNER = TestRunner(name="teuchos", select=_select, reports_once=True)


def _text(line: Line) -> str:
    return _RANK.sub("", line.text).strip()


def _running(job: ParsedJob, line: Line) -> TestExecution | None:
    test = job.process(line.stream).current
    return test if test and test.runner is RUNNER else None


@rule("Running unit tests ...")
def banner(job: ParsedJob, line: Line) -> bool:
    if _text(line) == "Running unit tests ...":
        results.launch(job, line, RUNNER)
    return False


@rule("_UnitTest ...")
def start(job: ParsedJob, line: Line) -> bool:
    found, process = _START.search(line.text), job.process(line.stream)
    if found and found[1] not in process.failed:
        job.begin_test(process, found[1], RUNNER)
    return False


@rule("[Passed]")
def passed(job: ParsedJob, line: Line) -> bool:
    if test := _running(job, line):
        job.pass_test(test.process, test.name)
    return test is not None


@rule("FAILED ==> ", " : FAILED", ": failed!")
def check(job: ParsedJob, line: Line) -> bool:
    found = _CHECK.match(_text(line))
    process = job.process(line.stream)
    test = _running(job, line)
    if not found or not test:
        return False
    if test.last_message is None:
        where = Frame(file=found[2], line=int(found[3])) if found[2] else Frame()
        words = found[1] or _text(line.above or line)
        if words.startswith("<= "):  # A check of a relative error takes three lines.
            words = " ".join([*(_text(each) for each in list(line.preceding(2))[::-1]), words])
        test.last_message = results.assertion([words], where, re.sub(r" = \S+", "", words))
        process.message_until = line.number
    return False


@rule("*** Caught ")
def caught(job: ParsedJob, line: Line) -> bool:
    found = re.search(r"Caught (?:standard std::exception of type '(.+)'|an? .*)", line.text)
    test = _running(job, line)
    if not found or not test:
        return False
    below = line.following(MAX_MESSAGE)
    lines = list(
        takewhile(lambda each: not re.search(r"\[(?:FAILED|Passed)|_UnitTest", each.raw), below)
    )
    texts = [text for text in map(_text, lines) if text and not text.startswith("Throw number")]
    place = re.fullmatch(r"(\S+):(\d{1,9}):", texts[0]) if texts else None
    where = Frame(file=place[1], line=int(place[2])) if place else Frame()
    texts = texts[1:] if place else texts
    condition = [text for text in texts if text.startswith("Throw test that evaluated")]
    message = [*(text for text in texts if text not in condition), *condition] or [found[0]]
    name = (found[1] or "Exception").rpartition("::")[2]
    match = results.exception([f"{name}: {message[0]}", *message[1:]], where)
    test.last_message = test.last_message or match
    test.process.message_until = (lines or [line])[-1].number
    read_failure(job, line, message)
    return True


@rule("[FAILED] ")
def failed(job: ParsedJob, line: Line) -> bool:
    found = _FAILED.search(line.raw)
    if not found:
        return False
    test = _fail(job, line, found[1])
    place = re.match(r"Location: (\S+):(\d{1,9})", _text(line.below or line))
    if test.failure is None:
        above = line.preceding(outputs.MAX_TAIL)
        printed = list(takewhile(lambda each: "_UnitTest" not in each.text, above))[::-1]
        outputs.keep(job, test, printed)
        note = next((_text(each) for each in printed if "failed on processes" in each.text), None)
        advice = "It failed on other ranks. --output-to-root-rank-only=-1 shows their output."
        test.failure = results.verdict(RUNNER, note, advice) if note else None
    if place and test.failure and not test.failure.file:
        test.failure = replace(test.failure, file=place[1], line=int(place[2]))
    return True


def _fail(job: ParsedJob, line: Line, name: str) -> TestExecution:
    test = results.fail(job, line, name, RUNNER)
    results.share_verdict_of_program(test)
    return test


@rule("The following tests FAILED:")
def summary(job: ParsedJob, line: Line) -> bool:
    """Read the list of failed tests, whose heading CTest would take for its own."""
    listed = False
    for each in line.following(MAX_LISTED):
        if found := _START.search(each.text):
            _fail(job, each, found[1])
            listed = True
        elif each.text:
            break
    return listed
