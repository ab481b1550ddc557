"""GoogleTest: plain, brief, typed, shuffled and repeated."""

import re
from dataclasses import replace

from bot.logs import failures
from bot.logs.frames import Frame
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.matches import ErrorMatch
from bot.logs.parsers.gpu_runtime import read_failure
from bot.logs.records import Process, TestExecution
from bot.logs.runners import results
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.runners.options import has, without
from bot.logs.scanner import rule
from bot.models.invocations import UNKNOWN, Invocation

MAX_MESSAGE = 60
MAX_OUTPUT = 40
"""A tool's error is looked for in this many lines of a test's output above its failure."""
MAX_FROM_OUTPUT = 6

_RESULT = regex(r"\[ {1,7}(RUN|OK|FAILED|SKIPPED) {1,6}\] +(\w[\w/:<>*-]*+\.[\w/.:<>*-]++)")
_FAILURE = regex(
    r"(?:.* (?=/|\.\./|unknown file))?"  # The test's output may have ended with no newline.
    r"(?:unknown file|(\S[^:]*+(?::[\\/][^:]*+)?):(\d{1,9})): Failure$"
    r"|(?:unknown file|(\S[^(]*+)\((\d{1,9})\)): error: "
    r"(?=Expected|Value of|Failed$|The diff|SEH|C\+\+)"
)
_SEED = regex(r"with a seed of (\d{1,10})")
_SHARD = regex(r"This is test shard (\d{1,6}) of (\d{1,6})")
_TOTAL = regex(r"\[=++\] (\d{1,9}) tests? from ")
_ANNOUNCED = regex(r"Running (\d{1,9}) tests? from ")
SHARD_VARIABLES = ("GTEST_SHARD_INDEX", "GTEST_TOTAL_SHARDS", "GTEST_SHARD_STATUS_FILE")
REPORT_VARIABLES = ("GTEST_OUTPUT", "GTEST_STREAM_RESULT_TO", "XML_OUTPUT_FILE")
_DEATH = "[  DEATH   ]"
_TOOL_ERROR = regex(r"\S+:\d+:\d+: (?:fatal )?error: ")
_NEAR = regex(r"The difference between (.+) is \S++ which exceeds (.+), where$")
_VALUES = ("Which is:", "Actual:", "Google Test trace", "With diff:", "Stack trace:")


def _variables(selection: Selection) -> tuple[tuple[str, str], ...]:
    """Give a selection as variables. Each has a flag of the same name in lower case."""
    chosen = {}
    if selection.only:
        # A filter has no escapes, and these characters would split it or act as wildcards.
        chosen["GTEST_FILTER"] = ":".join(re.sub("[-:*]", "?", name) for name in selection.tests)
    if selection.seed is not None:
        chosen |= {"GTEST_SHUFFLE": "1", "GTEST_RANDOM_SEED": str(selection.seed)}
    if selection.repeat > 1:
        chosen["GTEST_REPEAT"] = str(selection.repeat)
    return tuple(chosen.items())


def _select(invocation: Invocation, selection: Selection) -> Invocation:
    """Select tests. They keep their order under any filter, in a shuffle with one seed too."""
    chosen = dict(_variables(selection))
    # A shard takes every nth test that passes the filter, so it could skip the selected ones.
    dropped = (*chosen, *REPORT_VARIABLES, *(SHARD_VARIABLES if "GTEST_FILTER" in chosen else ()))
    flags = (
        "--gtest_shuffle" if name == "GTEST_SHUFFLE" else f"--{name.lower()}={value}"
        for name, value in chosen.items()
    )
    kept = without(invocation.arguments, flags=[f"--{name.lower()}" for name in dropped])
    environment = tuple(each for each in invocation.environment if each[0] not in dropped)
    return replace(invocation, arguments=(*kept, *flags), environment=environment)


def _name_tests(invocation: Invocation) -> Invocation:
    return replace(invocation, arguments=without(invocation.arguments, flags=("--gtest_brief",)))


def _symbol(name: str) -> str:
    """Convert `Sizes/Sort/0.Small/1` to `Sort_Small_Test`, the class that holds the test's body."""
    suite, _, test = name.partition(".")
    suites = [part for part in suite.split("/") if not part.isdecimal()] or [suite]
    return f"{suites[-1]}_{test.partition('/')[0]}_Test"


