"""Finds the commit that brought a failure, in as few builds as it can. This does no I/O."""

from collections.abc import Collection, Iterator
from math import log2

from bot.lab import stretches
from bot.lab.commit_graph import UNFETCHED, CommitGraph
from bot.lab.odds import Odds
from bot.lab.sampling import Rig, Score, measure, run_until
from bot.models.bisection import Bisected, Conclusion

CONFIDENCE = 0.99
DOUBT_TO_LEAVE = 0.001
"""The search moves on from a build once it is this unlikely to have the failure. Passes are cheap,
and a wrong turn costs several builds."""
DOUBT_TO_BUILD = 0.005
"""A commit is worth a build only while it is at least this likely both to have the failure and to
lack it. The gap from DOUBT_TO_LEAVE keeps the search from coming back for a run or two."""
CHANCE_TO_BUILD = 0.03
"""Inside a stretch of commits that cannot be tested, one with less chance is not worth a build."""


class Search:
    """One bisection. `conclusion` says what is known, at any time."""

    def __init__(self, graph: CommitGraph, testable: Collection[str] | None = None) -> None:
        self._graph = graph
        listed = (commit for commit in graph.commits if testable is None or commit in testable)
        self._testable = [commit for commit in listed if commit != UNFETCHED]
        self.tried: dict[str, Score] = {}

    def run(self, rig: Rig) -> None:
        graph = self._graph
        start = self._visit(rig, graph.bad)
        # The bad commit may be too new to have a package.
        if start.is_given_up and (listed := self._last_listed()):
            start = self._visit(rig, listed)
        measure(rig, start)
        while (first := self._first_failing()) and first not in graph.edge:
            odds = self._odds()
            commit = self._choose(odds, first) if graph.good in self.tried else graph.good
            if commit is None:
                return
            passes = odds.passes_to_clear(commit, DOUBT_TO_LEAVE)
            run_until(rig, self._visit(rig, commit), passes=passes)

    def conclusion(self) -> Conclusion:
        graph, first = self._graph, self._first_failing()
        if not first:
            return Conclusion(Bisected.NOT_REPRODUCED)
        if first in graph.edge:
            return Conclusion(Bisected.OLDER, first_failing=first)
        odds = self._odds()
        if (confidence := self._confidence(odds, first)) and not any(self._unclear(odds, first)):
            return Conclusion(Bisected.FOUND, (first,), first, confidence)
        likely, confidence = 0, 0.0
        for group in odds.groups:
            if confidence < CONFIDENCE or group.commits >> graph.position[first] & 1:
                likely |= group.commits
                confidence += group.each * group.commits.bit_count()
        inside = tuple(commit for commit in graph.members(likely) if commit not in graph.edge)
        may_be_older = len(inside) < likely.bit_count()
        return Conclusion(Bisected.RANGE, inside, first, min(confidence, 1), may_be_older)

    def _visit(self, rig: Rig, commit: str) -> Score:
        score = self.tried.setdefault(commit, Score())
        if problem := rig.build(commit):
            score.give_up(problem)
        return score

    def _last_listed(self) -> str | None:
        last = self._testable[-1] if self._testable else None
        return last if last != self._graph.bad and last in self._graph.parents else None

    def _choose(self, odds: Odds, first: str) -> str | None:
        """Pick among the ancestors of `first` only, since another branch may have its own cause."""
        graph, masked = self._graph, self._masked()
        known = {commit: bool(score.runs) for commit, score in self.tried.items()}
        chances = dict(stretches.chances(self._testable, known))
        chances |= {commit: 0 if score.is_given_up else 1 for commit, score in self.tried.items()}
        candidates = {
            commit: chance
            for commit, chance in chances.items()
            if chance >= CHANCE_TO_BUILD
            and commit != first
            and (graph.contains(first, commit) or commit == graph.good)
            and commit not in masked
        }
        if self._confidence(odds, first):
            return next((p for p in self._unclear(odds, first) if p in candidates), None)
        worth = {
            commit: chance * _information(chance_of_bug)
            for commit, chance in candidates.items()
            if DOUBT_TO_BUILD <= (chance_of_bug := odds.chance_of_bug(commit)) < 1
        }
        return max(worth, key=worth.__getitem__, default=None)

    def _confidence(self, odds: Odds, commit: str) -> float | None:
        """Return the probability that a commit is the culprit, if that is enough to name it."""
        top = odds.groups[0]
        is_top = top.commits == 1 << self._graph.position[commit]
        return top.each if is_top and top.each >= CONFIDENCE else None

    def _unclear(self, odds: Odds, commit: str) -> Iterator[str]:
        """Yield the parents that have not themselves been seen clean."""
        for parent in self._graph.parents[commit]:
            score = self.tried.get(parent, Score())
            if score.failures or odds.chance_of_silence(score.passes) > 1 - CONFIDENCE:
                yield parent

    def _first_failing(self) -> str | None:
        masked = self._masked()
        failing = [c for c, score in self.tried.items() if score.failures and c not in masked]
        return min(failing, key=self._graph.position.__getitem__, default=None)

    def _masked(self) -> set[str]:
        """Return the commits of branches that still have an earlier case of the failure.

        Such a branch began at a commit that had it, and lacks the fix that made `good` clean.
        """
        graph, good = self._graph, self.tried.get(self._graph.good, Score())
        if good.failures or not good.passes or not graph.contains(graph.bad, graph.good):
            return set()
        old = [commit for commit in graph.edge if self.tried.get(commit, Score()).failures]
        return {
            commit
            for start in old
            for commit in graph.commits
            if graph.contains(commit, start) and not graph.contains(commit, graph.good)
        }

    def _odds(self) -> Odds:
        graph, masked = self._graph, self._masked()
        cleared = sum(1 << graph.position[commit] for commit in masked.intersection(graph.edge))
        tried = {commit: score for commit, score in self.tried.items() if commit not in masked}
        return Odds(graph, graph.contents[graph.bad] & ~cleared, tried)


def _information(chance: float) -> float:
    return -chance * log2(chance) - (1 - chance) * log2(1 - chance)
