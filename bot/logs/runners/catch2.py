"""Catch2's and doctest's console reporters, which name only the tests that fail."""

import re
from dataclasses import replace

from bot.logs import failures
from bot.logs.frames import Frame
from bot.logs.job import ParsedJob
from bot.logs.lines import Line
from bot.logs.parsers.gpu_runtime import read_failure
from bot.logs.records import TestExecution
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.scanner import rule
from bot.models.findings import TestOutcome
from bot.models.invocations import Invocation

MAX_MESSAGE = 30
MAX_OUTPUT = 300
"""At most this many lines lie between a test's heading and its first failure."""

_FAILED = re.compile(r"(\S.*?)(?::(\d{1,9})|\((\d{1,9})\)): (?:FAILED:|(?:FATAL )?ERROR: (.+))$")
_SIGNAL = re.compile(r"SIG[A-Z]{3,4}\b")


def _select(invocation: Invocation, selection: Selection) -> Invocation:
    names = ",".join(re.sub(r"[][,*\\]", r"\\\g<0>", name) for name in selection.tests)
    seed = ("--rng-seed", str(selection.seed)) if selection.seed else ()
    return replace(invocation, arguments=(*invocation.arguments, names, *seed))


RUNNER = TestRunner(name="catch2", select=_select)


@rule("Randomness seeded to: ")
def banner(job: ParsedJob, line: Line) -> bool:
    if seed := re.search(r"seeded to: (\d{1,18})", line.text):
        job.seed = job.launch(line.stream).seed = int(seed[1])
    return True


@rule(" is a Catch", "All tests passed (", "[doctest] Status: SUCCESS")
def program(job: ParsedJob, line: Line) -> bool:
    process = job.process(line.stream)
    if line.text.endswith("host application."):
        process.program = process.program or line.text.partition(" is a Catch")[0]
    elif " is a Catch" not in line.text:
        process.used = job.step.did_work = True
        job.step.progress += 1
    return False


@rule(": FAILED:", ": ERROR: ", ": FATAL ERROR: ")
def failure(job: ParsedJob, line: Line) -> bool:
    found = _FAILED.match(line.text)
    if not found or (found[4] and not re.match(r"CHECK|REQUIRE|test case", found[4])):
        return False
    body, last = [found[4]] if found[4] else [], line
    for each in line.following(MAX_MESSAGE):
        if not each.text or each.text.startswith(("=====", "-----")):
            break
        body.append("  " * each.indented + each.text)
        last = each
    process = job.process(line.stream)
    name = _heading(line) or process.previous
    test = job.fail_test(process, name, RUNNER, line.number) if name else None
    test = test or job.begin_test(process, "", RUNNER)
    test.claim_message(last.number)
    if test.failure is None:
        test.line = line.number
        _describe(test, body, Frame(file=found[1], line=int(found[2] or found[3])))
        read_failure(job, line, body)
    return not found[4]


def _heading(line: Line) -> str | None:
    """Find the name of a failure's test. It comes first between two dashed lines, and may wrap."""
    between: list[Line] | None = None
    for each in line.preceding(MAX_OUTPUT):
        if each.text.startswith("TEST CASE:"):
            return each.text.removeprefix("TEST CASE:").strip()
        if each.text.startswith("-" * 40):
            if between:
                indents = [len(part.raw) - len(part.text) for part in between]
                parts = [p.text for p, n in zip(between, indents, strict=True) if n == indents[-1]]
                return " ".join(reversed(parts))
            between = []
        elif between is not None and each.text:
            between.append(each)
        elif _FAILED.match(each.text):
            return None
    return between[0].text if between and len(between) == 1 else None


def _describe(test: TestExecution, body: list[str], where: Frame) -> None:
    text = " ".join(part.strip() for part in body)
    signal = _SIGNAL.search(text)
    if signal and ("fatal error condition" in text or "CRASHED" in text):
        test.outcome = TestOutcome.CRASHED
        test.failure = failures.crash(signal[0], "\n".join(body))
    elif thrown := re.search(r"(?:exception with messages?|THREW exception): (.*)", text):
        test.failure = failures.exception([f"Exception: {thrown[1]}"], where)
    else:
        test.failure = failures.assertion(body[0] if body else "", body, where)