RUNNER = TestRunner(
    name="gtest",
    select=_select,
    variables=_variables,
    markers=(b"[ RUN      ] ", b"_ZN7testing8UnitTest3Run", b"libgtest"),
    name_tests=_name_tests,
    symbol=_symbol,
    fails_with=(1,),
    shuffles_on_request=True,
    reports_once=True,
)


@rule("[ RUN ", " OK ] ", " FAILED  ] ", " FAILED ] ", " SKIPPED ] ")
def result(job: ParsedJob, line: Line) -> bool:
    found = _RESULT.search(line.text)
    if not found:
        return False
    word, name = found.groups()
    process = job.process(line.stream)
    process.message_until = 0
    if process.stopped and word in ("OK", "FAILED") and name not in process.failed:
        process.stopped = False  # The tests that were skipped had their own reasons.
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


@rule(": Skipped\n")
def skipped(job: ParsedJob, line: Line) -> bool:
    """`--gtest_fail_fast` skips every test after the first failure, and gives no reason."""
    process = job.process(line.stream)
    if len(process.failed) == 1 and process.previous in process.failed:
        said = next((each.text for each in line.following(1)), "")
        process.stopped = not said or said.startswith("[") or said.endswith(": Skipped")
    return False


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
    process = _brief_process(job, line)
    body = [line.text[found.end() :]] if found.end() < len(line.text) else []
    last = line
    child_output: list[str] = []
    for each in line.following(MAX_MESSAGE):
        if each.text.startswith(_DEATH):
            child_output.append(each.text)
            continue
        if each.text.startswith(("[ ", "[--", "[==", "=========")) or _FAILURE.match(each.text):
            break
        if child_output:
            continue
        if each.text:
            body.append("  " * each.indented + each.text)
            last = each
    process.message_until = last.number
    # With --gtest_brief the test is named only when it ends.
    test = process.current or _begin_brief_test(job, process)
    said = "".join(body[:1])
    if "generate new fatal failures" not in said:  # This only passes on a helper's failure.
        is_thrown = said.startswith(("C++ exception", "Unknown C++ exception"))
        results.note_place(test, "an exception" if is_thrown else found[0], is_apart=is_thrown)
    if test.failure is None:
        number = found[2] or found[4]
        where = Frame(file=found[1] or found[3], line=int(number) if number else None)
        test.line = line.number
        test.failure = _with_output(_describe(body, where), line, child_output)
        read_failure(job, line, body)
    return not body or found.end() == len(line.text) or not body[0].startswith("C++")


def _brief_process(job: ParsedJob, line: Line) -> Process:
    """Give a failure's process. With `--gtest_brief`, only its command shows that one began."""
    process = job.process(line.stream)
    if process.current is None and process.launch and process.outer_test is None:
        launch = job.echoes.above(line)
        if launch is not process.launch and launch.program and process.used:
            return job.begin_process(line.stream)
    return process


def _begin_brief_test(job: ParsedJob, process: Process) -> TestExecution:
    """Begin a test at its failure. A fault that CTest's test holds so far is this test's own."""
    test = job.begin_test(process, "", RUNNER)
    fault, outer = process.fault, process.outer_test
    # A fault with no frame of the project's is known by CTest's name for the test, and keeps it.
    if fault and outer and fault.test is outer and not fault.match.keyed_by_test:
        outer.errors.pop(fault.match.key, None)
        fault.test, test.errors[fault.match.key] = test, fault
    return test


def _with_output(match: ErrorMatch, failure: Line, child_output: list[str]) -> ErrorMatch:
    """Add what explains a failure: a death test's output, or the error of a tool that it ran."""
    message = (match.excerpt or "").split("\n")
    if child_output:
        said = (f"  {text.removeprefix(_DEATH).strip()}" for text in child_output)
        lines = [*message[:MAX_FROM_OUTPUT], *[t for t in said if t.strip()][-MAX_FROM_OUTPUT:]]
    else:
        lines = [*_tool_error(failure), *message]
    return replace(match, excerpt="\n".join(lines))


