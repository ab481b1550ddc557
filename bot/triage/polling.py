"""Shares out the few calls that a pass may spend on looks."""

from collections import Counter
from collections.abc import Sequence

from bot.models.polling import LookRank

QUIET_PASS_CALLS = 6
"""A pass with nothing new makes this many calls, and one for each red or running pull request."""
SPARE_LOOKS = 5
"""A pass that has found news makes every urgent look, and this many of the others."""


def in_turn(looks: Sequence[LookRank]) -> list[int]:
    """Return the looks' indexes: the urgent first, and one for each subject before any has two.

    Among equals, the look that has waited longest goes first, so each gets its turn in some pass.
    """

    def waited(index: int) -> float:
        last_made = looks[index].last_made
        return last_made.timestamp() if last_made else 0

    earlier: Counter[tuple[str, bool]] = Counter()
    keys = {}
    for index in sorted(range(len(looks)), key=waited):
        group = looks[index].subject, looks[index].is_urgent
        keys[index] = not looks[index].is_urgent, earlier[group]
        earlier[group] += 1
    return sorted(keys, key=keys.__getitem__)
