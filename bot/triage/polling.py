"""Shares out the few calls that a pass may spend on looks."""

from collections import Counter
from collections.abc import Sequence

from bot.models.polling import LookRank, Urgency

QUIET_PASS_CALLS = 6
"""A pass with nothing new makes this many calls, and one for each red or running pull request."""
SPARE_LOOKS = 5
"""A pass that has found news makes every urgent look, and this many of the others."""


def in_turn(looks: Sequence[LookRank]) -> list[int]:
    """Return the looks' indexes: by urgency, and one for each subject before any has two.

    Among equals, the subject that has waited longest goes first, so each gets its turn.
    """
    made = [look.last_made.timestamp() if look.last_made else 0 for look in looks]
    longest_waiting = sorted(range(len(looks)), key=made.__getitem__)
    last_turn = {looks[index].subject: made[index] for index in longest_waiting}
    earlier: Counter[tuple[str, Urgency]] = Counter()
    keys = {}
    for index in longest_waiting:
        subject, urgency = group = looks[index].subject, looks[index].urgency
        if earlier[group]:  # A busy pull request has only one call of its own.
            urgency = max(urgency, Urgency.URGENT)
        keys[index] = urgency, earlier[group], last_turn[subject]
        earlier[group] += 1
    return sorted(keys, key=keys.__getitem__)
