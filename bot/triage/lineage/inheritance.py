"""Decides which sightings of an earlier recipe's fingerprint were of the bug in a new finding.

An old fingerprint may have held many bugs, so each sighting is judged by what was stored with it.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from enum import IntEnum, auto
from functools import lru_cache
from itertools import chain

from bot.logs.fingerprints import (
    V2_PARTS,
    is_vague,
    masked,
)
from bot.logs.reader import read_log
from bot.models.facts import Sighting
from bot.models.findings import Finding, Kind, Parts
from bot.models.paths import base_name
from bot.models.verdicts import Marked, MarkedAs, Override
from bot.triage.lineage.predecessors import all_parts, prints_the_same_set

ALIKE = 0.6  # Two lines that share this much of their words are one message with other values.

_NAMED_IN_ONE_LINE = ("program", "package")
"""These parts come from the error's own line, so a stored excerpt is enough to read them."""
_BARE_KINDS = (Kind.TEST_FAILURE, Kind.CRASH, Kind.TIMEOUT)
_BARE_PARTS = frozenset({"kind", "signature", "signal", "test"})
"""With only these parts, a finding of those kinds says that a test failed, but not why."""
_WORD = re.compile(r"[^\W\d]++")


class Likeness(IntEnum):
    """What a stored sighting shows about a new finding."""

    OTHER = auto()
    """The sighting was of another bug."""
    POSSIBLE = auto()
    """The sighting shows nothing for or against its being the same bug."""
    SAME = auto()


@dataclass(frozen=True, kw_only=True)
class Occurrence:
    """A finding, where it was seen, and what else its log showed."""

    finding: Finding
    sighting: Sighting
    failed_step: str | None = None
    failed_tests: frozenset[str] = frozenset()
    """The tests that failed in the job, without their parameters."""
    still_failing: bool = False
    """The job is on a tracked branch, and has not passed there since."""


def likeness(old: Occurrence, new: Finding) -> Likeness:
    """Compare a sighting of one of a finding's possible predecessors with that finding."""
    before = dict(old.finding.parts)
    added = {name: value for name, value in new.parts if before.get(name) != value}
    if "test" in added and not _may_have_failed(old, added["test"], new):
        return Likeness.OTHER
    if prints_the_same_set(old.finding, new):
        return Likeness.SAME
    names = added.keys() - {"kind", "signature", "step"}
    if names and all(_shows(old.finding, added[name]) for name in names):
        return Likeness.SAME
    if _names_another(old.finding.excerpt or "", new):
        return Likeness.OTHER
    same_error = before.items() <= set(new.parts) and added.keys() != {"test"}
    differ = _excerpts_differ(old.finding.excerpt or "", new.excerpt or "", same_error)
    return Likeness.OTHER if differ else Likeness.POSSIBLE


def stood_for(stored: Sequence[Occurrence], new: Occurrence) -> list[Occurrence]:
    """Choose the sightings of one old fingerprint that were of the new finding's bug."""
    seen_in_this_job = any(old.sighting.job == new.sighting.job for old in stored)
    return [
        old
        for old in stored
        if (alike := likeness(old, new.finding)) is Likeness.SAME
        or (alike is Likeness.POSSIBLE and _may_be_presumed(old, new, seen_in_this_job))
    ]


def hid_behind(old: Occurrence, new: Occurrence, others: int) -> bool:
    """Say whether a sighting also stood for `new`, besides `others` findings of the same log.

    An excerpt shows only the first of the errors that one old finding counted, such as the first of
    three programs that crashed.
    """
    return 0 < others < old.finding.count and _in_the_same_place(old, new)


def was_about(
    override: Override | None,
    new: Finding,
    share: Sequence[Occurrence],
    stored: Sequence[Occurrence],
) -> bool:
    """Say whether a mute or a mark was meant for the bug that inherits `share` of `stored`.

    It was not if all that the maintainer could have seen by then was of other bugs.
    """
    if override is None or (isinstance(override, Marked) and override.mark is MarkedAs.REAL):
        return True
    inherited = {old.sighting.execution for old in share}
    earlier = [old for old in stored if old.sighting.at <= override.at]
    return not earlier or any(
        old.sighting.execution in inherited or likeness(old, new) is not Likeness.OTHER
        for old in earlier
    )


