"""CTest: plain, verbose, parallel and repeated. Each of its tests is a process."""

import re
from dataclasses import replace

from bot.logs import failures
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.matches import ErrorMatch
from bot.logs.records import TestExecution
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.runners.options import has, without
from bot.logs.scanner import rule
from bot.logs.shell.echoes import Launch
from bot.logs.shell.words import ASSIGNMENT, parse
from bot.models.findings import Kind, TestOutcome
from bot.models.invocations import UNKNOWN, Invocation

MAX_VARIABLES = 60

_CHANGE = regex(r"(?:(?:re|un)?set|(?:string|path_list|cmake_list)_(?:ap|pre)pend):")
_START = regex(r"Start +(\d{1,6}): (.+)")
_RESULT = regex(r"(?:\d+/\d+ +)?(?:Test|MemCheck) +#(\d{1,6}): (.+)")
_COUNT = regex(r"(\d{1,9})/(\d{1,9}) ")
_STATUS = regex(
    r"(?:\.| {2})(?: *+(Passed|Not Run \(Disabled\))|\*\*\*(\w[^\d]*+)"
    r"|((?:Subprocess|Child) \w++|Bus error|SIG\w++|Exit code \w++)\s?\*\*\*)"
)
_LISTED = regex(
    r"(\d{1,6}) - (.+) \((Failed|Timeout|SEGFAULT|ILLEGAL|NUMERICAL|OTHER_FAULT|BAD_COMMAND|Not Run"
    r"|INTERRUPT|(?:Subprocess|Child) \w+|Bus error|SIG\w+|Exit code \w+)\)(?: +[\w :;,.-]+)?$"
)
_TOTAL = regex(r"\d++% tests passed.* out of (\d{1,9})")
_SIGNALS = {"segfault": "SIGSEGV", "aborted": "SIGABRT", "illegal": "SIGILL",
            "numerical": "SIGFPE", "bus error": "SIGBUS", "killed": "SIGKILL"}  # fmt: skip
_WORD = regex(r'"(.*?)"(?= "|$)')
_SELECTS = (
    "-R", "--tests-regex", "-E", "--exclude-regex", "-L", "--label-regex", "-LE", "--label-exclude",
    "-I", "--tests-information", "--tests-from-file", "--exclude-from-file",
)  # fmt: skip
_REPORTS = ("--output-junit", "-O", "--output-log")
_REPEATS = ("--repeat", "--repeat-until-fail")
_QUIET = ("-Q", "--quiet", "--progress", "--output-on-failure", "--no-tests", "--rerun-failed")
_DASHBOARD = ("-D", "--dashboard", "-M", "--test-model", "-S", "--script", "--build-and-test")
"""With these, CTest also builds the project or submits the results."""
_CTEST_STREAM = "ctest summary"
"""The process under this made-up stream name is CTest itself, and holds its tests' results."""


def _select(invocation: Invocation, selection: Selection) -> Invocation:
    """Select tests. Each is a process of its own, so neither earlier tests nor a seed matter."""
    names = (re.sub(r"[][.*+?^$()|\\]", r"\\\g<0>", name) for name in selection.tests)
    chosen = ["-R", "|".join(f"^{name}$" for name in names)] if selection.tests else []
    retries = any(re.search("until-pass|after-timeout", word) for word in invocation.arguments)
    replaced = (*_REPORTS, *(_SELECTS if chosen else ()))
    if retries or selection.repeat > 1:  # A retry would hide the failure.
        replaced = (*replaced, *_REPEATS)
    kept = without(invocation.arguments, valued=replaced, flags=(*_QUIET, "-U", "--union"))
    if not any(word.lower() == "memcheck" for word in kept):
        kept = without(kept, valued=("-T", "--test-action"))
    if selection.repeat > 1:
        chosen += ["--repeat", f"until-fail:{selection.repeat}"]
    return replace(
        invocation,
        program=invocation.program or "ctest",
        arguments=(*kept, "--output-on-failure", "--no-tests=error", *chosen),
    )


def _is_command(invocation: Invocation) -> bool:
    named = re.fullmatch(r"ctest\d?(?:\.exe)?", invocation.name)
    return bool(named) and not has(invocation.arguments, *_DASHBOARD, "-N")


def _name_tests(invocation: Invocation) -> Invocation:
    """Show each program's output as it comes, which names its tests when it passes or hangs."""
    hides = ("-Q", "--quiet", "--progress", "--output-on-failure", "-V", "--verbose")
    return replace(invocation, arguments=(*without(invocation.arguments, flags=hides), "-V"))


RUNNER = TestRunner(
    name="ctest",
    select=_select,
    is_command=_is_command,
    name_tests=_name_tests,
    fails_with=(8,),
    process_per_test=True,
    runs_programs=True,
)


@rule("Start ")
def start(job: ParsedJob, line: Line) -> bool:
    found = _START.match(line.text)
    if not found:
        return False
    _keep_output_on_failure(job, line)
    job.end_process(line.stream)
    job.begin_process(found[1], _new_test(job, found[2]))
    return True


def _keep_output_on_failure(job: ParsedJob, line: Line) -> None:
    """Keep what was printed between a failed test's result and this next line of CTest's own."""
    if test := job.process(line.stream).outer_test:
        job.keep_test_output(test, test.line + 1, line)


def _new_test(job: ParsedJob, name: str) -> TestExecution:
    job.step.did_work = True
    return TestExecution(name, RUNNER, job.process(_CTEST_STREAM))


@rule("Test command: ")
def command(job: ParsedJob, line: Line) -> bool:
    """Read a test's command, folder and variables. CTest quotes each argument, and escapes none."""
    program, quote, rest = line.whole.partition("Test command: ")[2].partition(' "')
    process = job.process(line.stream)
    if process.outer_test is not None:
        found = parse([program.replace("\\ ", " "), *_WORD.findall(quote[1:] + rest)])
        process.launch = Launch((_with_settings(found, line),) if found else ())
    return True


