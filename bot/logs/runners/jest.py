"""Jest and Vitest. A test is a whole file, and its first failure is the reason."""

import re
from dataclasses import replace
from functools import partial
from itertools import pairwise

from bot.logs.frames import Frame
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.runners import results
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.runners.options import without
from bot.logs.scanner import rule
from bot.models.invocations import Invocation

MAX_FAILURE = 300

_RESULT = regex(r"(PASS|FAIL) +(?:\S+ +)?(\S+\.(?:test|spec)\.(?:[jt]sx?|mjs))\b( [>[] )?")
_FRAME = r"(?:at|❯) (?:.* )?\(?([^\s(]+):(\d{1,9}):\d+\)?$"  # noqa: RUF001
_SOURCE = regex(r">? *\d* ?\|")


def _select(
    command: tuple[str, ...], invocation: Invocation, selection: Selection
) -> Invocation | None:
    """Select files. Only the job's options stay, since its other arguments are filters."""
    if selection.repeat > 1:
        return None
    pairs = pairwise(("", *without(invocation.arguments, valued=("--shard",))))
    kept = (word for before, word in pairs if word.startswith("--") or before == "--config")
    return replace(invocation, program="npx", arguments=(*command, *selection.only, *kept))


def _runner(*command: str) -> TestRunner:
    return TestRunner(
        name="jest",
        select=partial(_select, command),
        is_command=lambda invocation: command[0] in (invocation.name, *invocation.arguments[:1]),
        process_per_test=True,
    )


RUNNER = _runner("jest", "--runTestsByPath")
VITEST = _runner("vitest", "run")


@rule(".test.js", ".test.ts", ".test.mjs", ".spec.js", ".spec.ts", ".spec.mjs")
def result(job: ParsedJob, line: Line) -> bool:
    found = _RESULT.match(line.text)
    if not found:
        return False
    if found[1] == "PASS":
        job.pass_test(job.process(line.stream), found[2])
        return True
    test = results.fail(job, line, found[2], VITEST if found[3] else RUNNER, suite="")
    message: list[str] = []
    began, ended, where, last = bool(found[3]), False, Frame(), line
    for each in line.following(MAX_FAILURE):
        if _RESULT.match(each.text) or each.text.startswith(("Test Suites:", "⎯")):
            break
        if each.text.startswith("●"):
            if message:
                break
            began = each.text != "● Console"
        elif began and each.text:
            frame = re.match(_FRAME, each.text)
            ended |= bool(frame or _SOURCE.match(each.text))
            if not ended:
                message.append(each.text)
                last = each
            elif frame and "node_modules" not in frame[1] and not frame[1].startswith("node:"):
                where = Frame(file=frame[1], line=int(frame[2]))
                break
    if message and test.failure is None:
        is_check = message[0].startswith(("expect(", "AssertionError"))
        test.failure = (results.assertion if is_check else results.exception)(message, where)
        test.claim_message(last.number)
    return True
