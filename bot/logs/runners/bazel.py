"""Bazel's test targets, with the output that `--test_output` prints for each."""

import re
from dataclasses import replace
from itertools import pairwise, takewhile

from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.records import TestExecution
from bot.logs.runners import outputs, results
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.runners.options import split_at, without
from bot.logs.scanner import rule
from bot.models.invocations import Invocation

MAX_CASES = 50
"""At most this many failed test cases are listed between a target and the path of its log."""

_RULE = "=" * 80
_TARGET = r"(@{0,2}[\w.~+-]*//\S*[^\s:])"
_FAILED = regex(rf"(FAIL|TIMEOUT): {_TARGET} (?:\(.*\) )?\((?:see (\S+)|Summary)\)")
_RESULT = regex(rf"{_TARGET} +(?:\([^)]*cached\) +)?(PASSED|FAILED|TIMEOUT|FLAKY)(?:, failed)? in ")
_REPLACED = ("--test_output", "--runs_per_test", "--flaky_test_attempts", "--target_pattern_file")
_SIGNALS = {"(Segmentation fault)": "SIGSEGV", "(Aborted)": "SIGABRT", "(Bus error)": "SIGBUS"}


def _is_command(invocation: Invocation) -> bool:
    return invocation.name in ("bazel", "bazelisk") and "test" in invocation.arguments


def _select(invocation: Invocation, selection: Selection) -> Invocation:
    """Select targets. A test sees only the variables that are passed on to it."""
    arguments = invocation.arguments
    own, patterns = split_at(arguments if "test" in arguments else ("test", *arguments), "--")
    kept = without(own, valued=_REPLACED, flags=("--cache_test_results",))
    if selection.only:
        kept = tuple(word for before, word in pairwise(("", *kept)) if not _is_target(before, word))
    passed_on = (f"--test_env={name}" for name, _ in invocation.environment if "GTEST_" in name)
    runs = (f"--runs_per_test={selection.repeat}",) if selection.repeat > 1 else ()
    flags = ("--test_output=errors", "--nocache_test_results", *passed_on, *runs)
    return replace(
        invocation,
        program=invocation.program or "bazel",
        arguments=(*kept, *flags, *(selection.only or patterns)),
    )


def _is_target(before: str, word: str) -> bool:
    is_value = before.endswith(("platform", "platforms", "toolchains", "_top", "run_under"))
    return not is_value and bool(re.match(r"//|@|:|[\w/.-]*\.\.\.|[\w/]+:[\w*]", word))


RUNNER = TestRunner(
    name="bazel",
    select=_select,
    is_command=_is_command,
    process_per_test=True,
    runs_programs=True,
    lacks_banner=True,
)


@rule("FAIL: //", "FAIL: @", "TIMEOUT: //", "TIMEOUT: @")
def attempt(job: ParsedJob, line: Line) -> bool:
    found = _FAILED.match(line.text)
    if not found:
        return False
    outputs.end_output(job, line, RUNNER)
    test = _fail(job, line, found[2], found[1], found[3])
    if name := next((name for words, name in _SIGNALS.items() if words in line.text), None):
        results.crash(test, name, line.text)
    return True


def _fail(job: ParsedJob, line: Line, target: str, word: str, log: str | None) -> TestExecution:
    test = results.fail(job, line, target, RUNNER)
    if word == "TIMEOUT":
        results.time_out(test, "\n".join(filter(None, (" ".join(line.text.split()), log))))
    elif log and test.verdict and test.verdict.advice:
        advice = "Its output is in that file. Bazel prints it too under --test_output=errors."
        test.verdict = results.verdict(RUNNER, f"{target} FAILED\n{log}", advice)
    return test


@rule("= Test output for ")
def output(job: ParsedJob, line: Line) -> bool:
    found = re.match(rf"=+ Test output for {_TARGET}", line.text)
    if found:
        outputs.begin_output(job, line, found[1], RUNNER)
    return bool(found)


@rule(_RULE)
def end_of_output(job: ParsedJob, line: Line) -> bool:
    test = outputs.open_output(job, line, RUNNER)
    if test is None or line.text != _RULE:
        return False
    if test.outcome and not test.explained_by_output:
        above = takewhile(_is_printed, line.preceding(outputs.MAX_TAIL))
        outputs.keep(job, test, list(above)[::-1])
    process = outputs.end_output(job, line, RUNNER)
    if not test.errors and not test.explained_by_output:
        process.running.pop(test.name, None)  # Its result may come after thousands of others.
    return True


def _is_printed(line: Line) -> bool:
    return "= Test output for " not in line.text and line.text != "-" * 77


@rule(" PASSED in ", " FAILED in ", " TIMEOUT in ", " FLAKY, failed in ")
def result(job: ParsedJob, line: Line) -> bool:
    found = _RESULT.match(line.text)
    if not found:
        return False
    target, word = found.groups()
    process = outputs.end_output(job, line, RUNNER)
    if word != "PASSED":
        below = line.following(MAX_CASES)
        details = takewhile(lambda each: not re.match(_TARGET, each.text), below)
        shown = (
            e.text for e in details if e.text.endswith(".log") or e.text.startswith("FAILED  ")
        )
        log = "\n".join(shown) or None
        test = _fail(job, line, target, word, log)
        test.explained_by_output |= _was_streamed(job)
        test.retrying = word == "FLAKY"
    if word in ("PASSED", "FLAKY"):
        job.pass_test(process, target)
        job.listings.pass_program(target)
        job.listings.hides_programs = True
    return True


def _was_streamed(job: ParsedJob) -> bool:
    """Whether a program's own failures came with no heading, as under `--test_output=streamed`."""
    return any(
        test.runner is not RUNNER and test.process.step is job.step and not test.process.outer_test
        for test in job.failed_tests[-MAX_CASES:]
    )
