"""Reads the result that the workflow's last step prints. The tested code may have written it.

That step runs even after a time-out or a cancellation, and prints one line: `warpwatch-result
REQUEST` and the command's JSON, or `warpwatch-error REQUEST` and its last message. Base64 keeps the
runner from taking any of that for a workflow command.
"""

import base64
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from bot.logs.secrets import safe
from bot.models.bisection import Bisected, Verified
from bot.models.experiments import ExperimentKind, ExperimentResult, Tally
from bot.models.findings import Finding, Kind, Role
from bot.models.lab import Reproducibility
from bot.models.runs import Outcome, Run
from bot.models.text import counted

MAX_BYTES = 256 * 1024  # A result takes a few kilobytes. The workflow cuts one just after this.
MAX_LINE = 2 * MAX_BYTES  # Base64 takes a third more.
MAX_FINDINGS = 3
MAX_NOTES = 3
MAX_NAME = 300
MAX_TEXT = 2000  # Several results must fit in one comment, and each text in one Slack block.
MAX_EARLIER_TESTS = 50
MAX_CANDIDATES = 1000

_OUTCOMES: Mapping[ExperimentKind, type[Reproducibility | Bisected | Verified]] = {
    ExperimentKind.REPRODUCE: Reproducibility,
    ExperimentKind.BISECT: Bisected,
    ExperimentKind.VERIFY: Verified,
}
_NEEDS_A_BRANCH = re.compile(r"from the branch (warpwatch-(?:sanitize|experiments))")

NOT_OURS = ExperimentResult(problem="Its result is not about what was asked, and was ignored.")
_MALFORMED = ExperimentResult(problem="Its result is malformed, and was ignored.")

_Count = Annotated[int, BeforeValidator(lambda value: value or 0), Field(ge=0, lt=2**31)]
_Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]


class _Tally(BaseModel):
    runs: _Count = 0
    failures: _Count = 0
    problem: str | None = None

    def value(self) -> Tally:
        return Tally(runs=self.runs, failures=self.failures)


class _Finding(BaseModel):
    role: Role = Role.CAUSE
    kind: Kind
    fingerprint: str = Field(pattern=r"^v[0-9]{1,3}-[0-9a-z]{1,64}$")
    title: str
    function: str | None = None
    file: str | None = None
    line: _Count = 0
    test: str | None = None
    tool: str | None = None
    excerpt: str | None = None
    reproduce: str | None = None

    def value(self) -> Finding:
        return Finding(
            role=self.role,
            kind=self.kind,
            fingerprint=self.fingerprint,
            title=safe(self.title, MAX_NAME),
            function=_name(self.function),
            file=_name(self.file),
            line=self.line or None,
            test=_name(self.test),
            tool=_name(self.tool),
            excerpt=self.excerpt and safe(self.excerpt, MAX_TEXT),
            reproduce=_command(self.reproduce),
        )


class _Report(_Tally):
    outcome: str
    fingerprint: str | None = None
    command: str | None = None
    findings: list[object] | None = None
    culprit: _Commit | None = None
    candidates: list[_Commit] | None = None
    builds: _Count = 0
    before: _Tally | None = None
    after: _Tally | list[str] | None = None
    tried: list[_Tally] | None = None
    may_be_older: object = None
    stopped: object = None
    notes: list[str] | None = None


class ResultLine:
    """Keeps a log's last result line for one request, which no test's output comes after."""

    def __init__(self, request: str) -> None:
        self._pattern = re.compile(
            rb"\n(?:\xef\xbb\xbf)?(?:[\d:.T-]{19,30}Z )?warpwatch-(result|error) %s ([^\r\n]*)"
            % re.escape(request.encode())
        )
        self._unfinished = b"\n"
        self._last: tuple[bytes, bytes] | None = None

    def feed(self, chunk: bytes) -> None:
        lines, newline, rest = chunk.rpartition(b"\n")
        if newline:
            self._last = self._last_in(self._unfinished + lines)
            self._unfinished = newline
        self._unfinished += rest[: MAX_LINE - len(self._unfinished)]

    @property
    def last(self) -> tuple[bytes, bytes] | None:
        """The word `result` or `error`, and the Base64 after it."""
        return self._last_in(self._unfinished)

    def _last_in(self, lines: bytes) -> tuple[bytes, bytes] | None:
        found = self._pattern.findall(lines) if b"warpwatch-" in lines else []
        return found[-1] if found else self._last


