"""Moves an old fingerprint's sightings, mute, mark and issue to the fingerprint that inherits."""

from collections.abc import Collection, Sequence

from sqlalchemy import delete, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import commands, issues, reruns, reversals, sightings, verdicts
from bot.history.database import insert
from bot.history.tables import DecisionRow, FingerprintRow, IssueRow, SightingRow
from bot.history.tables.commands import AlertRow, OverrideTimeRow
from bot.models.decisions import Subject
from bot.models.findings import Finding
from bot.models.repos import IssueState
from bot.triage.flips import can_flip
from bot.triage.lineage import inheritance as rules
from bot.triage.lineage.inheritance import Occurrence


async def hand_over(
    session: AsyncSession,
    old: FingerprintRow,
    finding: Finding,
    share: Sequence[Occurrence],
    stored: Sequence[Occurrence],
) -> None:
    """Give a new finding its `share` of the old fingerprint's `stored` sightings, and the rest."""
    heir = await session.get_one(FingerprintRow, (old.repo_id, finding.fingerprint))
    await _copy_sightings(session, old, finding, share)
    seen = [each.sighting for each in share]
    if len(share) == len(stored) and not old.successors:  # These outlast the pruning of runs.
        seen += [old.first, old.example]
        heir.ever_flipped |= old.ever_flipped and can_flip(heir.kind)
    heir.first = min(heir.first, *seen, key=sightings.first_seen)
    heir.example = min(heir.example, *seen, key=sightings.best_example)
    heir.last_at = max(heir.last_at, *(each.at for each in seen))
    heir.ever_flipped |= can_flip(heir.kind) and any(each.flip_url for each in seen)
    heir.probed |= old.probed
    heir.pending_changes += 1
    for column in ("muted", "marked"):
        if rules.was_about(getattr(old, column), finding, share, stored):
            await _copy_override(session, old, heir, column)
    await _share_issue(session, old, heir)
    for intent in await reruns.intents(session, {each.run for each in seen}):
        if intent.probes and old.fingerprint in intent.probes:
            intent.probes = (*intent.probes, heir.fingerprint)
    await _rename_records(session, old, heir)
    earlier = [old.fingerprint, *old.successors]
    await reversals.hand_over(session, old.repo_id, earlier, heir.fingerprint, seen)
    heir.predecessors = tuple(dict.fromkeys([*heir.predecessors, old.fingerprint]))
    old.successors = tuple(dict.fromkeys([*old.successors, heir.fingerprint]))


async def release(
    session: AsyncSession,
    old: FingerprintRow,
    taken: Collection[int],
    *,
    presumed_by: Collection[str],
) -> None:
    """Remove the sightings of the jobs in `taken` from the old fingerprint and its false heirs.

    The old fingerprint stays in its issue while it has sightings that could keep the issue open.
    """
    for bug in await issues.bugs(session, old.repo_id, [old.fingerprint, *presumed_by]):
        held = (SightingRow.repo_id == bug.repo_id, SightingRow.fingerprint == bug.fingerprint)
        await session.execute(delete(SightingRow).where(*held, SightingRow.job_id.in_(taken)))
        if bug is not old:
            await _disinherit(session, old, bug)
    key = (session, old.repo_id, old.fingerprint)
    left = await sightings.on_tracked_branches(*key)
    if not left and (old.example.branch or not await sightings.on_pulls(*key)):
        old.issue_id, old.pending_changes = None, 0


async def _copy_sightings(
    session: AsyncSession, old: FingerprintRow, finding: Finding, share: Sequence[Occurrence]
) -> None:
    originals = {each.sighting.execution: each.finding for each in share}
    held = select(SightingRow.__table__).where(
        SightingRow.job_id.in_(originals),
        SightingRow.fingerprint.in_([old.fingerprint, *old.successors]),
    )
    rows = [
        {
            **row._asdict(),
            "fingerprint": finding.fingerprint,
            "finding": rules.restated(originals[row.job_id], finding),
            "original": originals[row.job_id],
            "flipped": row.flipped and can_flip(finding.kind),
            "flip_url": row.flip_url if can_flip(finding.kind) else None,
        }
        for row in await session.execute(held)
        if (row.original or row.finding).fingerprint == old.fingerprint
    ]
    if rows:
        await session.execute(insert(session, SightingRow).on_conflict_do_nothing(), rows)


