"""The Test Anything Protocol, with the diagnostics that follow a failure, and `prove`."""

import re
from dataclasses import replace
from itertools import groupby, islice, pairwise, takewhile

from bot.logs.frames import Frame
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.records import TestExecution
from bot.logs.runners import outputs, results
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.runners.options import any_of, split_at, without
from bot.logs.scanner import rule
from bot.models.invocations import Invocation

MAX_DIAGNOSTICS = 500
MAX_FILES = 100
"""Where `prove` shows single tests, one is among this many of its first failures."""

_RESULT = regex(r"(not )?ok (?:(\d+) (?:- )?)?([^#]*[^#\s])(?:\s*#(.*))?")
_MARGIN = regex(r"#(?: \+)?")
_PERL_FAILURE = regex(r"# +Failed test(?: '(.*)'| \(?(?:at|in) (\S+) (?:at )?line (\d{1,9}))")
_PLACES = regex(r"(?:\(.*in (?:test )?file (\S+), line|(?:at|in) (\S+) (?:at )?line) (\d{1,9})")
_NOT_DIAGNOSTICS = regex(
    r"# (?:Subtest|Looks like|Failed test|tests \d|TEST|\$ )|# -{10,}$|#+\[|# +Failed "
)
_PROVE_VALUED = ("-e", "--exec", "-I", "-j", "--jobs", "-M", "-P", "--ext", "--harness")
_DIED = regex(r"(?:^(?!#)|\.\. )([^#].*) at (\S+) line (\d{1,9})")
_ONLY_GAVE_UP = ("BEGIN failed", "Compilation failed")
_FILE_RESULT = regex(r"(\S+) +\(Wstat: (\d+)(?: \(.*\))? Tests: \d+ Failed: (\d+)\)")


def _select(invocation: Invocation, selection: Selection) -> Invocation | None:
    """Select the tests of Bats. Other programs run whole, since the protocol has no filter."""
    if selection.repeat > 1 or invocation.program is None:
        return None
    if selection.only and selection.only[0].endswith(".t"):
        return _select_files(invocation, selection)
    if invocation.name != "bats" or not selection.only:
        return invocation
    kept = without(invocation.arguments, valued=("-f", "--filter"))
    return replace(invocation, arguments=("--filter", any_of(selection.only), *kept))


def _select_files(invocation: Invocation, selection: Selection) -> Invocation | None:
    is_perl = all(name.endswith(".t") for name in selection.tests)
    if selection.repeat > 1 or not (invocation.program or is_perl):
        return None
    own, rest = split_at(invocation.arguments if invocation.program else ("-l",), "::")
    pairs = pairwise(("", *own))
    kept = (word for before, word in pairs if word.startswith("-") or before in _PROVE_VALUED)
    arguments = (*kept, "-v", *selection.tests, *rest)
    return replace(invocation, program=invocation.program or "prove", arguments=arguments)


RUNNER = TestRunner(
    name="tap",
    select=_select,
    is_command=lambda command: command.name in ("bats", "prove"),
    process_per_test=True,
)
PROVE = TestRunner(
    name="prove",
    select=_select_files,
    is_command=lambda command: command.name == "prove",
    process_per_test=True,
    runs_programs=True,
)


@rule("\nok ", *(f" ok {digit}" for digit in range(1, 10)))
def passed(job: ParsedJob, line: Line) -> bool:
    found = re.match(r"ok \d+ (?:- )?([^#]*[^#\s])(\s*# *(?i:skip|todo))?", line.text)
    if found:
        (job.skip_test if found[2] else job.pass_test)(job.process(line.stream), found[1])
    return bool(found)


@rule("not ok ")
def failed(job: ParsedJob, line: Line) -> bool:
    found = _RESULT.match(line.text)
    if not found or not found[1] or re.match(r"not ok \D\S* [^#]", line.text):
        return False
    name, comment = found[3], found[4] or ""
    process = job.process(line.stream)
    if re.search(r"(?i)# *(?:todo|skip)", line.text):
        job.skip_test(process, name)
        return True
    test = results.fail(job, line, name, RUNNER, suite="")
    if _ends_failed_subtests(line):
        test.explained_by_output = True
    elif _checks_output_of(name, process.failed):
        test.explained_by_output, test = True, process.failed[name.rpartition(" ")[0]]
    if "Exceeded timeout" in comment or "timeout after" in comment:
        results.time_out(test, line.text)
    results.claim_errors_above(job, line, test)
    below = line.below
    if below and below.text == "---":
        _read_yaml(below, test)
    else:
        _read_diagnostics(job, line, test)
    return True


def _ends_failed_subtests(line: Line) -> bool:
    indent = results.indent_of(line)
    above = (each for each in line.preceding(MAX_DIAGNOSTICS) if each.text[:1] not in ("", "#"))
    inner = takewhile(lambda each: results.indent_of(each) > indent, above)
    return any(each.text.startswith("not ok ") for each in inner)


def _checks_output_of(name: str, failed: dict[str, TestExecution]) -> bool:
    """Whether this result only checks what a program printed, which has already failed."""
    program, _, stream = name.rpartition(" ")
    return stream in ("stdout", "stderr") and program in failed