@rule("Test timeout computed to be")
def verbose_output(job: ParsedJob, line: Line) -> bool:
    job.process(line.stream).output_from = line.number + 1
    return True


def _with_settings(invocation: Invocation, command: Line) -> Invocation:
    directory, variables = None, {}
    for line in command.following(MAX_VARIABLES):
        if line.text.startswith("Working Directory: "):
            directory = line.text.removeprefix("Working Directory: ")
        elif assigned := line.indented and ASSIGNMENT.fullmatch(line.text):
            # A change to a variable, such as `PATH=path_list_prepend:/x`, is not a value.
            variables[assigned[1]] = UNKNOWN if _CHANGE.match(assigned[2]) else assigned[2]
        elif not line.text.startswith("Environment variable"):
            break
    environment = tuple((variables | dict(invocation.environment)).items())
    return replace(invocation, environment=environment, directory=directory)


@rule("***Failed", "***Exception", "***Timeout", "***Not Run", "***Skipped", "  Passed ")
def result(job: ParsedJob, line: Line) -> bool:
    found = _RESULT.match(line.text)
    status = found and _STATUS.search(found[2])
    if not found or not status:
        return False
    number, name = found[1], found[2][: status.start()].rstrip(". ")
    words = (status[1] or status[2] or status[3]).strip()
    _keep_output_on_failure(job, line)
    # Verbose output starts each line with its test's number. Other output is on the main stream.
    stream = number if number in job.processes or line.stream else ""
    process = job.process(stream)
    test = (
        process.outer_test
        if process.outer_test and process.outer_test.name == name
        else _new_test(job, name)
    )
    process.outer_test = test
    test.explained_by_output |= bool(process.failed) and stream == number
    summary = test.process
    summary.running[name] = test
    if count := _COUNT.match(line.text):
        summary.announced = int(count[2])
        summary.stopped = int(count[1]) < summary.announced  # The next result may undo this.
    if words == "Passed" or "Skipped" in words or "Disabled" in words:
        job.listings.hides_programs |= words == "Passed" and not process.output_from
        if words == "Passed":
            process.finished = True
            job.listings.pass_program(name)
        job.end_process(stream)
        (job.pass_test if words == "Passed" else job.skip_test)(summary, name)
        return True
    _fail(job, line, name, words)
    if process.output_from:
        job.keep_test_output(test, process.output_from, line, number)
    job.end_process(stream)
    job.begin_process(line.stream, test)  # --output-on-failure prints the test's output next.
    return True


@rule("% tests passed", "The following tests FAILED", "Test project ")
def totals(job: ParsedJob, line: Line) -> bool:
    _keep_output_on_failure(job, line)
    if job.process(line.stream).outer_test is not None and not line.stream:
        job.end_process(line.stream)
    if total := _TOTAL.match(line.text):
        process = job.process(_CTEST_STREAM)
        whole = process.awaits_totals is RUNNER and len(set(process.ran)) >= int(total[1])
        job.listings.hides_programs |= not whole
        job.listings.end(RUNNER, process, whole=whole)
    elif line.text.startswith("Test project "):
        process = job.begin_process(_CTEST_STREAM)
        job.listings.begin(RUNNER, process)
        job.find_launch(process)
        own = filter(_is_command, process.commands)
        # Either option finds the build folder from where the job stood.
        if not any(has(each.arguments, "--test-dir", "--preset") for each in own):
            process.settings = Invocation(directory=line.text.removeprefix("Test project "))
    return False


@rule(
    " (Failed)", " (Timeout)", " (SEGFAULT)", " (ILLEGAL)", " (NUMERICAL)", " (OTHER_FAULT)",
    " (BAD_COMMAND)", " (Not Run)", " (Subprocess ", " (Child ", " (Bus error)", " (SIG",
    " (Exit code",
)  # fmt: skip
def listed(job: ParsedJob, line: Line) -> bool:
    found = _LISTED.match(line.text)
    if not found:
        return False
    number, name, words = found.groups()
    if name in job.process(_CTEST_STREAM).failed:
        return True
    # The log lacks the test's result line, but may have its output.
    stream = number if number in job.processes else line.stream
    process = job.processes.get(stream)
    if process and process.outer_test and process.outer_test.name == name:
        process.outer_test.process.running[name] = process.outer_test
    test = _fail(job, line, name, words)
    if process and process.outer_test in (None, test):
        test.explained_by_output = bool(process.failed)
        if process.current is not None:
            process.outer_test = test
            job.end_process(stream)
    return True


def _fail(job: ParsedJob, line: Line, name: str, words: str) -> TestExecution:
    lowered = words.lower()
    outcome, failure = TestOutcome.CRASHED, None
    if lowered.startswith("timeout"):
        outcome = TestOutcome.TIMEOUT
        failure = failures.timeout(line.text)
    elif lowered.startswith(("not run", "bad_command")):
        outcome = TestOutcome.FAILED
        failure = ErrorMatch(
            kind=Kind.TEST_FAILURE,
            title="Tests that could not be run",
            identity=(failures.NOT_RUN,),
            excerpt=line.text,
            advice="CTest found no executable, or a test that this one needs had failed.",
        )
    elif lowered.startswith("failed"):
        outcome = TestOutcome.FAILED
    else:
        signal = next((name for word, name in _SIGNALS.items() if word in lowered), None)
        failure = failures.crash(signal, re.sub(r"\.{4,}", " ", line.text))
    test = job.fail_test(job.process(_CTEST_STREAM), name, RUNNER, line.number, outcome)
    test.failure = failure
    return test
