"""A bug is its error, not its test. The fingerprint without its test is the symptom."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime

from bot.models.facts import Sighting
from bot.models.findings import Finding, Kind
from bot.triage.families import family
from bot.triage.flakes import FLAKY_WINDOW

WANDERING_FLIPS = 3  # Two tests could each have a flake of their own.

_CAN_WANDER = (Kind.GPU_OOM, Kind.CRASH, Kind.TIMEOUT, Kind.GPU_FATAL)
_FRAMES = ("function", "frame")
_NAMES = (*_FRAMES, "functor", "library", "condition", "what", "custom")
_ASSERTION = "Failed assertion"
_RAISED = (Kind.TEST_FAILURE, Kind.CRASH)
_TYPE_AND_WORDS = re.compile(r"[\w.:]+: .*[^\W\d]")
_SENTENCE = re.compile(r"[^\W\d]{2} +[^\W\d]")


def symptom(finding: Finding) -> str | None:
    """Return a hash of the fingerprint without its test, or None if it has no test."""
    if finding.derived:
        return finding.derived.symptom
    parts = dict(finding.parts)
    if not parts.pop("test", None):
        return None
    return _hashed(parts)


def specific_symptom(finding: Finding) -> str | None:
    """Return a hash of the error if it is specific enough to be one bug in whichever test.

    An exception's type and message are, and so is a GPU error's code or a faulting function.
    """
    if finding.derived:
        return finding.derived.specific_symptom
    parts = dict(finding.parts)
    message = parts.get("reason") or parts.get("message", "")
    if is_mismatch(finding):
        return None
    if finding.kind in _RAISED and _TYPE_AND_WORDS.match(message):
        return _hashed(message)
    is_typed = finding.kind is Kind.GPU_ERROR and "error" in parts
    # A test's own report, such as `mismatch at 3`, may be what every test of the project prints.
    is_a_report = finding.kind is Kind.TEST_FAILURE and not finding.title.startswith(_ASSERTION)
    has_words = _SENTENCE.search(message) and not is_a_report
    return symptom(finding) if is_typed or has_words or any(map(parts.get, _NAMES)) else None


def is_mismatch(finding: Finding) -> bool:
    """Say whether a test's own check failed, or the test failed and gave no reason.

    An assertion in the code under test, with a message that someone wrote, is an error instead.
    """
    if finding.derived:
        return finding.derived.is_mismatch
    parts = dict(finding.parts)
    if not finding.title.startswith(_ASSERTION):
        return finding.kind is Kind.TEST_FAILURE and parts.keys() <= {"kind", "test"}
    message = parts.get("reason") or parts.get("message", "")
    path = (finding.file or "").rpartition("-packages/")[2]
    in_the_code = path.endswith(".py") and "test" not in path.lower()
    return not (in_the_code and _SENTENCE.search(message) and not message.startswith("assert "))


def can_wander(finding: Finding) -> bool:
    """Say whether the test that a fault failed may just be the one that was running."""
    has_frame = finding.kind.is_defect and any(dict(finding.parts).get(name) for name in _FRAMES)
    return finding.kind in _CAN_WANDER and not has_frame


def wandering_symptom(finding: Finding) -> str | None:
    return symptom(finding) if can_wander(finding) else None


def wandering_flips(
    by_fingerprint: Mapping[str, Sequence[Sighting]], job: str, *, now: datetime
) -> list[Sighting]:
    """Return flips under three tests on three changes in the job's family, if there are so many."""
    flips = [
        (fingerprint, each)
        for fingerprint, seen in by_fingerprint.items()
        for each in seen
        if each.flip_url and not each.stranger and each.at >= now - FLAKY_WINDOW
        if family(each.job) == family(job)
    ]
    chosen: dict[str, Sighting] = {}
    for fingerprint, flip in sorted(flips, key=lambda pair: (pair[1].at, pair[0])):
        if all(flip.change != other.change for other in chosen.values()):
            chosen.setdefault(fingerprint, flip)
        if len(chosen) == WANDERING_FLIPS:
            return list(chosen.values())
    return []


def _hashed(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]
