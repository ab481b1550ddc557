"""Guesses which commits can be tested. Those that cannot may be scattered, or in stretches."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import exp, prod

SHARES = (0.03, 0.15, 0.4)
"""The shares of all commits that may be untestable."""
LENGTHS = (0.1, 2, 8, 32, 128, 512)
"""The numbers of commits for which a state may tend to last. The first is for scattered ones."""


@dataclass(frozen=True)
class _BreakageModel:
    """One way that a project may break its build, as a Markov chain along its history."""

    share: float
    length: float

    def chance(self, was_testable: bool, is_testable: bool, distance: float) -> float:
        usual = 1 - self.share if is_testable else self.share
        lasting = exp(-distance / self.length)
        return lasting * (was_testable == is_testable) + (1 - lasting) * usual


def chances(commits: Sequence[str], is_testable: Mapping[str, bool]) -> Iterator[tuple[str, float]]:
    """Yield each untried commit, with the chance that it can be tested.

    `commits` is in an order that keeps branches together, and `is_testable` has those tried.
    """
    if all(is_testable.values()):
        yield from ((commit, 1) for commit in commits if commit not in is_testable)
        return
    marks = [(i, is_testable[commit]) for i, commit in enumerate(commits) if commit in is_testable]
    far = 100 * int(LENGTHS[-1])
    gaps = list(pairwise([(-far, True), *marks, (len(commits) + far, True)]))
    weights = {
        model: prod(model.chance(first, last, end - start) for (start, first), (end, last) in gaps)
        for model in (_BreakageModel(share, length) for share in SHARES for length in LENGTHS)
    }
    total = sum(weights.values())
    for (start, first), (end, last) in gaps:
        scaled = [
            (model, weight / total / model.chance(first, last, end - start))
            for model, weight in weights.items()
        ]
        for place in range(max(start + 1, 0), min(end, len(commits))):
            yield (
                commits[place],
                sum(
                    weight
                    * model.chance(first, True, place - start)
                    * model.chance(True, last, end - place)
                    for model, weight in scaled
                ),
            )