def restated(old: Finding, new: Finding) -> Finding:
    """Give a stored finding the new one's identity, and keep what its own log showed."""
    return replace(
        old,
        kind=new.kind,
        fingerprint=new.fingerprint,
        parts=new.parts,
        outer_parts=new.outer_parts,
        derived=new.derived,
        vague=new.vague,
        title=new.title,
        advice=new.advice,
        function=new.function or old.function,
        test=old.test or new.test,
        tool=new.tool,
        private_to=new.private_to or old.private_to,
    )


def _may_have_failed(old: Occurrence, test: str, new: Finding) -> bool:
    """Say whether the old job failed a test, or named none because its runner was not yet read."""
    if old.finding.test == new.test or old.finding.parts in new.outer_parts:
        return True
    if old.failed_tests:
        return test in old.failed_tests
    if new.line and (old.finding.file, old.finding.line) == (new.file, new.line):
        return True
    return any(name in V2_PARTS for name, _ in new.parts)


def _may_be_presumed(old: Occurrence, new: Occurrence, seen_in_this_job: bool) -> bool:
    """Say whether a sighting that shows nothing either way is taken to be of the same bug."""
    parts = dict(old.finding.parts)
    if old.finding.kind is Kind.UNKNOWN:  # One that has since passed could have been anything.
        return old.still_failing and _in_the_same_place(old, new)
    if _in_the_same_place(old, new):
        return True
    is_bare = old.finding.kind in _BARE_KINDS and parts.keys() <= _BARE_PARTS
    if is_bare or is_vague(old.finding.parts):
        return False
    # Without a test, one wrapper can hide another bug in each job, so each job claims its own.
    return "test" in parts or not seen_in_this_job


def _in_the_same_place(old: Occurrence, new: Occurrence) -> bool:
    steps = {old.failed_step, new.failed_step} - {None}
    return old.sighting.job == new.sighting.job and (len(steps) < 2 or bool(old.finding.test))


def _shows(old: Finding, value: str) -> bool:
    """Say whether a stored finding's text holds a part's value, whatever its numbers."""
    wanted = _words(value)
    lines = (old.title, old.function or "", old.test or "", *(old.excerpt or "").splitlines())
    return bool(wanted) and _holds(map(_words, lines), wanted)


def _holds(lines: Iterable[Sequence[str]], words: Sequence[str]) -> bool:
    return f" {' '.join(words)} " in f" {' '.join(chain.from_iterable(lines))} "


def _names_another(excerpt: str, new: Finding) -> bool:
    """Say whether a stored excerpt names a program or a package, and the new finding another."""
    ours = {part for parts in all_parts(new) for part in parts}
    ours |= {("program", base_name(program)) for program in new.programs}
    theirs = dict(_parts_read_today(excerpt))
    return any(
        name in theirs and name in dict(ours) and (name, theirs[name]) not in ours
        for name in _NAMED_IN_ONE_LINE
    )


@lru_cache(maxsize=1024)
def _parts_read_today(excerpt: str) -> Parts:
    return read_log([f"{excerpt}\n".encode(errors="replace")], failed=True).causes[0].parts


@lru_cache(maxsize=1024)
def _words(line: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(masked(line)))


@lru_cache(maxsize=1024)
def _excerpts_differ(old: str, new: str, same_error: bool) -> bool:
    """Say whether the old excerpt has a line where the new one has another.

    With `same_error`, both quote the same line of their logs, so the old first line must be there.
    """
    before, after = ([_words(line) for line in text.splitlines()] for text in (old, new))
    gone = [line for line in before if line and not _holds(after, line)]
    come = [line for line in after if line and line not in before]
    if same_error and come and gone[:1] == before[:1] != []:
        return True
    return any(SequenceMatcher(None, a, b).ratio() >= ALIKE for a in gone for b in come)
