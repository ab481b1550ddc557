"""Calls on the general reader where the parsers' cause is missing, vague or doubtful."""

from dataclasses import replace

from bot.logs.fingerprints import is_vague, masked, parts_of
from bot.logs.general import reasons
from bot.logs.general.beside_machine import (
    LINES_TO_SURVIVE,
    MAX_LINES_BESIDE,
    is_about_the_machine,
    other_failure,
)
from bot.logs.general.forms import Form, form_of
from bot.logs.general.output import Output
from bot.logs.general.telling import TellingLines, last_lines, telling_lines
from bot.logs.lazy import regex
from bot.logs.matches import UNKNOWN, ErrorMatch, Strength
from bot.logs.records import LoggedError, Process, Step, TestExecution
from bot.models.findings import Kind, TestOutcome
from bot.models.paths import base_name

MAX_LINES_TO_ABORT = 10
"""A program that aborts gives its reason within this many lines of its end."""
MAX_LINES_APART = 4
"""A tool's other errors about one event lie within this many lines."""

_NEED_A_REASON = (Kind.BUILD, Kind.CHECK, Kind.TEST_FAILURE, Kind.DEPENDENCY, Kind.CRASH)
_FAULTS = frozenset(("signal", name) for name in ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE"))
"""A program that dies of one of these signals has had no chance to say why."""
_TOTAL = regex(r"\b\d++ (?:\w++ )?(?:error|problem|warning|violation|file|issue)|\d\W*$")


def unknown_cause(step: Step, error: LoggedError | None = None) -> LoggedError:
    """Describe a failed step for which the parsers found at most a line that says it failed."""
    outer = error.match if error else UNKNOWN
    if error and outer.identity and ("signature", "failed") not in outer.identity:
        return error
    telling = step.output and telling_lines(step.output)
    if error and not (telling and telling.lines):
        return error
    match = reasons.unknown(telling, step.name) if telling else UNKNOWN
    shown = telling and (telling.reason or telling.last_output)
    line = shown.number if shown else step.failed_at
    if match.kind is Kind.TEST_FAILURE and match.outer:
        # The test's failure inherits the history of the unknown failure with the same reason.
        outer = replace(match.outer, outer=outer)
    match = match if match is UNKNOWN else replace(match, outer=outer)
    return LoggedError(match, Process(step), line, line, progress=step.progress)


def refined(error: LoggedError) -> LoggedError:
    """Add the step's telling lines to an error outside any test, if it says too little."""
    match, step = error.match, error.process.step
    if match.kind is Kind.UNKNOWN:
        return unknown_cause(step, error)
    if step.output is None or (error.test and match.kind is not Kind.TIMEOUT):
        return error
    if match.kind.is_machine and match.strength >= Strength.ERROR:
        return _beside_the_machine(error, step.output)
    if "\n" in (match.excerpt or ""):
        return error
    if match.kind is Kind.TIMEOUT:
        match = _with_output_above(error, step.output)
        if match.strength is Strength.SECONDARY and not error.test:
            match = _with_program(error, match)
    elif match.kind in _NEED_A_REASON and is_vague(parts_of(match, None)):
        match = _more_exact(error, step.output)
    elif match.kind in (Kind.CHECK, Kind.DEPENDENCY):
        match = _with_later_error(error, match, step.output)
    elif match.kind is Kind.CRASH and match.strength is Strength.SECONDARY:
        match = _with_what_follows(error, step.output)
    return replace(error, match=match)


def _beside_the_machine(error: LoggedError, output: Output) -> LoggedError:
    """Give the step's other failure if it has one, or else add the errors near this one."""
    telling = last_lines(output, MAX_LINES_BESIDE)
    if other := other_failure(telling.lines, error):
        match = reasons.unknown(replace(telling, reason=other), error.process.step.name)
        return replace(error, match=replace(match, outer=error.match), first=other.number, count=1)
    if ("signal", "SIGKILL") in error.match.identity:
        return replace(error, match=_with_output_above(error, output))
    near = [each for each in telling.lines if abs(each.number - error.first) <= MAX_LINES_APART]
    errors = TellingLines(None, [each for each in near if each.form is Form.ERROR])
    return replace(error, match=reasons.with_last_lines(error.match, errors))


def _with_output_above(error: LoggedError, output: Output) -> ErrorMatch:
    above = last_lines(replace(output, last=error.first - 1), MAX_LINES_TO_ABORT)
    return reasons.with_last_lines(error.match, above)


def _more_exact(error: LoggedError, output: Output) -> ErrorMatch:
    match, line = error.match, error.match.excerpt or ""
    if match.kind is Kind.CRASH:
        telling = telling_lines(replace(output, last=error.first), within=MAX_LINES_TO_ABORT)
        if telling.reason and not _FAULTS & set(match.identity):
            return reasons.with_reason(match, telling)
        return _with_program(error, reasons.with_last_lines(match, telling))
    is_total = match.kind is Kind.TEST_FAILURE or _TOTAL.search(line)
    is_exact = match.strength is not Strength.SECONDARY or match.kind is Kind.CHECK
    if line and is_exact and not is_total and form_of(line) is not Form.VERDICT:
        return _with_later_error(error, reasons.with_own_line(match, line), output)
    telling = telling_lines(output)
    later = telling.reason if telling.reason and telling.reason.number > error.last else None
    if later and is_total and is_about_the_machine(later):
        telling = telling_lines(replace(output, last=error.last))  # That error is from clean-up.
    match = reasons.with_reason(match, telling)
    return match if telling.reason else _with_program(error, match)


def _with_what_follows(error: LoggedError, output: Output) -> ErrorMatch:
    """Show the message under the first line of a crash, and name the cause that it lists."""
    telling = telling_lines(output, within=MAX_LINES_BESIDE)
    if telling.reason and telling.reason.text.startswith("Caused by: "):
        title = error.match.title.partition(": ")[0]
        return reasons.with_reason(replace(error.match, title=title), telling)
    return reasons.with_last_lines(error.match, telling, own_first=True)


def _with_later_error(error: LoggedError, match: ErrorMatch, output: Output) -> ErrorMatch:
    """Show the error that the step ends with as well, in case it had survived this one."""
    telling = telling_lines(output, within=MAX_LINES_BESIDE)
    if telling.reason is None or error.first <= telling.reason.number <= error.last:
        return match
    return reasons.with_last_lines(match, telling, own_first=error.first < telling.reason.number)


def _with_program(error: LoggedError, match: ErrorMatch) -> ErrorMatch:
    """Tell a failure that has no message from others by what was being run."""
    launch = error.process.launch_at(error.first)
    if program := (launch and launch.program) or match.program:
        return replace(match, identity=(*match.identity, ("program", base_name(program))))
    step = error.process.step.name
    return replace(match, identity=(*match.identity, ("step", masked(step)))) if step else match


def with_test_output(match: ErrorMatch, test: TestExecution, *, is_first: bool) -> ErrorMatch:
    """Add a failed test's telling lines to a match that has no message."""
    has_verdict = test.outcome is TestOutcome.FAILED and match.kind is Kind.TEST_FAILURE
    if test.output is None:
        return _with_errors_above(match, test) if has_verdict and is_first else match
    telling = telling_lines(test.output, within=None if has_verdict else MAX_LINES_TO_ABORT)
    if not telling.lines:
        return match
    if not has_verdict:
        return reasons.with_last_lines(match, telling)
    machine = (seen for seen in test.errors.values() if seen.kind.is_machine)
    others = filter(None, (other_failure(telling.lines, seen) for seen in machine))
    telling = replace(telling, reason=next(others, telling.reason))
    return reasons.with_reason(replace(match, advice=None, per_test=True), telling)


def _with_errors_above(match: ErrorMatch, test: TestExecution) -> ErrorMatch:
    """Show the errors just above a test's result. They may be another's, so they name no bug."""
    output = test.process.step.output
    telling = output and telling_lines(replace(output, last=test.line - 1), within=LINES_TO_SURVIVE)
    if not telling or not telling.reason:
        return match
    advice = "The log has no message that is surely this test's. These errors came just before it."
    return replace(reasons.with_last_lines(match, telling), advice=advice)
