"""Marks and joins readings."""

from collections.abc import Sequence
from dataclasses import replace

from bot.logs.matches import PRECEDENCE
from bot.models.findings import Finding, Reading, Role


def with_unread(reading: Reading, *notes: str) -> Reading:
    """Record that some of the input went unread, which also rules out a rerun."""
    return replace(reading, partial=True, read_in_part=True, notes=(*reading.notes, *notes))


def joined(readings: Sequence[Reading]) -> Reading:
    """Join the readings of several jobs. What only one can give comes from the gravest."""
    findings: dict[str, Finding] = {}
    for finding in sorted((f for each in readings for f in each.findings), key=_importance):
        known = findings.get(finding.fingerprint)
        merged = replace(known, count=known.count + finding.count) if known else finding
        findings[finding.fingerprint] = merged
    failing = (each for each in readings if each.causes)
    lead = min(failing, key=lambda each: _importance(each.causes[0]), default=readings[0])
    return replace(
        lead,
        findings=tuple(findings.values()),
        tests=tuple(dict.fromkeys(test for each in readings for test in each.tests)),
        passed=frozenset().union(*(each.passed for each in readings)),
        ends_early=any(each.ends_early for each in readings),
        partial=any(each.partial for each in readings),
        read_in_part=any(each.read_in_part for each in readings),
        notes=tuple(dict.fromkeys(note for each in readings for note in each.notes)),
    )


def _importance(finding: Finding) -> tuple[int, bool, int]:
    return list(Role).index(finding.role), finding.kind.is_machine, PRECEDENCE[finding.kind]
