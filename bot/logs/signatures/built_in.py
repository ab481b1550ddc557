"""Loads the signatures that ship with Warpwatch. docs/extending.md describes their fields."""

import tomllib
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from pathlib import Path

from bot.logs import failures, gpu_errors, own_faults, servers
from bot.logs.fingerprints import masked
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.matches import ErrorMatch, Strength
from bot.logs.mentions import is_raised, only_mentions
from bot.logs.parsers import crashes, exceptions, gpu_runtime
from bot.logs.records import LoggedError
from bot.logs.scanner import Rule
from bot.logs.secrets import cut, taken_from
from bot.logs.signatures.details import DETAILS, Passage, detail_parts, frame_of, with_place
from bot.logs.signatures.lists import is_listed
from bot.logs.symbols import demangled, folded
from bot.models.findings import Kind
from bot.models.paths import base_name
from bot.models.patterns import Pattern, PatternMatch

FOLDER = Path(__file__).parent
MAX_LINES_APART = 10
"""A signature that matches again within this many lines is still reading one error."""
LOOK_BACK = 2048
"""`unless_after` is searched for in this many bytes above a line, which is some twenty lines."""
REASON_ABOVE = 8 * 1024
"""`unless_near` is searched for in this many bytes above a line, enough to cross a traceback."""
REASON_BELOW = 4
"""`unless_near` is also searched for in this many lines below, where tools list the reason."""

_SUMMARY_HEAD = regex(r"^(?:FAILED|ERROR) \S++ (?:\S++ )?- ")
"""This strips the test's name, which can mention a download that the test never made."""
_NO_DETAIL = (Kind.TIMEOUT, Kind.GPU_OOM)
_GROUPS = ("what", "file", "line", "function", "error", "shown", *DETAILS)
_STOPPED = "The program stopped itself with this message. Check the input or state that it names."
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
    details: list[str] = field(default_factory=list)
    needs_details: bool = False
    place: str | None = None
    above: int = 0
    below: int = 0
    outer: list[str] = field(default_factory=list)
    remote: bool = False
    generic: bool = False
    own_words: bool = False
    raised: bool = False
    warnings: bool = False
    advice: str | None = None
    details_advice: str | None = None

    def match(self, text: str) -> PatternMatch | None:
        data = text.encode()
        found = _compiled(self.pattern).search(data)
        return None if found and self.unless and _compiled(self.unless).search(data) else found

    def read(self, job: ParsedJob, line: Line) -> bool:
        found = self.match(_SUMMARY_HEAD.sub("", line.text) if self.remote else line.text)
        if not found or self._is_ruled_out(job, line):
            return False
        match = self._describe(job, line, found)
        if match is None or (match := own_faults.reconsidered(job, line, match)) is None:
            return False
        job.record(line, match, raised=self.raised or is_raised(line))
        return True

    def _is_ruled_out(self, job: ParsedJob, line: Line) -> bool:
        ci_reported = self.strength is Strength.CI_REPORTED
        if only_mentions(job, line, warnings_count=self.warnings or ci_reported):
            return True
        if self.unless_after and _compiled(self.unless_after).search(line.bytes_before(LOOK_BACK)):
            return True
        if self.unless_near and _compiled(self.unless_near).search(_surroundings(line)):
            return True
        if Kind(self.kind).is_machine and is_listed(line, self.match):
            return True
        return self.remote and servers.is_own(line)

    def _describe(self, job: ParsedJob, line: Line, found: PatternMatch) -> ErrorMatch | None:
        """Describe the error, with what the lines around it add. None means that it is not one."""
        earlier = self._earlier_error(job, line)
        is_wide = self.above + self.below > MAX_LINES_APART
        if earlier and is_wide and line.number - earlier.last <= MAX_LINES_APART:
            return earlier.match
        groups = _groups(found)
        if "what" in groups:
            groups["what"] = taken_from(line.text, groups["what"])
        match = self._bare(groups, cut(line.text, 600))
        if self.details or self.place:
            passage = Passage(line, above=self.above, below=self.below)
            details = passage.details(self.details)
            if details is None and self.needs_details:
                return None
            unexplained = not detail_parts(groups) and not passage.adds_below(details)
            if unexplained and self.below and earlier:
                return earlier.match  # The tool ends its message by repeating the first line.
            groups = (details.groups if details else {}) | groups
            if self.place and "file" not in groups:
                groups = with_place(groups, passage.place(self.place))
            match = replace(match, excerpt=passage.excerpt(details))
        error = gpu_errors.by_message(groups.get("reason", ""))
        if match.kind is Kind.CRASH and error and error.kind and error.kind.is_machine:
            return None  # The GPU's own error, further down, says more than the abort around it.
        parts = detail_parts(groups) if match.identity else ()
        words = [match.title, *(groups[name] for name in DETAILS if name in groups)]
        title = f"{self.title}: {groups['shown']}" if "shown" in groups else ": ".join(words)
        return replace(
            frame_of(groups).locate(match),
            title=" ".join(title.split()),
            identity=(*match.identity, *parts),
            without_test=(("reason", masked(title)),) if self.own_words else (),
            advice=(self.details_advice if parts else None) or match.advice,
            outer=self._outer(job, line),
        )

    def _bare(self, groups: dict[str, str], excerpt: str | None = None) -> ErrorMatch:
        """Describe the error from what the signature's own pattern captured."""
        kind = Kind(self.kind)
        what, file, error = map(groups.get, ("what", "file", "error"))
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
            per_test=kind is Kind.TEST_FAILURE,
            strength=self.strength,
            error=error,
            excerpt=excerpt,
            advice=self.advice or (_STOPPED if kind is Kind.CRASH else None),
        )

    def _earlier_error(self, job: ParsedJob, line: Line) -> LoggedError | None:
        """Find this signature's error, with details, among the latest of the test or step."""
        process = job.process(line.stream)
        test = process.current or process.outer_test
        errors = test.errors if test else job.step.errors
        for seen in islice(reversed(errors.values()), MAX_LINES_APART):
            identity = seen.match.identity
            if identity[:1] == (("signature", self.name),) and identity[-1][0] in DETAILS:
                return seen if seen.progress == job.step.progress else None
        return None

    def _outer(self, job: ParsedJob, line: Line) -> ErrorMatch | None:
        """Chain the less exact errors that the same log gives without this signature."""
        chain = None
        for name in self.outer:
            outer: ErrorMatch | None
            if name == "exception":
                outer = _as_exception(job, line)
            elif name == "status":
                outer = gpu_runtime.read_error(line.text)
            elif name.startswith("SIG"):
                outer = failures.crash(name)
            else:
                found = named(name).match(line.text)
                outer = named(name)._bare(_groups(found) if found else {})
            chain = _joined(outer, chain)
        return chain


