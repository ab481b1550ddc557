"""The probability that each commit is the culprit, given how often each tried commit failed.

A commit has the failure if it contains the culprit, and then fails at a rate that is unknown.
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import exp, log

from bot.lab.commit_graph import CommitGraph
from bot.lab.sampling import Score

RATES = (0.999, 0.9, 0.7, 0.5, 0.35, 0.25, 0.17, 0.12, 0.08, 0.05, 0.03, 0.02, 0.01, 0.005, 0.002)
"""The rates that are weighed. The first stands for a steady fault."""
STEADY_SHARE = 0.5
"""Before any run, a steady fault is taken to be as likely as all the other rates together."""
QUIETER_SHARE = 0.1
QUIETER_FACTOR = 0.4
"""Timing changes from build to build, so one commit in ten is expected to fail this much less."""
MAX_PASSES = 2**20
"""This only bounds the arithmetic. The budget ends far sooner."""

_PRIOR = (STEADY_SHARE, *[(1 - STEADY_SHARE) / (len(RATES) - 1)] * (len(RATES) - 1))


@dataclass(frozen=True)
class Group:
    """Commits that the same tried commits contain, so that no run has told them apart."""

    commits: int
    """The set of them, with a bit for each as in `CommitGraph`."""
    by_rate: tuple[float, ...]
    """For any one of them, the probability that it is the culprit and the rate is each of RATES."""

    @property
    def each(self) -> float:
        """The probability that any one of these commits is the culprit."""
        return sum(self.by_rate)


class Odds:
    """The probabilities after some runs. Before any, all the `suspects` were equally likely."""

    def __init__(self, graph: CommitGraph, suspects: int, tried: Mapping[str, Score]) -> None:
        self._graph = graph
        self._tried = tried
        logs = {suspects: [log(share) for share in _PRIOR]}
        for commit, score in tried.items():
            logs = dict(_split(logs, graph.contents[commit], score))
        highest = max(map(max, logs.values()))
        weights = {group: [exp(each - highest) for each in row] for group, row in logs.items()}
        total = sum(group.bit_count() * sum(row) for group, row in weights.items())
        groups = [Group(g, tuple(each / total for each in row)) for g, row in weights.items()]
        self.groups = sorted(groups, key=lambda group: -group.each)
        """The likeliest come first."""
        self._each = [(group.commits, group.each) for group in self.groups]

    def chance_of_bug(self, commit: str) -> float:
        """Return the probability that a commit has the failure."""
        contents = self._graph.contents[commit]
        return sum((commits & contents).bit_count() * each for commits, each in self._each)

    def chance_of_silence(self, passes: int) -> float:
        """Return the chance that a commit with the failure would pass so many times."""
        return _chance_of_silence(self._rates(within=-1), passes)

    def passes_to_clear(self, commit: str, doubt: float) -> int:
        """Return how many passes in all would leave at most `doubt` that a commit has it."""
        done = self._tried[commit].passes if commit in self._tried else 0
        with_it = self._rates(within=self._graph.contents[commit])
        without_it = sum(self._rates(within=~self._graph.contents[commit]))
        # The passes so far are taken out again, as the likelihood is not a plain product.
        with_it = [
            share / max(exp(_log_likelihood(rate, 0, done)), 1e-300)
            for share, rate in zip(with_it, RATES, strict=True)
        ]
        overall = self._rates(within=-1)

        def is_enough(passes: int) -> bool:
            is_cleared = _chance_of_silence(with_it, passes) <= doubt * max(without_it, doubt)
            return is_cleared and _chance_of_silence(overall, passes) <= doubt

        return bisect_left(range(MAX_PASSES), True, lo=done + 1, key=is_enough)

    def _rates(self, *, within: int) -> list[float]:
        sizes = [((group.commits & within).bit_count(), group.by_rate) for group in self.groups]
        return [sum(size * row[index] for size, row in sizes) for index in range(len(RATES))]


def _split(
    logs: dict[int, list[float]], contents: int, score: Score
) -> Iterable[tuple[int, list[float]]]:
    """Weigh the runs of one commit, which contains the set `contents`."""
    evidence = [_log_likelihood(rate, score.failures, score.passes) for rate in RATES]
    for group, row in logs.items():
        if group & contents:
            yield group & contents, [a + b for a, b in zip(row, evidence, strict=True)]
        if group & ~contents and not score.failures:
            yield group & ~contents, row


def _chance_of_silence(shares: list[float], passes: int) -> float:
    pairs = zip(shares, RATES, strict=True)
    return sum(share * exp(_log_likelihood(rate, 0, passes)) for share, rate in pairs)


def _log_likelihood(rate: float, failures: int, passes: int) -> float:
    usual, quieter = (
        log(share) + failures * log(each) + passes * log(1 - each)
        for share, each in ((1 - QUIETER_SHARE, rate), (QUIETER_SHARE, rate * QUIETER_FACTOR))
    )
    return max(usual, quieter) + log(1 + exp(-abs(usual - quieter)))
