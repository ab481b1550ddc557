"""Julia's Test library. Each test set counts as one test."""

from dataclasses import replace

from bot.logs import failures
from bot.logs.frames import Frame
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.matches import ErrorMatch
from bot.logs.mentions import only_mentions
from bot.logs.runners.base import TestRunner
from bot.logs.scanner import rule

MAX_MESSAGE = 30

_FAILURE = regex(
    r"(?:From worker \d++:\s++)?(?:(.{1,300}?): )?(Test Failed|Error During Test)"
    r" at (?:(\S+\.jl)|none|REPL\[\d++\]):(\d{1,9})$"
)
_HEADING = regex(r"Error in testset (.+):$")
_FAILED_ROW = regex(r"(\S.{0,300}?) ++\(\d++\) \| ++failed at \d")
_PREAMBLE = ("Got exception outside of a @test", "Test threw exception", "Expression: ")


RUNNER = TestRunner(name="julia")


@rule("Test Failed at ", "Error During Test at ")
def failure(job: ParsedJob, line: Line) -> bool:
    found = _FAILURE.match(line.text)
    if not found or only_mentions(job, line, warnings_count=True):
        return False
    message: list[str] = []
    last = line
    for each in line.following(MAX_MESSAGE):
        if not each.indented or each.text == "Stacktrace:" or _FAILURE.match(each.text):
            break
        message.append(each.text)
        last = each
    where = Frame(file=found[3], line=int(found[4])) if found[3] else Frame()
    match = _describe(message, where, threw=found[2] != "Test Failed")
    heading = _HEADING.match((line.above or line).text)
    process = job.process(line.stream)
    # A parallel runner prints a heading only above a test set's first failure.
    name = heading[1] if heading else found[1] or process.suite
    if not name:
        job.record(line, replace(match, assertion=True), raised=True)
        return True
    process.suite = heading[1] if heading else process.suite
    test = job.fail_test(process, name, RUNNER, line.number)
    if test.failure is None:
        test.failure, test.line = match, line.number
    test.claim_message(last.number)
    return True


def _describe(message: list[str], where: Frame, *, threw: bool) -> ErrorMatch:
    thrown = [text for text in message if not text.startswith(_PREAMBLE)]
    if threw and thrown:
        return failures.exception([thrown[0].replace("LoadError: ", ""), *thrown[1:]], where)
    what = message[0] if message else ""
    return failures.assertion(what, message, where, shown=what.strip().removeprefix("Expression: "))


@rule(" failed at 20")
def table_row(job: ParsedJob, line: Line) -> bool:
    """Read a failed row of the table that a parallel runner prints before the failures."""
    found = _FAILED_ROW.match(line.text)
    if found:
        job.fail_test(job.process(line.stream), found[1], RUNNER, line.number)
    return bool(found)


@rule("     Testing Running tests")
def banner(job: ParsedJob, line: Line) -> bool:
    job.launch(line.stream)
    return True