def _joined(first: ErrorMatch | None, rest: ErrorMatch | None) -> ErrorMatch | None:
    return replace(first, outer=_joined(first.outer, rest)) if first else rest


def _as_exception(job: ParsedJob, line: Line) -> ErrorMatch | None:
    if "what():" in line.text or "uncaught exception" in line.text:
        return crashes.thrown(line)
    test = job.process(line.stream).current
    return test.failure if test else exceptions.uncaught_at(line)


def _groups(found: PatternMatch) -> dict[str, str]:
    return {name: text for name in _GROUPS if (text := found.text(name))}


def _surroundings(line: Line) -> bytes:
    below = "\n".join(each.text for each in line.following(REASON_BELOW))
    return line.bytes_before(REASON_ABOVE) + below.encode()


@cache
def load(name: str) -> list[Signature]:
    tables = tomllib.loads((FOLDER / f"{name}.toml").read_text(encoding="utf-8"))
    for fields in tables.values():
        fields["strength"] = Strength[fields.get("strength", "error").upper()]
    return [Signature(name=key, **fields) for key, fields in tables.items()]


@cache
def named(name: str) -> Signature:
    every = (each for path in FOLDER.glob("*.toml") for each in load(path.stem))
    return next(each for each in every if each.name == name)


def rules(*names: str) -> list[Rule]:
    return [Rule(tuple(each.literals), each.read) for name in names for each in load(name)]
