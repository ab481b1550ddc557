"""Finds a failure in an unknown format beside a machine's error, which no rerun would mend."""

from collections.abc import Sequence
from itertools import takewhile

from bot.logs.general.forms import Form
from bot.logs.general.telling import ClassifiedLine, last_lines
from bot.logs.lazy import regex
from bot.logs.matches import Strength
from bot.logs.records import LoggedError, TestExecution

MAX_LINES_BESIDE = 60
"""This many of a step's last lines are searched for a failure beside the machine's error."""
LINES_TO_SURVIVE = 25
"""A step that printed this many lines after an error, and then another error, had survived it."""

_WRONG_RESULT = regex(
    r"(?i)^(?!.*(?:checksum|sha\d|hash|md5|digest|bytes|size|length|version|status|http|eof\b))"
    r".*(?:mismatch|tolerance|threshold|\bexpected\b.*\b(?:got|found|actual|was)\b|\bdiffers?\b"
    r"|(?:wrong|incorrect) (?:result|answer|value|output)|(?:verification|validation) failed"
    r"|\bregress|\bis (?:below|nan)\b)"
)
_FAILED_TEST = regex(r"(?i)^(?!.*\b0 )(?:\S++ ){0,3}?test(?:s|_\w++| \S++)?:? failed\b")
_GOES_ON = regex(r"(?i)\b(?:continuing|proceeding|ignor(?:ing|ed)|skipp(?:ing|ed)|non-?fatal)\b")
_ABOUT_THE_MACHINE = regex(
    r"(?i)download|fetch|clon|pull|push|upload|connect|network|time[d ]*out|retr[yi]|attempt|resolv"
    r"|http|ssl|tls|registry|repositor|install|archive|artifact|cache|gpu|cuda|driver|device|nvidia"
    r"|space|disk|memory|kill|container|docker|no such file|not found|\beof\b|end of|does not exist"
)


def other_failure(lines: Sequence[ClassifiedLine], machine: LoggedError) -> ClassifiedLine | None:
    """Find a failed check, or an error that is apart from the machine's in place and in words."""
    check = next((each for each in lines if _is_failed_check(each, machine)), None)
    return check or _error_before(lines, machine) or _error_after(lines, machine)


def shows_failed_check(test: TestExecution, machine: LoggedError) -> bool:
    """Whether a test's own output has such a failure."""
    if test.output is None or machine.strength < Strength.ERROR:
        return False
    return other_failure(last_lines(test.output, MAX_LINES_BESIDE).lines, machine) is not None


def is_about_the_machine(line: ClassifiedLine) -> bool:
    return bool(_ABOUT_THE_MACHINE.search(line.text))


def _is_failed_check(line: ClassifiedLine, machine: LoggedError) -> bool:
    """Whether the line reports a wrong result, or a test that failed before the machine did."""
    if line.form <= Form.VERDICT and line.number < machine.first and _FAILED_TEST.search(line.text):
        return True
    return line.form <= Form.COMPLAINT and bool(_WRONG_RESULT.match(line.text[:400]))


def _error_before(lines: Sequence[ClassifiedLine], machine: LoggedError) -> ClassifiedLine | None:
    """Find an error that had already failed its command, so that the machine's is from clean-up."""
    above = [each for each in reversed(lines) if each.number < machine.first][:LINES_TO_SURVIVE]
    verdict = next((n for n, each in enumerate(above) if each.form is Form.VERDICT), len(above))
    related = list(takewhile(lambda each: each.form <= Form.VERDICT, above[verdict:]))
    errors = [each for each in related if each.form is Form.ERROR]
    return errors[-1] if errors and not any(map(is_about_the_machine, related)) else None


def _error_after(lines: Sequence[ClassifiedLine], machine: LoggedError) -> ClassifiedLine | None:
    """Find an error that the step went on to, having survived the machine's."""
    below = [each for each in lines if each.number > machine.last]
    if said := next((n for n, each in enumerate(below[:3], 1) if _GOES_ON.search(each.text)), 0):
        rest = [each for each in below[said:] if each.form not in (Form.WARNING, Form.VERDICT)]
        if rest and not any(map(is_about_the_machine, rest[-LINES_TO_SURVIVE:])):
            return next((each for each in rest if each.form <= Form.COMPLAINT), rest[-1])
    errors = [each for each in below if each.form is Form.ERROR]
    went_on = errors and errors[0] in below[LINES_TO_SURVIVE:]
    return errors[0] if went_on and not any(map(is_about_the_machine, errors)) else None
