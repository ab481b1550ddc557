"""Which changes of a verdict count against Warpwatch's record."""

from bot.models.record import Reversal
from bot.models.verdict_facts import VerdictFacts
from bot.models.verdicts import Judgement, Marked, MarkedAs, Muted, Verdict

_OVERRIDE_RULES = ("marked", "muted")
_QUARANTINE_RULES = ("quarantined-flake", "quarantined-on-base")


def _is_ours(judgement: Judgement) -> bool:
    """Say whether the evidence gave a verdict, and not a maintainer's word."""
    return judgement.rule not in (*_OVERRIDE_RULES, *_QUARANTINE_RULES)


def follows_an_override(judgement: Judgement, facts: VerdictFacts) -> bool:
    """Say whether a mark or a mute shaped a verdict. Its command has recorded any overruling."""
    is_marked_real = facts.marked is not None and facts.marked.mark is MarkedAs.REAL
    return is_marked_real or judgement.rule in _OVERRIDE_RULES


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
