"""Helps to join readings, whether of several jobs or reports, or of the sections of one log."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from bot.models.findings import Finding, Reading


def widened(finding: Finding, twins: Sequence[Finding]) -> Finding:
    """Add the tests and sites of other findings that have the same fingerprint."""
    every = (finding, *twins)
    return replace(
        finding,
        failed_tests=tuple(sorted({name for each in every for name in each.failed_tests})),
        sites=tuple(sorted({site for each in every for site in each.sites})),
        passed_on_retry=all(each.passed_on_retry for each in every),
        forgiven=all(each.forgiven for each in every),
    )


def with_coverage_of(lead: Reading, readings: Sequence[Reading]) -> Reading:
    """Give `lead` what all the readings say of which tests ran, and of what went unread."""
    return replace(
        lead,
        finished_files=frozenset[str]().union(*(each.finished_files for each in readings)),
        programs=union(each.programs for each in readings),
        ends_early=any(each.ends_early for each in readings),
        tests_left_unrun=any(each.tests_left_unrun for each in readings),
        partial=any(each.partial for each in readings),
        read_in_part=any(each.read_in_part for each in readings),
        notes=union(each.notes for each in readings),
    )


def passed_in_any(readings: Iterable[Reading]) -> frozenset[str]:
    return frozenset[str]().union(*(each.passed for each in readings))


def union(lists: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    """Join lists in their order, and keep each name once."""
    return tuple(dict.fromkeys(name for each in lists for name in each))
