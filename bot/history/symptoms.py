"""Finds the fingerprints that one error has had under its other tests.

An error that fails several tests is named after the first, and the order of tests can change.
"""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.database import batches
from bot.history.tables import FingerprintRow
from bot.models.findings import Finding
from bot.triage.passes import failed_tests
from bot.triage.symptoms import symptom

MAX_OF_A_SYMPTOM = 50  # Only the latest are compared, as a plain mismatch can have thousands.


async def aliases(
    session: AsyncSession, repo_id: int, findings: Sequence[Finding]
) -> dict[str, set[str]]:
    """Return each finding's other fingerprints: those of the same error in one of its tests."""
    symptoms = {finding.fingerprint: symptom(finding) for finding in findings}
    by_test: dict[tuple[str | None, str], set[str]] = defaultdict(set)
    age = func.row_number().over(
        partition_by=FingerprintRow.symptom, order_by=FingerprintRow.last_at.desc()
    )
    for batch in batches(filter(None, set(symptoms.values()))):
        alike = (
            select(FingerprintRow.symptom, FingerprintRow.finding, age.label("age"))
            .where(FingerprintRow.repo_id == repo_id, FingerprintRow.symptom.in_(batch))
            .subquery()
        )
        latest = select(alike.c.symptom, alike.c.finding).where(alike.c.age <= MAX_OF_A_SYMPTOM)
        for key, other in await session.execute(latest):
            for test in failed_tests(other):
                by_test[key, test].add(other.fingerprint)
    found = {}
    for finding in findings:
        key = symptoms[finding.fingerprint]
        same = {name for test in failed_tests(finding) for name in by_test.get((key, test), ())}
        if others := same - {finding.fingerprint}:
            found[finding.fingerprint] = others
    return found
