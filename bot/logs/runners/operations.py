"""Programs that check one operation a line, and print `NAME(PARAMETERS): OK` or `FAIL`."""

import re
from dataclasses import replace

from bot.logs.frames import Frame
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.runners import results
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.scanner import rule
from bot.models.invocations import Invocation

_RESULT = regex(r"(?<!\S)([A-Za-z_]\w*+)(\(\w++=(?:[^()]++|\([^()]*+\))*+\)): (?:(.*) )?FAIL$")


def _select(invocation: Invocation, selection: Selection) -> Invocation | None:
    """Run the whole program, since the form of its results says nothing of its flags."""
    return invocation if invocation.program and selection.repeat == 1 else None


RUNNER = TestRunner(name="operations", select=_select)
"""Its passes are not read, since each device runs the same checks under the same names."""


@rule("): FAIL", ") FAIL", "failed FAIL", *(f"{digit} FAIL" for digit in range(10)))
def failure(job: ParsedJob, line: Line) -> bool:
    found = line.text.endswith("FAIL") and _RESULT.search(line.text)
    if not found or line.text.startswith(("+", "$", "#", "echo ")):
        return False
    operation = found[1]
    test = results.fail(job, line, operation + found[2], RUNNER, suite="")
    results.claim_errors_above(job, line, test)
    said = re.sub(r"\[\w+\] ", "", found[3] or line.text[: found.start()]).strip()
    match = results.assertion([said or "FAIL", test.name], Frame(), re.split(r"[=(:]", said)[0])
    # One bug in an operation fails it under many parameters.
    test.failure = replace(
        match,
        title=f"Failed check of {operation}: {said}".rstrip(": "),
        identity=(*match.identity, ("test", operation)),
        keyed_by_test=False,
        excerpt=line.text,
    )
    results.share_verdict_of_program(test)
    return True