def conclude(
    kind: ExperimentKind, fingerprint: str | None, line: ResultLine, why_none: str | None
) -> ExperimentResult:
    """Read the line. `why_none` is what the run itself shows of why it would have no result."""
    word, encoded = line.last or (b"error", b"")
    try:
        data = base64.b64decode(encoded[: MAX_LINE - MAX_LINE // 4])
    except ValueError:
        return _MALFORMED
    if word == b"error":
        said = safe(data[:MAX_BYTES].decode(errors="replace").strip(), MAX_NAME)
        if why_none or not said:
            return ExperimentResult(problem=why_none or "It gave no result; see the run's log.")
        return ExperimentResult(problem="It stopped without a result:", detail=said)
    if len(data) > MAX_BYTES:
        return ExperimentResult(problem="Its result is too large, and was ignored.")
    try:
        report = _Report.model_validate_json(data)
        result = _result(kind, report)
    except ValueError:
        return _MALFORMED
    if report.fingerprint not in (None, fingerprint):
        return NOT_OURS
    return result if _adds_up(result) else _MALFORMED


def why_stopped(run: Run, causes: Sequence[Finding]) -> str | None:
    """Say why a run did not get to its end, if its outcome or its log's causes show that."""
    if run.outcome is Outcome.CANCELLED:
        return "The run was cancelled, or ran out of time."
    if known := [cause for cause in causes if cause.kind is not Kind.UNKNOWN]:
        return f"The run failed: {known[0].title}."
    branch = _NEEDS_A_BRANCH.search("\n".join(cause.excerpt or "" for cause in causes))
    return f"This server needs the branch {branch[1]} for it." if branch else None


def _result(kind: ExperimentKind, report: _Report) -> ExperimentResult:
    outcome, after = _OUTCOMES[kind](report.outcome), report.after
    earlier = after[:MAX_EARLIER_TESTS] if isinstance(after, list) else []
    last = after if kind is ExperimentKind.VERIFY and isinstance(after, _Tally) else report
    sides = (("Before", report.before), ("After", last))
    notes = [f"{name}: {side.problem}." for name, side in sides if side and side.problem]
    if outcome is not Bisected.FOUND:
        problems = Counter(each.problem for each in report.tried or () if each.problem)
        notes += [f"At {counted(n, 'commit')}, {problem}." for problem, n in problems.most_common()]
    return ExperimentResult(
        outcome=outcome,
        tally=last.value(),
        tally_before=(report.before or _Tally()).value(),
        command=_command(report.command),
        earlier_tests=tuple(safe(test, MAX_NAME) for test in earlier),
        findings=_findings(report.findings or []),
        culprit=report.culprit if outcome is Bisected.FOUND else None,
        candidates=tuple(report.candidates or ())[:MAX_CANDIDATES],
        may_be_older=bool(report.may_be_older),
        builds=report.builds,
        stopped=bool(report.stopped),
        notes=tuple(safe(note, MAX_NAME) for note in [*notes, *(report.notes or ())][:MAX_NOTES]),
    )


def _adds_up(result: ExperimentResult) -> bool:
    tally, before = result.tally, result.tally_before
    if tally.failures > tally.runs or before.failures > before.runs:
        return False
    if result.outcome is Verified.FIXED:
        return bool(before.failures and tally.runs and not tally.failures)
    return result.outcome is not Bisected.FOUND or result.culprit is not None


def _findings(listed: Sequence[object]) -> tuple[Finding, ...]:
    found: list[Finding] = []
    for each in listed:
        with suppress(ValidationError):  # The runner's Warpwatch may be newer, with more kinds.
            finding = _Finding.model_validate(each)
            if finding.role is Role.CAUSE and len(found) < MAX_FINDINGS:
                found.append(finding.value())
    return tuple(found)


def _name(text: str | None) -> str | None:
    return text and safe(text, MAX_NAME)


def _command(text: str | None) -> str | None:
    """Keep a command whole or not at all, since half of one may do something else."""
    return safe(text, 2 * MAX_TEXT) if text and len(text) <= MAX_TEXT else None
