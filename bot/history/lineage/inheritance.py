"""Finds the stored sightings that a log's causes inherit, the first time that a job shows each.

They are then stored under the new fingerprint, so no other reader of history knows of old ones.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import ColumnElement, func, select, true
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import issues, sightings
from bot.history.database import batches
from bot.history.health.counting import recount
from bot.history.lineage import transfer
from bot.history.tables import FailedTestRow, FingerprintRow, JobRow, SightingRow
from bot.history.tables.fingerprints import RECIPE
from bot.logs.fingerprints import without_parameters
from bot.models.facts import Sighting
from bot.models.findings import Finding, Reading
from bot.models.runs import Outcome
from bot.triage.lineage import inheritance as rules
from bot.triage.lineage import predecessors
from bot.triage.lineage.inheritance import Likeness, Occurrence

MAX_SIGHTINGS = 1000  # Verdicts and issues read far fewer, so only old counts stay behind.
MAX_HEIRS = 50  # Each heir gets a copy of the sightings, so one log adds only this many.


async def inherit(session: AsyncSession, job: JobRow, seen: Sighting, reading: Reading) -> bool:
    """Let a job's stored causes inherit, and say whether any did. Hold the repository's lock."""
    causes = {cause.fingerprint for cause in reading.causes}
    changed_runs: set[int] = set()
    inherited = False
    for old, findings in await _candidates(session, job, reading.causes):
        heirs = [
            Occurrence(finding=finding, sighting=seen, failed_step=reading.failed_step)
            for finding in findings[:MAX_HEIRS]
        ]
        stored = await _occurrences(session, old, old.fingerprint, SightingRow.original.is_(None))
        if not stored and not old.successors:  # Its runs have been pruned, but not its evidence.
            stored = [Occurrence(finding=old.finding, sighting=old.example)]
        presumed = await _wrongly_presumed(session, old, job, causes)
        stored += [each for mistaken in presumed.values() for each in mistaken]
        shares = _shares(stored, heirs)
        if not shares:
            continue
        for finding, share in shares.items():
            await transfer.hand_over(session, old, finding, share, stored)
        taken = {each.sighting.execution for share in shares.values() for each in share}
        await transfer.release(session, old, taken, presumed_by=presumed.keys())
        changed_runs |= {each.sighting.run for each in stored if each.sighting.execution in taken}
        inherited = True
    if changed_runs:
        await recount(session, changed_runs)
    return inherited


async def known_as(session: AsyncSession, bug: FingerprintRow) -> list[FingerprintRow]:
    """Return the bugs that a fingerprint names: itself if it still has sightings, and its heirs."""
    if not bug.successors:
        return [bug]
    heirs = {
        row.fingerprint: row for row in await issues.bugs(session, bug.repo_id, bug.successors)
    }
    itself = [bug] if await _any_sighting(session, bug) else []
    return [*itself, *(heirs[each] for each in bug.successors)]


async def is_superseded(session: AsyncSession, bug: FingerprintRow) -> bool:
    """Say whether a fingerprint has heirs, and no log has shown it since the upgrade."""
    return bool(bug.successors) and not await _any_sighting(
        session, bug, SightingRow.recipe == RECIPE
    )


def _shares(
    stored: Sequence[Occurrence], heirs: Sequence[Occurrence]
) -> dict[Finding, list[Occurrence]]:
    """Return the sightings that each heir inherits, leaving out the heirs that get none."""
    claims: dict[int, list[Occurrence]] = defaultdict(list)
    for heir in heirs:
        for old in rules.stood_for(stored, heir):
            claims[old.sighting.execution].append(heir)
    shares = defaultdict(list)
    for old in stored:
        claimed_by = claims[old.sighting.execution]
        for heir in heirs:
            if heir not in claimed_by and rules.hid_behind(old, heir, len(claimed_by)):
                claimed_by.append(heir)
        for heir in claimed_by:
            shares[heir.finding].append(old)
    order = [heir.finding for heir in heirs]
    return {finding: shares[finding] for finding in order if finding in shares}


async def _candidates(
    session: AsyncSession, job: JobRow, causes: Sequence[Finding]
) -> list[tuple[FingerprintRow, list[Finding]]]:
    """Return each old fingerprint that the log no longer shows, with its possible heirs."""
    old_rows = select(FingerprintRow).where(
        FingerprintRow.repo_id == job.repo_id, FingerprintRow.recipe < RECIPE
    )
    heirs: dict[str, list[Finding]] = defaultdict(list)
    for rank, cause in enumerate(causes):
        for name in predecessors.possible_predecessors(cause, leads=rank == 0):
            heirs[name].append(cause)
    found: dict[str, FingerprintRow] = {}
    for batch in batches(heirs):
        rows = await session.scalars(old_rows.where(FingerprintRow.fingerprint.in_(batch)))
        found |= {row.fingerprint: row for row in rows}
    if with_sets := list(filter(predecessors.prints_a_set, causes))[:MAX_HEIRS]:
        kinds = {dict(parts)["kind"] for c in with_sets for parts in (c.parts, *c.outer_parts)}
        for row in await session.scalars(old_rows.where(FingerprintRow.kind.in_(kinds))):
            if same := [c for c in with_sets if predecessors.prints_the_same_set(row.finding, c)]:
                found[row.fingerprint] = row
                heirs[row.fingerprint] = list(dict.fromkeys([*heirs[row.fingerprint], *same]))
    for cause in causes:
        found.pop(cause.fingerprint, None)
    wanted = {heir.fingerprint for name in found for heir in heirs[name]}
    settled = await _shown_before(session, job, wanted)
    return [
        (row, unsettled)
        for row in sorted(found.values(), key=lambda row: (row.first.at, row.fingerprint))
        if (unsettled := [h for h in heirs[row.fingerprint] if h.fingerprint not in settled])
    ]


async def _shown_before(
    session: AsyncSession, job: JobRow, fingerprints: Collection[str]
) -> set[str]:
    """Return the fingerprints that this job's own logs have shown before, in this kind of run."""
    shown: set[str] = set()
    for batch in batches(fingerprints):
        query = (
            select(SightingRow.fingerprint)
            .join(JobRow, JobRow.id == SightingRow.job_id)
            .where(SightingRow.repo_id == job.repo_id, SightingRow.fingerprint.in_(batch))
            .where(SightingRow.tracked == (job.branch is not None), SightingRow.original.is_(None))
            .where(JobRow.name == job.name, JobRow.id != job.id)
        )
        shown.update(await session.scalars(query.distinct()))
    return shown


