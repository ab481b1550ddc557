"""Calls on the general reader where the parsers' cause is missing, vague or doubtful."""

import re
from dataclasses import replace

from bot.logs.fingerprints import base_name, is_vague, masked, parts_of
from bot.logs.general import reasons
from bot.logs.general.forms import Form, form_of
from bot.logs.general.output import Output
from bot.logs.general.telling import Told, last_lines, telling_lines
from bot.logs.matches import UNKNOWN, ErrorMatch, Strength
from bot.logs.records import LoggedError, Process, Step, TestExecution
from bot.models.findings import Kind, TestOutcome

LAST_WORDS = 10
"""A program that aborts gives its reason within this many lines of its end."""
BESIDE = 60
"""This many of a step's last lines are searched for a failure beside the machine's error."""
SURVIVED = 25
"""A step that printed this many lines after an error, and then another error, had survived it."""

_NEED_A_REASON = (Kind.BUILD, Kind.CHECK, Kind.TEST_FAILURE, Kind.DEPENDENCY, Kind.CRASH)
_FAULTS = frozenset(("signal", name) for name in ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE"))
"""A program that dies of one of these signals has had no chance to say why."""
_TOTAL = re.compile(r"\b\d++ (?:\w++ )?(?:error|problem|warning|violation|file|issue)|\d\W*$")
_WRONG_RESULT = re.compile(
    r"(?i)^(?!.*(?:checksum|sha\d|hash|md5|digest|bytes|size|length|version|status|http|eof\b))"
    r".*(?:mismatch|tolerance|threshold|\bexpected\b.*\b(?:got|found|actual|was)\b|\bdiffers?\b"
    r"|(?:wrong|incorrect) (?:result|answer|value|output)|(?:verification|validation) failed)"
)
_FAILED_TEST = re.compile(r"(?i)^(?!.*\b0 )(?:\S++ ){0,3}?test(?:s|_\w++| \S++)?:? failed\b")
_ABOUT_THE_MACHINE = re.compile(
    r"(?i)download|fetch|clon|pull|push|upload|connect|network|time[d ]*out|retr[yi]|attempt|resolv"
    r"|http|ssl|tls|registry|repositor|install|archive|artifact|cache|gpu|cuda|driver|device|nvidia"
    r"|space|disk|memory|kill|container|docker|no such file|not found|\beof\b|end of|does not exist"
)


def unknown_cause(step: Step, error: LoggedError | None = None) -> LoggedError:
    """Describe a failed step for which the parsers found at most a line that says it failed."""
    telling = step.output and telling_lines(step.output)
    match = reasons.unknown(telling, step.name) if telling else UNKNOWN
    if error and not (telling and telling.lines):
        return error
    outer = error.match if error else UNKNOWN
    if error and error.match.identity and ("signature", "failed") not in outer.identity:
        return error
    told = telling and (telling.reason or telling.last_output)
    line = told.number if told else step.failed_at
    match = match if match is UNKNOWN else replace(match, outer=outer)
    return LoggedError(match, Process(step), line, line, progress=step.progress)


def refined(error: LoggedError) -> LoggedError:
    """Add the step's telling lines to an error outside any test, if it says too little."""
    match, step = error.match, error.process.step
    if match.kind is Kind.UNKNOWN:
        return unknown_cause(step, error)
    if step.output is None or error.test or "\n" in (match.excerpt or ""):
        return error
    was_killed = match.kind.is_machine and ("signal", "SIGKILL") in match.identity
    if match.kind is Kind.TIMEOUT or was_killed:
        above = last_lines(replace(step.output, last=error.first - 1), LAST_WORDS)
        match = reasons.with_last_lines(match, above)
    elif match.kind in _NEED_A_REASON and is_vague(parts_of(match, None)):
        match = _more_exact(error, step.output)
    elif match.kind in (Kind.CHECK, Kind.DEPENDENCY):
        match = _with_later_error(error, match, step.output)
    elif match.kind is Kind.CRASH and match.strength is Strength.SECONDARY:
        match = _with_what_follows(error, step.output)
    return replace(error, match=match)


def _more_exact(error: LoggedError, output: Output) -> ErrorMatch:
    match, line = error.match, error.match.excerpt or ""
    if match.kind is Kind.CRASH:
        telling = telling_lines(replace(output, last=error.first), within=LAST_WORDS)
        if telling.reason and not _FAULTS & set(match.identity):
            return reasons.with_reason(match, telling)
        return _with_program(error, reasons.with_last_lines(match, telling))
    is_total = match.kind is Kind.TEST_FAILURE or _TOTAL.search(line)
    is_exact = match.strength is not Strength.SECONDARY or match.kind is Kind.CHECK
    if line and is_exact and not is_total and form_of(line) is not Form.VERDICT:
        return _with_later_error(error, reasons.with_own_line(match, line), output)
    telling = telling_lines(output)
    later = telling.reason if telling.reason and telling.reason.number > error.last else None
    if later and is_total and _ABOUT_THE_MACHINE.search(later.text):
        telling = telling_lines(replace(output, last=error.last))  # That error is from clean-up.
    match = reasons.with_reason(match, telling)
    return match if telling.reason else _with_program(error, match)


def _with_what_follows(error: LoggedError, output: Output) -> ErrorMatch:
    """Show the message under the first line of a crash, and name the cause that it lists."""
    telling = telling_lines(output, within=BESIDE)
    if telling.reason and telling.reason.text.startswith("Caused by: "):
        title = error.match.title.partition(": ")[0]
        return reasons.with_reason(replace(error.match, title=title), telling)
    return reasons.with_last_lines(error.match, telling, own_first=True)


def _with_later_error(error: LoggedError, match: ErrorMatch, output: Output) -> ErrorMatch:
    """Show the error that the step ends with as well, in case it had survived this one."""
    telling = telling_lines(output, within=BESIDE)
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


def other_failure(error: LoggedError) -> LoggedError | None:
    """Find a failure in an unknown format beside a machine's error, which no rerun would mend."""
    step = error.process.step
    if not error.kind.is_machine or error.strength < Strength.ERROR or error.test:
        return None
    if step.output is None:
        return None
    telling = last_lines(step.output, BESIDE)
    after = [each for each in telling.lines if each.number > error.last]
    failures = [each for each in telling.lines if _is_failed_check(each, error)]
    errors = [each for each in after if each.form is Form.ERROR]
    later = errors and errors[0] in after[SURVIVED:]
    if later and not any(_ABOUT_THE_MACHINE.search(each.text) for each in errors):
        failures += errors
    if not failures:
        return None
    match = reasons.unknown(replace(telling, reason=failures[0]), step.name)
    return replace(error, match=match, first=failures[0].number, count=1)


def shows_failed_check(test: TestExecution, machine: LoggedError) -> bool:
    """Whether a test's output has a failure in an unknown format beside a machine's error."""
    if test.output is None or machine.strength < Strength.ERROR:
        return False
    return any(_is_failed_check(each, machine) for each in last_lines(test.output, BESIDE).lines)


def _is_failed_check(line: Told, machine: LoggedError) -> bool:
    """Whether the line reports a wrong result, or a test that failed before the machine did."""
    if line.form <= Form.VERDICT and line.number < machine.first and _FAILED_TEST.search(line.text):
        return True
    return line.form <= Form.COMPLAINT and bool(_WRONG_RESULT.match(line.text[:400]))


def with_test_output(match: ErrorMatch, test: TestExecution) -> ErrorMatch:
    """Add the telling lines of a test that is a whole program to a match that has no message."""
    has_verdict = test.outcome is TestOutcome.FAILED
    telling = test.output and telling_lines(test.output, within=None if has_verdict else LAST_WORDS)
    if not telling or not telling.lines:
        return match
    if has_verdict and match.kind is Kind.TEST_FAILURE:
        machine = (seen for seen in test.errors.values() if seen.kind.is_machine)
        checks = (
            each for seen in machine for each in telling.lines if _is_failed_check(each, seen)
        )
        telling = replace(telling, reason=next(checks, telling.reason))
        return reasons.with_reason(replace(match, advice=None), telling)
    return reasons.with_last_lines(match, telling)
