"""LLVM's lit, with its own shell or an outside one, and FileCheck's errors."""

import re
from dataclasses import replace
from itertools import takewhile

from bot.logs.frames import Frame
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.records import TestExecution
from bot.logs.runners import outputs, results
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.runners.options import any_of, without
from bot.logs.scanner import rule
from bot.models.invocations import Invocation
from bot.models.paths import base_name

MAX_OUTPUT = 5000
MAX_LISTED = 10_000
MAX_NOTES = 8

_STARS = "*" * 20
_RESULT = regex(r"([A-Z]{4,11}): (\S.*) \(\d+ of \d+(?:, \d+ of \d+ attempts)?\)")
_LIST = regex(
    r"(Fail(?:ed|ing)|Unresolved|Timed Out|Unexpected(?:ly Passed| Passing)) Tests \(\d+\):$"
)
_LISTED_AS = {"Timed Out": "TIMEOUT", "Unexpectedly Passed": "XPASS", "Unexpected Passing": "XPASS"}
_STATUS = regex(
    r"(?:Exit Code|(?:# )?error: command failed with exit status): (-?\d{1,10}|0x[\da-f]{8})$"
)
_OWN_LINE = regex(
    r"# |\$ |\+ |--$|(?:: ')?RUN: at line|(?:note|error): command |Command Output \(|Script:$"
    r"|(?:Exit Code|Command|Compiled With|Timeout): |Standard (?:Error|Output):$|.* unexpectedly!$"
)
_FILECHECK = regex(r"(\S.*?):(\d{1,9}):\d+: error: ([\w-]+: .+)")


def _is_lit(invocation: Invocation) -> bool:
    script = next(iter(invocation.arguments), "") if invocation.name.startswith("python") else ""
    return bool(re.fullmatch(r"(?:llvm-)?lit(?:\.py)?", base_name(script) or invocation.name))


def _is_command(invocation: Invocation) -> bool:
    """Whether this is lit, or a build tool with a target that runs it, such as `check-all`."""
    checks = any(word.startswith("check") for word in invocation.arguments)
    return _is_lit(invocation) or (checks and invocation.name in ("ninja", "make", "cmake"))


def _select(invocation: Invocation, selection: Selection) -> Invocation | None:
    if selection.repeat > 1:
        return None
    if not _is_command(invocation):
        invocation = replace(invocation, program="lit", arguments=("-v", "."))
    if not selection.only:
        return invocation
    if not _is_lit(invocation):  # The variable reaches lit through the build tool.
        environment = dict(invocation.environment) | {"LIT_FILTER": any_of(selection.only)}
        return replace(invocation, environment=tuple(environment.items()))
    kept = without(invocation.arguments, valued=("--filter", "--num-shards", "--run-shard"))
    return replace(invocation, arguments=(*kept, f"--filter={any_of(selection.only)}"))


RUNNER = TestRunner(
    name="lit", select=_select, is_command=_is_command, process_per_test=True, runs_programs=True
)


@rule("-- Testing: ")
def banner(job: ParsedJob, line: Line) -> bool:
    if re.match(r"-- Testing: \d+ (?:of \d+ )?tests", line.text):
        results.launch(job, line, RUNNER)
    return False


@rule(" :: ")
def result(job: ParsedJob, line: Line) -> bool:
    if line.text.startswith(_STARS):
        return _failed_output(job, line)
    found = _RESULT.match(line.text)
    if not found:
        return False
    word, name = found.groups()
    process = outputs.end_output(job, line, RUNNER)
    if word in ("FAIL", "UNRESOLVED", "TIMEOUT", "XPASS", "FLAKYPASS"):
        _fail(job, line, name, word)
    if word.endswith("PASS") and word != "XPASS":
        job.pass_test(process, name)
        job.listings.hides_programs = True
    elif word in ("XFAIL", "UNSUPPORTED", "SKIPPED", "EXCLUDED"):
        job.skip_test(process, name)
    return True


def _fail(job: ParsedJob, line: Line, name: str, word: str) -> TestExecution:
    known = name in job.process(line.stream).failed
    test = results.fail(job, line, name, RUNNER)
    if word == "TIMEOUT" and not known:
        results.time_out(test, line.text)
    elif word == "XPASS":
        match = results.assertion(["The test passed, but is marked XFAIL."], Frame())
        advice = "Remove its XFAIL line, or narrow it to where the test still fails."
        test.failure = replace(match, title="Unexpected pass", advice=advice)
    return test


