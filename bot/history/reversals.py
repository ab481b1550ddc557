"""Keeps the verdicts that did not stand, which the next assessment would otherwise overwrite."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.runs import latest_activity
from bot.history.tables import AssessmentRow, PullRow
from bot.history.tables.record import ReversalRow
from bot.history.verdicts import CommitKey
from bot.models.facts import Sighting
from bot.models.record import Reversal
from bot.models.repos import PullState
from bot.models.verdict_facts import VerdictFacts
from bot.models.verdicts import Judgement, Marked, Muted, Override
from bot.triage import reversals as rules


async def save_reversals(
    session: AsyncSession,
    commit: CommitKey,
    all_facts: Sequence[VerdictFacts],
    before: Mapping[str, Judgement],
    after: Mapping[str, Judgement],
) -> None:
    """Store each change between a commit's settled verdicts that is a reversal."""
    for facts in all_facts:
        key = facts.finding.fingerprint
        old, new = before.get(key), after.get(key)
        if not (old and new and (kind := rules.reversal(old, new))):
            continue
        row = ReversalRow(**commit._asdict(), fingerprint=key, kind=kind, before=old, after=new)
        row.at = await latest_activity(session, commit.repo_id) or facts.now
        if kind is Reversal.OVERRULED and (held := facts.quarantine):
            row.override, row.at = Override(by=held.by, reason=held.reason, at=held.at), held.at
        session.add(row)


async def save_overruled(
    session: AsyncSession,
    repo_id: int,
    fingerprint: str,
    override: Marked | Muted,
    *,
    pull: int | None,
) -> None:
    """Store the verdicts that a mark or a mute contradicts, before they are assessed again.

    These are looked at: the cause's latest verdict, and those on the heads of the open pull
    requests and of `pull`, where the command was given.
    """
    stored = select(AssessmentRow).filter_by(repo_id=repo_id, fingerprint=fingerprint)
    stored = stored.where(AssessmentRow.at <= override.at)  # A command can be handled late.
    on_heads = stored.where(
        PullRow.repo_id == repo_id,
        PullRow.number == AssessmentRow.pull,
        PullRow.head_sha == AssessmentRow.sha,
        (PullRow.state == PullState.OPEN) | (PullRow.number == (pull or 0)),
    )
    latest = stored.order_by(AssessmentRow.at.desc()).limit(1)
    rows = dict.fromkeys([*await session.scalars(on_heads), *await session.scalars(latest)])
    earlier = select(ReversalRow.sha, ReversalRow.pull, ReversalRow.branch)
    earlier = earlier.filter_by(repo_id=repo_id, fingerprint=fingerprint)
    # An older commit keeps its verdict, which a second command would otherwise overrule again.
    done = set((await session.execute(earlier.where(ReversalRow.override.is_not(None)))).all())
    session.add_all(
        ReversalRow(
            **CommitKey(repo_id, row.sha, row.pull, row.branch)._asdict(),
            fingerprint=fingerprint,
            at=override.at,
            kind=Reversal.OVERRULED,
            before=row.assessment.judgement,
            override=Override(by=override.by, reason=override.reason, at=override.at),
            mark=override.mark if isinstance(override, Marked) else None,
        )
        for row in rows
        if rules.overrules(override, row.assessment.judgement)
        and (row.sha, row.pull, row.branch) not in done
    )


async def hand_over(
    session: AsyncSession,
    repo_id: int,
    old: Collection[str],
    heir: str,
    seen: Collection[Sighting],
) -> None:
    """Give an heir the reversals on the commits and pull requests whose sightings it inherits."""
    commits, pulls = {each.sha for each in seen}, {each.pull for each in seen}
    await session.execute(
        update(ReversalRow)
        .where(ReversalRow.repo_id == repo_id, ReversalRow.fingerprint.in_(old))
        .where(ReversalRow.sha.in_(commits - {None}) | ReversalRow.pull.in_(pulls - {None}))
        .values(fingerprint=heir)
    )