def _tool_error(failure: Line) -> list[str]:
    """Find an error in a compiler's form, as FileCheck's is, that the test printed just before."""
    if b"error: " not in failure.bytes_before(MAX_OUTPUT * 200):
        return []
    below: list[str] = []
    for line in failure.preceding(MAX_OUTPUT):
        if line.text.startswith(("[ ", "[--", "[==")) or _FAILURE.match(line.text):
            break
        if _TOOL_ERROR.match(line.text):
            quoted = [text for text in below[-1:] if not re.match(r"\S+:\d+:", text)]
            return [line.text, *quoted]
        below.append(line.text)
    return []


def _describe(message: list[str], where: Frame) -> ErrorMatch:
    first = message[0].strip() if message else ""
    if first.startswith("C++ exception with description"):
        text = first.partition('"')[2].partition('" thrown in')[0]
        return failures.exception([f"Exception: {text}", *message[1:]], where)
    lines = [text.strip() for text in message if not text.strip().startswith(_VALUES)]
    length = 3 if first.startswith("Expected equality") else 1
    what = " ".join(lines[:length]).partition(", actual:")[0]
    return failures.assertion(what, message, where, shown=_check(lines))


def _check(lines: list[str]) -> str:
    """Put a check back together from a message's lines, which hold none of the values it met."""
    first, second, third = (*lines, "", "", "")[:3]
    if first.startswith("Expected equality") and third:
        return f"{second} == {third}"
    if first.startswith("Value of: "):
        value, expected = first.removeprefix("Value of: "), second.removeprefix("Expected: ")
        if expected == "false":
            return f"!({value})"
        return value if expected in ("true", second) else f"{value} (expected: {expected})"
    if second.startswith("To be equal to: "):  # GoogleTest 1.8.0 words an equality this way.
        return f"{first.removeprefix('Expected: ')} == {second.removeprefix('To be equal to: ')}"
    if near := _NEAR.match(first):
        return f"{near[1]} differ by at most {near[2]}"
    if first == "Failed":  # `FAIL()` and `ADD_FAILURE()` have only the message that follows.
        return second
    return first.removeprefix("Expected: ").partition(", actual:")[0]


@rule(
    "[==========] Running", "Google Test filter = ", "Randomizing tests", "Repeating all tests",
    "This is test shard ",
)  # fmt: skip
def banner(job: ParsedJob, line: Line) -> bool:
    before = job.process(line.stream)
    process = results.launch(job, line, RUNNER)
    settings = process.settings or Invocation()
    if (
        "Repeating all tests" in line.text
        and process is not before
        and "iteration 1)" not in line.text
    ):
        process.first_iteration = before.first_iteration or before
        process.tool, process.settings = before.tool, before.settings
        if process.launch and process.launch is before.launch:
            process.launch.processes -= 1
        process.launch = before.launch
    elif "filter = " in line.text and UNKNOWN not in line.whole:
        pattern = line.whole.partition("filter = ")[2]
        process.settings = replace(settings, arguments=(f"--gtest_filter={pattern}",))
    elif shard := _SHARD.search(line.text):
        values = (str(int(shard[1]) - 1), shard[2])
        process.settings = replace(
            settings, environment=tuple(zip(SHARD_VARIABLES, values, strict=False))
        )
    elif seed := _SEED.search(line.text):
        job.seed = process.seed = int(seed[1])
    elif "] Running" in line.text:  # This line is left out with `--gtest_brief`.
        process.names_all_from = 0
        process.announced = int(count[1]) if (count := _ANNOUNCED.search(line.text)) else None
        job.listings.begin(RUNNER, process)
    return True


@rule(" test suite ran.", " test suites ran.", " test case ran.", " test cases ran.")
def totals(job: ParsedJob, line: Line) -> bool:
    """End a program. With `--gtest_brief`, the next one has no banner to do that."""
    if not line.text.startswith("[==========] "):
        return False
    process = job.process(line.stream)
    total = _TOTAL.match(line.text)
    named = len(process.ran) if process.awaits_totals is RUNNER else 0
    job.listings.end(RUNNER, process, whole=bool(total and named >= int(total[1])))
    process = process if process.began else _brief_process(job, line)
    job.find_launch(process)
    process.runner, process.used = RUNNER, True
    process.finished = bool(total and int(total[1]))
    process.announced = int(total[1]) if total else process.announced
    repeats = any(has(each.arguments, "--gtest_repeat") for each in process.commands)
    if not (process.began or process.outer_test or repeats) and not any(
        each.text.endswith("listed below:") for each in line.following(3)
    ):
        job.begin_process(line.stream)
    return False
