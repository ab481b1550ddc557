"""cargo-nextest, which runs each Rust test in a process of its own. `cargo` reads the panics."""

import re
from dataclasses import replace
from itertools import takewhile

from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.records import TestExecution
from bot.logs.runners import outputs, results
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.runners.options import split_at, without
from bot.logs.scanner import rule
from bot.models.findings import TestOutcome
from bot.models.invocations import Invocation

MAX_OUTPUT = 500

_STATUS = (
    r"(?:TRY \d+ )?([A-Z][A-Z+-]+(?: [A-Z+]+)*)(?: \d+(?:/\d+)?)? \[[ >\d.]{7,}s?\] "
    r"(?:\[ *\d+(?:/\d+)?\] )?(?:\([ \d/─-]+\) )?(\S+ .+)"
)
_HEADING = regex(r"[-─]{3,4} (?:TRY \d+ )?(?:STDOUT|STDERR|OUTPUT): {2,}(\S+ .+?)(?: ---)?$")
_FILTERS = ("-E", "--filterset", "--filter-expr", "--partition")
_FAILED = ("FAIL", "XFAIL", "LEAK-FAIL", "LKFAIL", "FAIL + LEAK", "FL+LK", "FLKY-FL")
_SHORT_SIGNALS = ("ABRT", "SEGV", "BUS", "ILL", "FPE", "KILL", "TRAP")
_HARNESS = regex(r"running 1 test|test result: |failures:$|\(test |std(?:out|err) ─|[-─]{3,}")


def _is_command(invocation: Invocation) -> bool:
    return (
        invocation.name.startswith("cargo")
        and "nextest" in invocation.arguments[:2]
        and bool({"run", "r"} & set(invocation.arguments))
    )


def _select(invocation: Invocation, selection: Selection) -> Invocation:
    if not _is_command(invocation):
        arguments = ("nextest", "run", "--workspace", *invocation.arguments)
        invocation = replace(invocation, program="cargo", arguments=arguments)
    own, rest = split_at(invocation.arguments, "--")
    kept = without(
        own, valued=("--retries", "--stress-count", *(_FILTERS if selection.only else ()))
    )
    flags = []
    if selection.repeat > 1:  # If it goes on after a failure, a later pass makes its status 0.
        kept = without(kept, flags=("--no-fail-fast",))
        flags += ["--fail-fast", f"--stress-count={selection.repeat}"]
    names = [re.sub(r"[\\),]", r"\\\g<0>", name).split(" ", 1) for name in selection.only]
    if names:
        flags += ["-E", " | ".join(f"binary_id(={name[0]}) & test(={name[-1]})" for name in names)]
    return replace(invocation, arguments=(*kept, *flags, *rest))


RUNNER = TestRunner(
    name="nextest",
    select=_select,
    is_command=_is_command,
    process_per_test=True,
    runs_programs=True,
)


@rule(" tests across ", " test across ")
def banner(job: ParsedJob, line: Line) -> bool:
    if re.match(r"Starting \d+ tests? across \d+ binar", line.text):
        outputs.end_output(job, line, RUNNER)
        results.launch(job, line, RUNNER)
    return False


@rule(
    *(f"{word} [ " for word in ("PASS", "FAIL", "LEAK", "START", "TIMEOUT", "TMT", "ABORT")),
    *(f"{word} [ " for word in (*_SHORT_SIGNALS, "LK", "-FL", "Summary")),
    "FAIL [1", "TIMEOUT [1", "FLAKY ",
)  # fmt: skip
def status(job: ParsedJob, line: Line) -> bool:
    if line.text.startswith("Summary ["):
        outputs.end_output(job, line, RUNNER)
    found = re.match(_STATUS, line.text)
    if not found:
        return False
    word, name = found.groups()
    process = outputs.end_output(job, line, RUNNER)
    if word == "START":  # With `--no-capture`, the output comes before the result.
        outputs.begin_output(job, line, name, RUNNER)
    elif word in ("PASS", "LEAK", "FLAKY"):
        if word == "FLAKY":
            results.fail(job, line, name, RUNNER)
        job.pass_test(process, name)
    elif word in (*_FAILED, *_SHORT_SIGNALS, "TIMEOUT", "TMT") or word.startswith(("SIG", "ABORT")):
        _fail(job, line, name, word)
    return True


def _fail(job: ParsedJob, line: Line, name: str, word: str) -> None:
    test = results.fail(job, line, name, RUNNER)
    if word in ("TIMEOUT", "TMT") and test.outcome is not TestOutcome.TIMEOUT:
        results.time_out(test, line.text)
    elif word not in _FAILED and test.outcome is TestOutcome.FAILED:
        signal = None if word.startswith("ABORT") else f"SIG{word.removeprefix('SIG')}"
        results.crash(test, signal, line.text)
    outputs.begin_output(job, line, name, RUNNER)
    _note_output(job, line, test)


def _note_output(job: ParsedJob, line: Line, test: TestExecution) -> None:
    def is_output(each: Line) -> bool:
        return not re.match(rf"{_STATUS}|Summary \[|error: test", each.text)

    heading = line.below
    if heading and re.match(r"[-─]{3,4} |std(?:out|err) ─|output ─", heading.text):
        output = list(takewhile(is_output, line.following(MAX_OUTPUT)))
        outputs.keep(job, test, [each for each in output if not _HARNESS.match(each.text)])
    else:
        outputs.end_output(job, line, RUNNER)


@rule(" STDOUT: ", " STDERR: ", " OUTPUT: ", "stdout ─", "stderr ─", "output ─")
def output(job: ParsedJob, line: Line) -> bool:
    """Read a heading over a test's output, where no failure above it has opened that output."""
    process = job.process(line.stream)
    if outputs.open_output(job, line, RUNNER):
        return False
    found = _HEADING.match(line.text)
    if found and process.runner is not RUNNER and found[1] not in job.passed:
        results.fail(job, line, found[1], RUNNER)  # The log begins in the middle of the run.
    name = found[1] if found else process.runner is RUNNER and process.previous
    if name and name in process.failed:
        outputs.begin_output(job, line, name, RUNNER)
    elif name:
        below = takewhile(lambda each: not re.match(_STATUS, each.text), line.following(MAX_OUTPUT))
        job.skip_to = max((each.number for each in below), default=0)  # The test passed.
    return bool(name)