def _output_below(line: Line) -> list[Line]:
    def is_output(each: Line) -> bool:
        return each.text != _STARS and not (" :: " in each.text and _is_heading(each.text))

    return list(takewhile(is_output, line.following(MAX_OUTPUT)))


def _is_heading(text: str) -> bool:
    return text.startswith(_STARS) or bool(_RESULT.match(text))


def _failed_output(job: ParsedJob, line: Line) -> bool:
    found = re.match(r"\*+ TEST '(.+)' FAILED \*", line.text)
    if not found:
        return False
    outputs.end_output(job, line, RUNNER)
    results.fail(job, line, found[1], RUNNER)
    test = outputs.begin_output(job, line, found[1], RUNNER)
    output = _output_below(line)
    limit = next((each.text for each in output if each.text.startswith("Timeout: Reached")), None)
    last_run = _last_run(output)
    job.skip_to = last_run[0].number if last_run else 0
    statuses = [status[1] for each in last_run if (status := _STATUS.match(each.text))]
    name = next(filter(None, map(results.signal_of, statuses)), None)
    if limit:
        results.time_out(test, limit)
    elif name and name != "SIGPIPE" and test.failure is None:
        results.crash(test, name, f"The command died of {name}.")
    printed = [each for each in last_run if "# |" in each.raw or not _OWN_LINE.match(each.text)]
    outputs.keep(job, test, printed)
    if test.verdict and test.verdict.advice and statuses:
        excerpt = f"{test.name} exited with status {statuses[0]}"
        test.verdict = results.verdict(RUNNER, excerpt)
    return True


def _last_run(output: list[Line]) -> list[Line]:
    """Leave out the RUN lines that passed, whose errors the test expects, and the echoed script."""
    start = 0
    for index, each in enumerate(output):
        if each.text.startswith("# RUN: at line"):
            start = index + 2  # The next line is the command.
        elif each.text.startswith(('$ ":" "RUN: at line', "Exit Code: ")):
            start = index
    return output[start:]


@rule(
    "string not found in input", "excluded string found in input", "is not on the line after",
    "is on the same line as previous", "is not on the same line as the",
)  # fmt: skip
def filecheck(job: ParsedJob, line: Line) -> bool:
    found = _FILECHECK.match(line.text)
    if not found:
        return False
    directive = (line.below or line).text.lstrip("/;#! ")
    notes = (each.text for each in line.following(MAX_NOTES))
    shown = takewhile(lambda text: not text.startswith(("Input file", "# ", "--")), notes)
    message = [found[3], *(text for text in shown if text.strip("^~"))]
    match = results.assertion(message, Frame(file=found[1], line=int(found[2])), directive)
    job.record(line, replace(match, title=f"Failed FileCheck line: {directive}"), raised=True)
    return True


@rule("Command Output (std")
def other_output(job: ParsedJob, line: Line) -> bool:
    """Skip what `--show-all` prints for a test that passed or was expected to fail."""
    if job.process(line.stream).runner is RUNNER and (output := _output_below(line)):
        job.skip_to = output[-1].number + 1
    return False


@rule(_STARS)
def end_of_output(job: ParsedJob, line: Line) -> bool:
    if line.text == _STARS and "# |" not in line.raw:
        outputs.end_output(job, line, RUNNER)
    return False


@rule(" Tests (")
def summary(job: ParsedJob, line: Line) -> bool:
    found = _LIST.match(line.text)
    if not found:
        return False
    process = outputs.end_output(job, line, RUNNER)
    # A GoogleTest program fails as numbered shards, but the summary names the tests in them.
    shards = (re.fullmatch(r"(.+/)\d+/\d+", name) for name in process.failed)
    programs_with_shards = tuple({shard[1] for shard in shards if shard})
    for each in line.following(MAX_LISTED):
        if " :: " in each.text and not each.text.startswith(programs_with_shards):
            _fail(job, each, each.text, _LISTED_AS.get(found[1], "FAIL"))
        elif each.text and " :: " not in each.text:
            break
    return True
