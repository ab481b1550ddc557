"""Catch2's and doctest's console reporters, which name only the tests that fail."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, takewhile

from bot.logs import failures
from bot.logs.frames import Frame
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.parsers.gpu_runtime import read_failure
from bot.logs.records import Process, TestExecution
from bot.logs.runners import results
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.runners.options import without
from bot.logs.scanner import rule
from bot.logs.shell.echoes import Launch
from bot.models.invocations import Invocation

MAX_MESSAGE = 30
MAX_OUTPUT = 300
"""At most this many lines lie between a test's heading and its first failure."""

_FAILED = regex(r"(\S.*?)(?::(\d{1,9})|\((\d{1,9})\)): (?:FAILED:|(?:FATAL )?ERROR: (.+))$")
_FAILED_TOTALS = regex(r"(?:\[doctest\] )?test cases: ++\d++ \|.* [1-9]\d*+ failed")
_SIGNAL = regex(r"SIG[A-Z]{3,4}\b")
_REPORTS = ("-r", "--reporter", "-o", "--out")
_SHARDS = ("--shard-count", "--shard-index")
_FLAGS = (
    "-s", "--success", "-a", "--abort", "-b", "--break", "-e", "--nothrow", "-i", "--invisibles",
    "-#", "--filenames-as-tags", "--skip-benchmarks", "--allow-running-no-tests",
)  # fmt: skip
"""These are Catch2's options that take no value."""


def _select(invocation: Invocation, selection: Selection) -> Invocation | None:
    """Select Catch2's tests. With one seed, its random order is the same for any selection."""
    if selection.repeat > 1:
        return None
    kept = without(invocation.arguments, valued=_REPORTS)
    if selection.only:
        kept = without(kept, valued=(*_SHARDS, "-f", "--input-file"))
        escaped = (re.sub(r'[][,*"\\]|^[-~]', r"\\\g<0>", name) for name in selection.tests)
        kept = (",".join(escaped), *_without_names(kept))
    if selection.seed is not None:
        kept = (*without(kept, valued=("--rng-seed",)), "--rng-seed", str(selection.seed))
    return replace(invocation, arguments=kept)


def _without_names(arguments: tuple[str, ...]) -> Iterator[str]:
    """Drop the job's own names and tags. A word after the program's own option is its value."""
    for before, word in pairwise(("", *arguments)):
        is_value = before.startswith("-") and "=" not in before and before not in _FLAGS
        if word.startswith("-") or (is_value and not word.startswith(("[", "~"))):
            yield word


def _select_doctest(invocation: Invocation, selection: Selection) -> Invocation | None:
    if selection.repeat > 1:
        return None
    chosen = {}
    if selection.only:
        escaped = (re.sub(r"[,\\]", r"\\\g<0>", name) for name in selection.tests)
        chosen["test-case"] = ",".join(escaped)
    if selection.seed is not None:
        chosen |= {"order-by": "rand", "rand-seed": str(selection.seed)}
    names = ["reporters", "r", "out", "o", *chosen]
    names += ["tc", "first", "f", "last", "l"] if "test-case" in chosen else []
    spellings = [f"{prefix}{name}" for name in names for prefix in ("-", "--", "-dt-", "--dt-")]
    flags = (f"--{name}={value}" for name, value in chosen.items())
    return replace(invocation, arguments=(*without(invocation.arguments, flags=spellings), *flags))


def _name_tests(invocation: Invocation) -> Invocation:
    """Ask for each test's duration, which `catch2_durations` reads as its name."""
    kept = without(invocation.arguments, valued=("-d", "--durations"))
    return replace(invocation, arguments=(*kept, "--durations", "yes"))


RUNNER = TestRunner(
    name="catch2",
    select=_select,
    markers=(b" host application.", b"_ZN5Catch7Session", b"libCatch2"),
    name_tests=_name_tests,
)
DOCTEST = TestRunner(name="doctest", select=_select_doctest, markers=(b"doctest version is",))


@rule("Randomness seeded to: ")
def banner(job: ParsedJob, line: Line) -> bool:
    if seed := re.search(r"seeded to: (\d{1,18})", line.text):
        job.seed = results.launch(job, line, RUNNER).seed = int(seed[1])
    return True


@rule("[doctest] doctest version is")
def doctest_banner(job: ParsedJob, line: Line) -> bool:
    _begin(job, line).runner = DOCTEST
    return False


def _begin(job: ParsedJob, line: Line) -> Process:
    """Begin a program at a banner that it prints only once it has something to report."""
    process = job.process(line.stream)
    if process.used:
        process = job.begin_process(line.stream, process.outer_test)
    job.find_launch(process)
    return process


@rule(" is a Catch", "All tests passed (", "[doctest] Status: SUCCESS")
def program(job: ParsedJob, line: Line) -> bool:
    process = job.process(line.stream)
    if line.text.endswith("host application."):
        process = _begin(job, line)
        process.launch = Launch(process.commands, line.text.partition(" is a Catch")[0])
    elif " is a Catch" not in line.text:
        if process.finished:  # A program that passes may print nothing but this line.
            process = _begin(job, line)
        job.find_launch(process)
        process.used = process.finished = job.step.did_work = True
        job.step.progress += 1
    return False


@rule("test cases: ")
def totals(job: ParsedJob, line: Line) -> bool:
    if _FAILED_TOTALS.match(line.text):
        job.process(line.stream).finished = True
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
    headed = heading(line)
    name = headed or process.previous
    runner = DOCTEST if found[4] else RUNNER
    test = job.fail_test(process, name, runner, line.number) if name else None
    test = test or job.begin_test(process, "", runner)
    test.claim_message(last.number)
    is_thrown = any("unexpected exception" in text or "THREW" in text for text in body)
    check = "".join(body[:1]) if runner is RUNNER else ""  # doctest's line holds values too.
    place = f"{found[1]}:{found[2] or found[3]}: {check}"
    results.note_place(test, place, is_apart=is_thrown or (bool(headed) and runner is RUNNER))
    if test.failure is None:
        test.line = line.number
        _describe(test, body, Frame(file=found[1], line=int(found[2] or found[3])))
        read_failure(job, line, body)
    return not found[4]


def heading(line: Line) -> str | None:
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
        results.crash(test, signal[0], "\n".join(body))
    elif thrown := re.search(r"(?:exception with messages?|THREW exception): (.*)", text):
        test.failure = failures.exception([f"Exception: {thrown[1]}"], where)
    else:
        what = body[0] if body else ""
        test.failure = failures.assertion(what, body, where, shown=_check(body))


def _check(body: list[str]) -> str:
    """Give the check as written, which Catch2 wraps, or else the message of a `FAIL`."""
    if body and body[0].startswith("explicitly with message"):
        body = body[1:]
    wrapped = takewhile(lambda text: text.startswith(" "), body)
    check = " ".join(text.strip() for text in wrapped) or "".join(body[:1])
    return check.removesuffix(" is NOT correct!")
