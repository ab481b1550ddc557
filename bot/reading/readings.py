"""Joins the readings of several inputs, and marks one whose input was read only in part."""

from collections.abc import Sequence
from dataclasses import replace

from bot.logs.joining import passed_in_any, widened, with_coverage_of
from bot.logs.matches import PRECEDENCE
from bot.models.findings import Finding, Reading, Role


def with_unread(reading: Reading, *notes: str) -> Reading:
    """Record that some of the input went unread, which also rules out a rerun."""
    notes = (*reading.notes, *notes)
    return replace(reading, partial=True, read_in_part=True, tests_left_unrun=True, notes=notes)


def joined(readings: Sequence[Reading]) -> Reading:
    """Join the readings of several jobs or reports.

    A field with one value, such as the commit, comes from the reading with the gravest cause.
    """
    findings: dict[str, Finding] = {}
    for finding in sorted((f for each in readings for f in each.findings), key=_importance):
        known = findings.get(finding.fingerprint)
        if known:
            same_role = [finding] if finding.role is known.role else []
            known = replace(widened(known, same_role), count=known.count + finding.count)
        findings[finding.fingerprint] = known or finding
    failing = (each for each in readings if each.causes)
    lead = min(failing, key=lambda each: _importance(each.causes[0]), default=readings[0])
    return replace(
        with_coverage_of(lead, readings),
        findings=tuple(findings.values()),
        tests=tuple(dict.fromkeys(test for each in readings for test in each.tests)),
        passed=passed_in_any(readings),
        listed_by=tuple(
            name for name in lead.listed_by if all(name in each.listed_by for each in readings)
        ),
    )


def _importance(finding: Finding) -> tuple[int, bool, int]:
    return list(Role).index(finding.role), finding.kind.is_machine, PRECEDENCE[finding.kind]