def _read_diagnostics(job: ParsedJob, line: Line, test: TestExecution) -> None:
    def is_diagnostic(each: Line) -> bool:
        return each.text[:1] in ("#", "") and not _NOT_DIAGNOSTICS.match(each.text)

    lines = [
        each for each in takewhile(is_diagnostic, line.following(MAX_DIAGNOSTICS)) if each.text
    ]
    if not lines:
        return
    lines = _uncommented(lines)
    test.process.current, test.process.until = test, lines[-1].number
    places = [(n, found) for n, each in enumerate(lines[:8]) if (found := _PLACES.match(each.text))]
    if not places:
        outputs.keep(job, test, lines)
        return
    # Perl's Test::More and Bats give the place of a failed check, and then what it met.
    last, place = places[-1]
    where = Frame(file=place[1] or place[2], line=int(place[3]))
    message = [each.text for each in lines[last + 1 :] if each.text] or [test.name]
    test.failure = test.failure or results.assertion(message, where)
    test.selector = where.file if (where.file or "").endswith(".t") else None


def _uncommented(lines: list[Line]) -> list[Line]:
    """Blank the `#` before each line in its block, so that the rules read it as plain output."""
    for block, group in groupby(lines, lambda each: each.block):
        data = bytearray(block.data)
        for each in group:
            at = data.find(each.whole.encode()[:20], each.start, each.end)
            if at >= 0 and (margin := _MARGIN.match(each.whole)):
                data[at : at + margin.end()] = b" " * margin.end()
        block.data = bytes(data)
    return [Line(each.block, each.start, each.end) for each in lines]


def _read_yaml(start: Line, test: TestExecution) -> None:
    def is_yaml(each: Line) -> bool:
        return each.text != "..." and not each.text.startswith(("ok ", "not ok "))

    lines = list(takewhile(is_yaml, start.following(MAX_DIAGNOSTICS)))
    indent = results.indent_of(lines[0] if lines else start)
    fields: dict[str, list[str]] = {}
    value: list[str] = []
    for each in lines:
        key, colon, text = each.text.partition(":")
        if colon and results.indent_of(each) <= indent:
            value = fields.setdefault(key, [])
            value += [] if text.strip() in ("", "|", "|-", ">", ">-") else [text.strip(" '\"")]
        elif each.text:
            value.append(each.text)
    test.claim_message((lines or [start])[-1].number)
    values = [f"{key}: {fields[key][0]}" for key in ("expected", "actual") if fields.get(key)]
    message = fields.get("error") or fields.get("message") or values or fields.get("stack")
    place = re.search(
        r"([^\s(]+):(\d{1,9}):\d", " ".join(fields.get("location", fields.get("at", [])))
    )
    if message:
        where = Frame(file=place[1], line=int(place[2])) if place else Frame()
        test.failure = results.assertion(message, where)


@rule(" Failed test ")
def perl_failure(job: ParsedJob, line: Line) -> bool:
    """Read Test::More's diagnostics, which are all that `prove` shows of a failure without `-v`."""
    found = _PERL_FAILURE.match(line.text)
    if not found:
        return False
    test = results.fail(job, line, found[1] or found[2], RUNNER, suite="")
    above = line.above or line
    if "Looks like you failed" in above.text and results.indent_of(above) > results.indent_of(line):
        test.explained_by_output = True
    _read_diagnostics(job, line, test)
    if found[2] and test.failure is None:
        test.failure = results.assertion(
            [line.text.lstrip("# ")], Frame(file=found[2], line=int(found[3]))
        )
    return True


@rule("(Wstat: ")
def failed_file(job: ParsedJob, line: Line) -> bool:
    found = _FILE_RESULT.match(line.text)
    if not found:
        return False
    status, count = int(found[2][:9]), int(found[3][:9])
    details = [each.text for each in takewhile(lambda each: each.indented, line.following(6))]
    if not status and not count and not any("Parse errors" in text for text in details):
        return True  # The summary also lists a file whose TODO tests passed.
    process = job.process(line.stream)
    named = any(each.runner is RUNNER for each in islice(process.failed.values(), MAX_FILES))
    test = results.fail(job, line, found[1], PROVE)
    excerpt = "\n".join([" ".join(line.text.split()), *details])
    test.verdict = results.verdict(PROVE, excerpt)
    if signal := results.signal_of(f"-{status & 0x7F}"):
        results.crash(test, signal, excerpt)
    else:
        test.explained_by_output |= named and count > 0
    return True


@rule("Dubious, test returned ")
def died(job: ParsedJob, line: Line) -> bool:
    """Give a file that exited with an error what it printed, since the summary comes much later."""
    above = list(line.preceding(outputs.MAX_TAIL))
    heading = next((found for e in above if (found := re.match(r"(\S+) \.{2,}", e.text))), None)
    if not heading or not line.text.startswith("Dubious"):
        return False
    test = results.fail(job, line, heading[1], PROVE)
    results.claim_errors_above(job, line, test)
    own = takewhile(lambda each: not each.text.endswith(" ok"), above)
    deaths = filter(None, (_DIED.search(each.text) for each in own))
    if found := next((each for each in deaths if not each[1].startswith(_ONLY_GAVE_UP)), None):
        test.failure = results.exception([found[1]], Frame(file=found[2], line=int(found[3])))
    return True
