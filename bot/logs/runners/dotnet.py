"""`dotnet test`, whichever of xUnit, NUnit and MSTest it runs."""

from dataclasses import replace

from bot.logs.frames import Frame
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.runners import results
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.runners.options import split_at, without
from bot.logs.scanner import rule
from bot.models.invocations import Invocation

MAX_FAILURE = 100

_RESULT = regex(
    r"(Passed|Failed) ([A-Z][\w.+]+(?:\(.*\))?) \[(?:< )?\d+ (?:ms|s|m|h)(?: \d+ [sm])?\]$"
)
_FRAME = regex(r"at (?:\S*\.)?(\w+)\S*\(.*\) in (.+):line (\d{1,9})")
_THROWN = regex(r"(?:-+>? ?)?(?:Test method .* threw exception: )?((?:\w+\.)+\w*Exception) ?: (.*)")


def _is_command(invocation: Invocation) -> bool:
    return (invocation.name, *invocation.arguments[:1]) == ("dotnet", "test")


def _select(invocation: Invocation, selection: Selection) -> Invocation | None:
    """Select tests under all of their parameters, which a filter does not see."""
    if selection.repeat > 1:
        return None
    arguments = invocation.arguments[1:] if _is_command(invocation) else invocation.arguments
    if selection.only:
        names = "|".join(f"FullyQualifiedName~{name.partition('(')[0]}" for name in selection.only)
        own, rest = split_at(arguments, "--")
        arguments = (*without(own, valued=("--filter",)), "--filter", names, *rest)
    return replace(invocation, program="dotnet", arguments=("test", *arguments))


RUNNER = TestRunner(name="dotnet", select=_select, is_command=_is_command)


@rule("  Failed ", "  Passed ")
def result(job: ParsedJob, line: Line) -> bool:
    found = _RESULT.match(line.text)
    if not found:
        return False
    if found[1] == "Passed":
        job.pass_test(job.process(line.stream), found[2])
        return True
    test = results.fail(job, line, found[2], RUNNER, suite="")
    if (heading := line.below) is None or heading.text != "Error Message:":
        return True
    message: list[str] = []
    where, last, in_trace = Frame(), heading, False
    for each in heading.following(MAX_FAILURE):
        if _RESULT.match(each.text) or each.text.startswith(("Failed!", "Standard ")):
            break
        in_trace |= each.text == "Stack Trace:"
        if frame := _FRAME.match(each.text):
            where = Frame(frame[1], frame[2], int(frame[3]))
            break
        if each.text and not in_trace:
            message.append(each.text)
            last = each
    thrown = [found for text in message if (found := _THROWN.match(text))]
    if thrown:
        test.failure = results.exception([f"{thrown[-1][1]}: {thrown[-1][2]}"], where)
    elif message:
        test.failure = results.assertion(message, where)
    test.claim_message(last.number)
    return True
