"""`meson test`, with the output that `--print-errorlogs` or `--verbose` shows."""

import re
from dataclasses import replace
from itertools import pairwise, takewhile

from bot.logs.frames import Frame
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.records import TestExecution
from bot.logs.runners import outputs, results
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.scanner import rule
from bot.models.invocations import Invocation

_WORDS = ("OK", "FAIL", "ERROR", "TIMEOUT", "UNEXPECTEDPASS", "EXPECTEDFAIL", "SKIP")
_RESULT = regex(rf"\d+/\d+ +(\S.*?) +(?:({'|'.join(_WORDS)}) +[\d.]+ ?s|RUNNING$)")
_KEPT = ("--setup=", "--wrapper=", "--test-args=", "--timeout-multiplier=")
_RULE = "―" * 70


def _is_command(invocation: Invocation) -> bool:
    return invocation.name in ("meson", "ninja") and "test" in invocation.arguments


def _select(invocation: Invocation, selection: Selection) -> Invocation:
    pairs = pairwise(invocation.arguments)
    kept = [word for pair in pairs if pair[0] in ("-C", "--setup", "-t") for word in pair]
    kept += (word for word in invocation.arguments if word.startswith(_KEPT))
    # The log puts a test's suites before its name, and Meson reads the name as a glob.
    names = (re.sub(r"^\S+ [/-] ", "", name) for name in selection.only)
    globs = (re.sub(r"[*?[]", r"[\g<0>]", name) for name in names)
    runs = (f"--repeat={selection.repeat}",) if selection.repeat > 1 else ()
    arguments = ("test", *kept, "--print-errorlogs", *runs, *globs)
    return replace(invocation, program="meson", arguments=arguments)


RUNNER = TestRunner(
    name="meson",
    select=_select,
    is_command=_is_command,
    process_per_test=True,
    runs_programs=True,
    lacks_banner=True,
)


@rule(*(f" {word}  " for word in _WORDS), " RUNNING  ")
def result(job: ParsedJob, line: Line) -> bool:
    found = _RESULT.match(line.text)
    if not found:
        return False
    name, word = found.groups()
    process = outputs.end_output(job, line, RUNNER)
    if word is None:
        outputs.begin_output(job, line, name, RUNNER)
    elif word == "OK":
        job.pass_test(process, name)
        job.listings.pass_program(name)
        job.listings.hides_programs = True
    elif word in ("SKIP", "EXPECTEDFAIL"):
        job.skip_test(process, name)
    elif name in process.running or name not in process.failed:
        _fail(job, line, name, word)
    return True


def _fail(job: ParsedJob, line: Line, name: str, word: str) -> None:
    test = results.fail(job, line, name, RUNNER)
    status = " ".join(line.text.split())
    if word == "TIMEOUT":
        results.time_out(test, status)
    elif signal := re.search(r"signal \d+ (SIG[A-Z]+)", line.text):
        results.crash(test, signal[1], status)
    elif word == "UNEXPECTEDPASS":
        match = results.assertion(["The test passed, but is marked should_fail."], Frame())
        test.failure = replace(match, title="Unexpected pass", advice="Remove its should_fail.")
    if any("✀" in each.text for each in line.following(2)):
        outputs.begin_output(job, line, name, RUNNER)
    elif (above := next(line.preceding(1), None)) and above.text.startswith(_RULE):
        _keep_output(job, test, above)  # `--verbose` prints the output before the result.


@rule(">>> MALLOC_PERTURB_=", " MALLOC_PERTURB_=")
def command(job: ParsedJob, line: Line) -> bool:
    return line.text.startswith(">>> ")


@rule(_RULE)
def end_of_output(job: ParsedJob, line: Line) -> bool:
    test = outputs.open_output(job, line, RUNNER)
    if test is None:
        return False
    _keep_output(job, test, line)
    outputs.end_output(job, line, RUNNER)
    return True


def _keep_output(job: ParsedJob, test: TestExecution, rule_below: Line) -> None:
    above = takewhile(lambda each: "✀" not in each.text, rule_below.preceding(outputs.MAX_TAIL))
    outputs.keep(job, test, list(above)[::-1])
