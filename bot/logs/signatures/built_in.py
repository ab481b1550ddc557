"""Loads the signatures that ship with Warpwatch. docs/signatures.md describes their fields."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bot.logs import servers
from bot.logs.context import is_raised, only_mentions
from bot.logs.fingerprints import base_name, masked
from bot.logs.job import ParsedJob
from bot.logs.lines import Line
from bot.logs.matches import ErrorMatch, Strength
from bot.logs.runners.base import TestRunner
from bot.logs.scanner import Rule
from bot.logs.secrets import cut
from bot.logs.symbols import demangled, folded
from bot.models.findings import Kind, TestOutcome
from bot.models.patterns import Pattern, PatternMatch

FOLDER = Path(__file__).parent
MAX_TARGETS = 50
"""At most this many failed targets follow the last test that an inner test runner named."""
LOOK_BACK = 2048
"""`unless_after` is searched for in this many bytes above a line, which is some twenty lines."""
REASON_ABOVE = 8 * 1024
"""`unless_near` is searched for in this many bytes above a line, enough to cross a traceback."""
REASON_BELOW = 4
"""`unless_near` is also searched for in this many lines below, where tools list the reason."""

_SUMMARY_HEAD = re.compile(r"^(?:FAILED|ERROR) \S++ (?:\S++ )?- ")
"""This strips the test's name, which can mention a download that the test never made."""
_NAME_ONLY = TestRunner(name="other")
"""This stands for each runner of which a signature reads only the failed test's name."""
_NO_DETAIL = (Kind.TIMEOUT, Kind.GPU_OOM)
_compiled = cache(Pattern)
"""Patterns are compiled on first use, since most logs meet few and start-up time counts."""


@dataclass(frozen=True, kw_only=True)
class Signature:
    name: str
    kind: str
    title: str
    literals: list[str]
    pattern: str
    samples: list[str]
    misses: list[str]
    strength: Strength
    unless: str | None = None
    unless_after: str | None = None
    unless_near: str | None = None
    remote: bool = False
    generic: bool = False
    warnings: bool = False
    advice: str | None = None

    def match(self, text: str) -> PatternMatch | None:
        data = text.encode()
        found = _compiled(self.pattern).search(data)
        return None if found and self.unless and _compiled(self.unless).search(data) else found

    def read(self, job: ParsedJob, line: Line) -> bool:
        found = self.match(_SUMMARY_HEAD.sub("", line.text) if self.remote else line.text)
        ci_reported = self.strength is Strength.CI_REPORTED
        if not found or only_mentions(job, line, warnings_count=self.warnings or ci_reported):
            return False
        if self.unless_after and _compiled(self.unless_after).search(line.bytes_before(LOOK_BACK)):
            return False
        if self.unless_near and _compiled(self.unless_near).search(_surroundings(line)):
            return False
        if self.remote and servers.is_own(line):
            return False
        match = self._match(found, line.text)
        if test_name := found.text("test"):
            outcome = TestOutcome.TIMEOUT if match.kind is Kind.TIMEOUT else TestOutcome.FAILED
            process = job.process(line.stream)
            # Bazel and lit run whole programs, whose own runner may have named the failure.
            recent = job.failed_tests[-MAX_TARGETS:]
            inner = any(each.runner is not _NAME_ONLY for each in recent)
            test = job.fail_test(process, test_name, _NAME_ONLY, line.number, outcome)
            test.failure, test.explained_by_output = test.failure or match, inner
        else:
            job.record(line, match, raised=is_raised(line))
        return True

    def _match(self, found: PatternMatch, text: str) -> ErrorMatch:
        kind = Kind(self.kind)
        what, file, number, error = map(found.text, ("what", "file", "line", "error"))
        what = folded(demangled(what)) if what else None
        details = {"what": what and masked(what), "file": file and base_name(file), "error": error}
        parts = (("signature", self.name), *((k, v) for k, v in details.items() if v))
        # A test's timeout or lack of memory is the same bug, whichever line reports it.
        generic = self.generic or (kind in _NO_DETAIL and self.strength is not Strength.CI_REPORTED)
        return ErrorMatch(
            kind=kind,
            title=f"{self.title}: {what}" if what else self.title,
            identity=() if generic else parts,
            keyed_by_test=not (kind.is_machine or kind.is_build or kind is Kind.CHECK),
            assertion=kind is Kind.TEST_FAILURE,
            vague=kind is Kind.TEST_FAILURE,
            strength=self.strength,
            file=file,
            line=int(number[:9]) if number else None,
            error=error,
            excerpt=cut(text, 600),
            advice=self.advice,
        )


def _surroundings(line: Line) -> bytes:
    below = "\n".join(each.text for each in line.following(REASON_BELOW))
    return line.bytes_before(REASON_ABOVE) + below.encode()


def load(name: str) -> list[Signature]:
    tables = tomllib.loads((FOLDER / f"{name}.toml").read_text(encoding="utf-8"))
    for fields in tables.values():
        fields["strength"] = Strength[fields.get("strength", "error").upper()]
    return [Signature(name=key, **fields) for key, fields in tables.items()]


def rules(*names: str) -> list[Rule]:
    return [Rule(tuple(each.literals), each.read) for name in names for each in load(name)]
