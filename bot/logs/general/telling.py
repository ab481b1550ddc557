"""Chooses the lines of a failed step or test that tell why it failed, by their form and place."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from bot.logs.general.forms import Form, form_of, makes_warnings_fatal
from bot.logs.general.output import Output
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.secrets import redact
from bot.logs.tracebacks import EXCEPTION_LINE

MAX_SHOWN = 18
MAX_WIDTH = 230
NEAR = 40
"""An error within this many lines of the end is why the step failed, whatever follows it."""
FAR = 200
"""An error further from the end than this counts only if a verdict below points to it."""
MAX_GAP = 12
"""Errors with no more than this many lines between them are about the same failure."""
MAX_COMPLAINT_GAP = 3
MAX_RELATED = 300
"""At most this many lines are taken to be about the same failure."""
COMMAND_GAP = 10
"""A later command that printed something counts as this many lines, since the script went on."""

_ONLY_NAMES_WHAT_FAILED = regex(r"(?!.*(?i:error|fatal|expected|assert)).*\bFAIL")


@dataclass(frozen=True)
class ClassifiedLine:
    """One line of output that is not noise, with its form."""

    number: int
    text: str
    form: Form
    distance: int
    """How many lines that are not noise lie between this one and the end."""
    indented: bool = False


@dataclass(frozen=True)
class TellingLines:
    """The end of a step's or a test's output, and the line in it that says why it failed."""

    reason: ClassifiedLine | None
    """The line that best says what is wrong, if any does."""
    lines: Sequence[ClassifiedLine]
    """The lines from some way above the reason to the end."""

    @property
    def last_output(self) -> ClassifiedLine | None:
        return next((each for each in reversed(self.lines) if each.form is Form.OUTPUT), None)

    @property
    def command(self) -> ClassifiedLine | None:
        return next((each for each in reversed(self.lines) if each.form is Form.COMMAND), None)

    def excerpt(self, size: int = MAX_SHOWN) -> str:
        """Quote the reason with what surrounds it, and the last lines."""
        lines = self.lines
        chosen: dict[str, int] = {}
        for index in self._by_importance():
            if 0 <= index < len(lines) and len(chosen) < size:
                chosen.setdefault(lines[index].text, index)
        shown: list[str] = []
        previous = None
        for index in sorted(chosen.values()):
            if previous is not None and any(
                each.text not in chosen for each in lines[previous + 1 : index]
            ):
                shown.append("…")
            shown += _fitted(lines[index], rows=3 if lines[index] is self.reason else 1)
            previous = index
        return "\n".join(shown)

    def _by_importance(self) -> Iterable[int]:
        end = len(self.lines)
        last = range(end - 1, -1, -1)
        if self.reason is None:
            return last
        at = self.lines.index(self.reason)
        errors = [n for n in range(at, end) if self.lines[n].form is Form.ERROR]
        earlier = [n for n in range(at) if self.lines[n].form is Form.ERROR]
        complaints = [n for n in range(end) if self.lines[n].form is Form.COMPLAINT]
        others = (errors[:4], errors[-2:], earlier[-2:], complaints[-3:])
        nearest = (range(at, at + 4), last[:3], *others)
        return chain(*nearest, (at - 1, at - 2), range(at, at + 10), last[: end - at], (at - 3,))


def last_lines(output: Output, count: int) -> TellingLines:
    lines = list(islice(_classified_backwards(output, warnings=True), count))
    return TellingLines(None, lines[::-1])


def telling_lines(output: Output, *, within: int | None = None) -> TellingLines:
    """Read the output from its end, and no further than is needed, or than `within` lines."""
    lines = islice(_classified_backwards(output), within)
    scanned: list[ClassifiedLine] = []
    related: list[ClassifiedLine] = []
    complained = False
    for each in lines:
        scanned.append(each)
        if _is_past_the_errors(each, related):
            break
        if each.form is Form.ERROR or (related and each.form <= Form.VERDICT):
            related.append(each)
        complained |= each.form is Form.COMPLAINT and each.distance <= NEAR
        if complained and not related and each.distance > NEAR:
            break
    reason = _first_error(related[::-1], scanned) or _complaint(scanned)
    has_verdict = any(each.form is Form.VERDICT for each in scanned[:NEAR])
    if reason is None or (reason.distance > FAR and not has_verdict):
        return last_lines(output, min(within or NEAR, NEAR))
    # The choice can be wrong, so the errors just above it are shown too.
    scanned += islice(lines, NEAR)
    return TellingLines(reason, scanned[::-1])


def _is_past_the_errors(line: ClassifiedLine, related: Sequence[ClassifiedLine]) -> bool:
    if not related:
        return False
    return line.distance - related[-1].distance > MAX_GAP or len(related) >= MAX_RELATED


def _first_error(
    related: Sequence[ClassifiedLine], scanned: Sequence[ClassifiedLine]
) -> ClassifiedLine | None:
    """Choose the first error, since later ones follow from it, or the last cause that it lists."""
    errors = [each for each in related if each.form is Form.ERROR]
    causes = [each for each in errors if each.text.startswith("Caused by: ")]
    if not errors:
        return None
    exact = [each for each in errors if not _ONLY_NAMES_WHAT_FAILED.match(each.text)]
    first = causes[-1] if causes else (exact or errors)[0]
    below = [each for each in reversed(scanned) if each.number > first.number][:1]
    # A short line that ends in a colon only announces the next one.
    announces = first.text.endswith(":") and len(first.text) < MAX_WIDTH // 4
    follows = [each for each in below if each.form <= Form.COMPLAINT or each.indented]
    return follows[0] if announces and follows else first


def _complaint(scanned: Sequence[ClassifiedLine]) -> ClassifiedLine | None:
    """Choose the first line of the last run of complaints near the end."""
    chosen = None
    for each in scanned:
        if each.distance > (chosen.distance + MAX_COMPLAINT_GAP if chosen else NEAR):
            break
        if each.form is Form.COMPLAINT:
            chosen = each
    return chosen


def _classified_backwards(output: Output, *, warnings: bool = False) -> Iterator[ClassifiedLine]:
    distance, printed, strict = 0, False, False
    for number, line in output.backwards():
        if line.indented and _is_python_source(line):
            continue
        form = form_of(line.text, annotated="##[error]" in line.raw)
        if form is not Form.COMMAND and distance < NEAR and makes_warnings_fatal(line.text):
            form, strict = Form.VERDICT, True
        elif strict and form is Form.WARNING:
            form = Form.ERROR
        if form is Form.NOISE or (form is Form.WARNING and not warnings):
            continue
        yield ClassifiedLine(number, line.text, form, distance, line.indented)
        if form is Form.COMMAND and line.text.startswith("$ "):
            return  # The CI system ran each command itself, and stopped at the one that failed.
        distance += COMMAND_GAP * printed if form is Form.COMMAND else 1
        printed = form is not Form.COMMAND


def _is_python_source(line: Line) -> bool:
    above = line.bytes_before(MAX_WIDTH).rstrip(b"\n").rpartition(b"\n")[2]
    return b'", line ' in above and not EXCEPTION_LINE.match(line.text)


def _fitted(line: ClassifiedLine, rows: int) -> list[str]:
    """Fit a line into some rows. Its middle gives way, since a reason often comes last."""
    text, room = redact(line.text), rows * (MAX_WIDTH - 30)
    if len(text) <= MAX_WIDTH:
        return ["  " * line.indented + text]
    if len(text) > room:
        text = f"{text[: room // 2]}…{text[-room // 2 :]}"
    return textwrap.wrap(text, MAX_WIDTH, subsequent_indent="  ", break_on_hyphens=False)
