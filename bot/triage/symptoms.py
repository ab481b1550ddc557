"""A bug is its error, not its test. The fingerprint without its test is the symptom."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from datetime import datetime

from bot.models.facts import Sighting
from bot.models.findings import Finding, Kind
from bot.triage.families import family
from bot.triage.flakes import FLAKY_WINDOW

WANDERING_FLIPS = 3  # Two tests could each have a flake of their own.

_CAN_WANDER = (Kind.GPU_OOM, Kind.CRASH, Kind.TIMEOUT, Kind.GPU_FATAL)
_FRAMES = ("function", "frame")


def symptom(finding: Finding) -> str | None:
    """Return a hash of the fingerprint without its test, or None if it has no test."""
    parts = dict(finding.parts)
    if not parts.pop("test", None):
        return None
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


def specific_symptom(finding: Finding) -> str | None:
    """Return the symptom if it is an error's type and message, and not a bare mismatch."""
    has_message = dict(finding.parts).get("message", "").partition(": ")[2]
    is_mismatch = finding.title.startswith("Failed assertion")
    return symptom(finding) if has_message and not is_mismatch else None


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