async def _wrongly_presumed(
    session: AsyncSession, old: FingerprintRow, job: JobRow, causes: Collection[str]
) -> dict[str, list[Occurrence]]:
    """Return, by heir, the sightings that a pull request's own bug has turned out to have taken.

    A job was failing on a tracked branch, and a pull request's failure was presumed to be the same.
    If the job is still failing on that branch but shows something else, the presumption was wrong.
    """
    found = {}
    for heir in await issues.bugs(session, old.repo_id, old.successors if job.branch else ()):
        on_a_branch = (SightingRow.tracked == true(), SightingRow.original.is_(None))
        if heir.fingerprint in causes or await _any_sighting(session, heir, *on_a_branch):
            continue
        taken = await _occurrences(
            session, old, heir.fingerprint, SightingRow.original.is_not(None)
        )
        disproved = any(e.still_failing and e.sighting.job == job.name for e in taken)
        if disproved and all(rules.likeness(e, heir.finding) is not Likeness.SAME for e in taken):
            found[heir.fingerprint] = taken
    return found


async def _occurrences(
    session: AsyncSession, old: FingerprintRow, held_by: str, where: ColumnElement[bool]
) -> list[Occurrence]:
    """Load an old fingerprint's latest sightings, which are stored under `held_by`."""
    query = sightings.JOINED.add_columns(
        SightingRow.finding, SightingRow.original, JobRow.summary
    ).where(SightingRow.repo_id == old.repo_id, SightingRow.fingerprint == held_by)
    query = query.where(SightingRow.recipe < RECIPE, where).order_by(SightingRow.at.desc())
    found = [
        Occurrence(
            finding=row.original or row.finding,
            sighting=sightings.as_sighting(row),
            failed_step=row.summary.failed_step if row.summary else None,
        )
        for row in await session.execute(query.limit(MAX_SIGHTINGS))
        if (row.original or row.finding).fingerprint == old.fingerprint
    ]
    tests = defaultdict(set)
    if "test" not in dict(old.finding.parts):
        jobs = [each.sighting.execution for each in found]
        failed = select(FailedTestRow.job_id, FailedTestRow.name)
        for job_id, name in await session.execute(failed.where(FailedTestRow.job_id.in_(jobs))):
            tests[job_id].add(without_parameters(name))
    places = {(each.sighting.branch, each.sighting.job) for each in found if each.sighting.branch}
    passed_at: dict[tuple[str | None, str], datetime | None] = {
        (branch, name): await session.scalar(
            select(func.max(JobRow.run_at))
            .where(JobRow.repo_id == old.repo_id, JobRow.branch == branch, JobRow.name == name)
            .where(JobRow.outcome == Outcome.PASSED)
        )
        for branch, name in places
    }

    def still_failing(seen: Sighting) -> bool:
        last_pass = passed_at.get((seen.branch, seen.job))
        return seen.branch is not None and (last_pass is None or last_pass < seen.run_at)

    return [
        replace(
            each,
            failed_tests=frozenset(tests[each.sighting.execution]),
            still_failing=still_failing(each.sighting),
        )
        for each in found
    ]


async def _any_sighting(
    session: AsyncSession, bug: FingerprintRow, *where: ColumnElement[bool]
) -> bool:
    query = select(SightingRow.job_id).where(
        SightingRow.repo_id == bug.repo_id, SightingRow.fingerprint == bug.fingerprint, *where
    )
    return await session.scalar(query.limit(1)) is not None
