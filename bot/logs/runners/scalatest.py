"""ScalaTest's console reporter, under Maven, sbt or its own runner."""

import re
from dataclasses import replace

from bot.logs import failures
from bot.logs.frames import Frame
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.matches import ErrorMatch
from bot.logs.runners import java_builds, results
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.runners.options import without
from bot.logs.scanner import rule
from bot.logs.tracebacks import own_java_frame
from bot.models.invocations import Invocation

MAX_TRACE = 400

_FAILED = regex(
    r"- (.+) \*\*\* FAILED \*\*\*|(\S+) \*\*\* ABORTED \*\*\*|\*\*\* RUN ABORTED \*\*\*"
)
_DURATION = regex(r" \(\d+ (?:millisecond|second|minute|hour)[\w ,]*\)$")
_SUITE = r"[A-Z]\w*(?:Suite|Spec|Tests?):$"
_PLACE = regex(r" ?\((\w+\.scala):(\d{1,9})\)$")
_EXCEPTION = regex(r"(?:^|(?<=: ))(?:[a-z]\w*+\.)++[A-Z][\w$]*+(?=: |:?$)")
_AFTER_MESSAGE = regex(
    rf"- |{_SUITE}|Run completed|\*\*\* |\d\d/\d\d/\d\d |\[?(?:INFO|WARN|ERROR|DEBUG)\b"
    r"|.* \*\*\* (?:FAILED|ABORTED)"
)
_FRAMEWORKS = ("at org.scalatest.", "at org.scalactic.", "at org.apache.spark.", "at sbt.")


def _is_command(invocation: Invocation) -> bool:
    return invocation.name == "sbt" or java_builds.is_maven(invocation)


def _select(invocation: Invocation, selection: Selection) -> Invocation | None:
    """Select by a part of the name, since the log leaves out the subject that a spec puts first."""
    suites = [name for name in selection.only if re.match(rf"(?:\w+\.)*{_SUITE}", f"{name}:")]
    tests = [name for name in selection.only if name not in suites]
    if invocation.name == "sbt":
        if selection.repeat > 1 or any('"' in name or "\\" in name for name in tests):
            return None
        words = ["testOnly", *(f"*{name}" for name in suites)] if suites else ["testOnly *"]
        words += ["--", *(f'-z "{name}"' for name in tests)] if tests else []
        return replace(invocation, arguments=(" ".join(words),)) if selection.only else invocation
    chosen = java_builds.select_in_maven(invocation, Selection(tests=(), repeat=selection.repeat))
    if chosen is None or not selection.only:
        return chosen
    # A comma separates names, and a leading `@` asks for the whole name.
    names = ",".join(name.lstrip("@").replace(",", "\\,") for name in tests)
    flag = f"-Dtests={names}" if tests else f"-Dsuffixes=.*({'|'.join(suites)})"
    return replace(chosen, arguments=(*without(chosen.arguments, flags=("-Dtests",)), flag))


RUNNER = TestRunner(name="scalatest", select=_select, is_command=_is_command)


@rule("Run starting. Expected test count", "Run completed in ")
def banner(job: ParsedJob, line: Line) -> bool:
    if line.text.startswith("Run starting"):
        results.launch(job, line, RUNNER)
    elif job.process(line.stream).runner is RUNNER:
        job.process(line.stream).suite = None
    return False


# Without the end of the line, these would match C++ frames such as `testing::Test::Run()`.
@rule(*(f"{word}:{end}" for word in ("Suite", "Spec", "Test", "Tests") for end in "\n "))
def suite(job: ParsedJob, line: Line) -> bool:
    process = job.process(line.stream)
    if (process.runner is RUNNER or "[info] " in line.raw) and re.match(_SUITE, line.text):
        process.runner, process.suite = RUNNER, line.text[:-1]
    return False


@rule("*** FAILED ***", "ABORTED ***")
def failure(job: ParsedJob, line: Line) -> bool:
    found = _FAILED.match(line.text)
    if not found:
        return False
    process = job.process(line.stream)
    lines = _message_below(line)
    match = _describe([each.text for each in lines]) if lines else None
    name = found[1] or found[2] or process.suite
    if name is None:
        return bool(match and job.record(line, match, raised=True))
    if name in process.failed and process.failed[name].suite != (process.suite or ""):
        job.begin_test(process, name, RUNNER)  # Another suite has a test of this name.
    test = results.fail(job, line, name, RUNNER, suite=process.suite or "")
    results.claim_errors_above(job, line, test)
    test.failure = test.failure or match
    test.claim_message((lines or [line])[-1].number)
    return True


@rule("most recent failure: ")
def spark_task(job: ParsedJob, line: Line) -> bool:
    """Show the other rules a task's own exception, without the long start that Spark gives it."""
    test = job.process(line.stream).current
    if test and test.runner is RUNNER and (thrown := list(_EXCEPTION.finditer(line.text))):
        line.text = line.text[thrown[-1].start() :]
    return False


def _message_below(heading: Line) -> list[Line]:
    """Return a failure's message. It may have lines with no indent, but never ends with one."""
    lines: list[Line] = []
    for each in heading.following(MAX_TRACE):
        if _AFTER_MESSAGE.match(each.text) and (lines or not each.indented):
            break
        lines += [each] if each.text else []
        if _PLACE.search(each.text) and not _is_trace(each) and not _is_trace(each.below):
            return lines
    while lines and not lines[-1].indented:
        lines.pop()
    return lines


def _is_trace(line: Line | None) -> bool:
    return line is not None and line.text.startswith(("at ", "org.scalatest.exceptions."))


def _describe(texts: list[str]) -> ErrorMatch:
    causes = [n for n, text in enumerate(texts) if text.startswith(("Cause: ", "Caused by: "))]
    start = causes[-1] if causes else 0
    message: list[str] = []
    for text in texts[start:]:
        if text.startswith(("at ", "...", "org.scalatest.exceptions.")) and message:
            break
        message.append(text.removeprefix("Cause: ").removeprefix("Caused by: "))
    frames = (own_java_frame(text) for text in texts[start:] if not text.startswith(_FRAMEWORKS))
    where = next(filter(None, frames), Frame())
    where = replace(where, symbol="") if "$" in where.symbol else where  # It is a test's body.
    if place := _PLACE.search(message[-1]):
        where = Frame(file=place[1], line=int(place[2]))
        message[-1] = message[-1][: place.start()]
    # A wrapper such as Spark's ends its own message with the exception that it wraps.
    thrown = list(_EXCEPTION.finditer(message[0]))
    if thrown and (causes or not place):
        message[0] = message[0][thrown[-1].start() :]
        if not failures.is_assertion(message[0]):
            return results.exception(message, where)
        message[0] = message[0].partition(": ")[2] or message[0]
    return results.assertion(message, where)


@rule("\n- ", "Z - ", "] - ")
def result(job: ParsedJob, line: Line) -> bool:
    process = job.process(line.stream)
    if process.runner is not RUNNER or not process.suite or not line.text.startswith("- "):
        return False
    name = _DURATION.sub("", line.text[2:])
    if not name.endswith((" !!!", " (pending)")):
        job.pass_test(process, name)
    elif name.endswith("!!! CANCELED !!!") and (reason := _message_below(line)):
        job.skip_to = reason[-1].number + 1
    return True
