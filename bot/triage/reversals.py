"""Which changes of a verdict count against Warpwatch's record."""

from collections.abc import Mapping, Sequence, Set

from bot.models.record import Reversal
from bot.models.verdict_facts import VerdictFacts
from bot.models.verdicts import Assessment, Judgement, Marked, MarkedAs, Muted, Verdict

_OVERRIDE_RULES = ("marked", "muted")
_QUARANTINE_RULES = ("quarantined-flake", "quarantined-on-base")


def settled_verdicts(
    all_facts: Sequence[VerdictFacts],
    assessments: Mapping[str, Assessment],
    before: Mapping[str, Judgement],
    *,
    going: Set[int],
) -> dict[str, Judgement]:
    """Return each cause's blame or excuse, from which a later reversal is measured.

    While a run that shows the cause is still `going`, the verdict from `before` stands.
    """
    settled = {}
    for facts in all_facts:
        key = facts.finding.fingerprint
        judgement = assessments[key].judgement
        if _follows_an_override(judgement, facts):
            continue
        if judgement.verdict is not Verdict.UNKNOWN and going.isdisjoint(j.run for j in facts.hits):
            settled[key] = judgement
        elif key in before:
            settled[key] = before[key]
    return settled


def reversal(before: Judgement, after: Judgement) -> Reversal | None:
    """Name a change between blame and excuse. One excuse in place of another is no reversal."""
    if not _is_ours(before):
        return None
    if before.verdict.excuses and after.verdict.blames:
        return Reversal.WRONGLY_EXCUSED
    if before.verdict.blames and after.verdict.excuses:
        return Reversal.WRONGLY_BLAMED if _is_ours(after) else Reversal.OVERRULED
    return None


def overrules(override: Marked | Muted, judgement: Judgement) -> bool:
    """Say whether a mark or a mute contradicts a verdict of ours."""
    verdict = judgement.verdict
    if not _is_ours(judgement) or verdict is Verdict.UNKNOWN:
        return False
    if isinstance(override, Muted):
        return verdict.blames
    if override.mark is MarkedAs.REAL:  # A real bug can still be the base's.
        return verdict in (Verdict.FLAKY, Verdict.INFRASTRUCTURE)
    return verdict is not Verdict(override.mark)


def _is_ours(judgement: Judgement) -> bool:
    """Say whether the evidence gave a verdict, and not a maintainer's word."""
    return judgement.rule not in (*_OVERRIDE_RULES, *_QUARANTINE_RULES)


def _follows_an_override(judgement: Judgement, facts: VerdictFacts) -> bool:
    """Say whether a mark or a mute shaped a verdict. Its command has recorded any overruling."""
    is_marked_real = facts.marked is not None and facts.marked.mark is MarkedAs.REAL
    return is_marked_real or judgement.rule in _OVERRIDE_RULES