async def _copy_override(
    session: AsyncSession, old: FingerprintRow, heir: FingerprintRow, column: str
) -> None:
    """Copy a mute or a mark, or its removal. Among several, the latest command holds."""
    last = await session.get(OverrideTimeRow, (old.repo_id, old.fingerprint, column))
    if last and await commands.claim_override(
        session, heir.repo_id, heir.fingerprint, column, last.at
    ):
        setattr(heir, column, getattr(old, column))


async def _share_issue(session: AsyncSession, old: FingerprintRow, heir: FingerprintRow) -> None:
    """Put the heir in the old fingerprint's issue. Of two, the older open one is kept."""
    relatives = [old, *await issues.bugs(session, old.repo_id, old.successors)]
    source = next((bug for bug in relatives if bug.issue_id), None)
    if source is None:
        return
    rows = {
        bug: await session.get_one(IssueRow, bug.issue_id) for bug in (source, heir) if bug.issue_id
    }
    keeper = min(
        rows,
        key=lambda bug: (rows[bug].state is not IssueState.OPEN, not bug.linked, rows[bug].id),
    )
    heir.issue_id, heir.linked = keeper.issue_id, keeper.linked
    for issue in rows.values():
        issue.due_at = issues.AT_ONCE
        if issue.primary_fingerprint == old.fingerprint:
            issue.primary_fingerprint = heir.fingerprint


async def _rename_records(session: AsyncSession, old: FingerprintRow, heir: FingerprintRow) -> None:
    """Give the heir the Slack thread and the decision on an issue, unless it has its own."""
    if await session.get(AlertRow, (heir.repo_id, heir.fingerprint)) is None:
        alert = update(AlertRow).filter_by(repo_id=old.repo_id, subject=old.fingerprint)
        await session.execute(alert.values(subject=heir.fingerprint))
    if await session.get(DecisionRow, (heir.repo_id, Subject.ISSUE, heir.fingerprint)) is None:
        decision = update(DecisionRow).filter_by(
            repo_id=old.repo_id, subject=Subject.ISSUE, key=old.fingerprint
        )
        await session.execute(decision.values(key=heir.fingerprint))


async def _disinherit(session: AsyncSession, old: FingerprintRow, bug: FingerprintRow) -> None:
    """Take back what a bug was given by mistake, unless it still has an inherited sighting."""
    key = (session, bug.repo_id, bug.fingerprint)
    own = await sightings.on_pulls(*key)
    if not own or await sightings.on_tracked_branches(*key):
        return
    await verdicts.unsettle(session, bug.repo_id, bug.fingerprint)
    bug.first = bug.example = min(own, key=sightings.first_seen)
    bug.ever_flipped = any(each.flip_url for each in own)
    bug.muted = None if bug.muted == old.muted else bug.muted
    bug.marked = None if bug.marked == old.marked else bug.marked
    bug.predecessors = tuple(each for each in bug.predecessors if each != old.fingerprint)
    old.successors = tuple(each for each in old.successors if each != bug.fingerprint)
    heir = await session.get_one(FingerprintRow, (old.repo_id, old.successors[-1]))
    await _rename_records(session, bug, heir)
    if bug.issue_id and bug.issue_id == heir.issue_id:
        issue = await session.get_one(IssueRow, bug.issue_id)
        if issue.primary_fingerprint == bug.fingerprint:
            issue.primary_fingerprint = heir.fingerprint
        bug.issue_id, bug.linked = None, None
