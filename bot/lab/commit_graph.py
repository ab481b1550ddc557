"""The commits between a good one and a bad one, and which of them contain which."""

from collections.abc import Iterator, Mapping, Sequence

UNFETCHED = "unfetched"
"""This stands for the parents that a shallow clone lacks. They may hold the culprit."""


class CommitGraph:
    """The commits that the bad one contains and the good one does not, and their parents.

    A set of commits is an integer with a bit for each, so ten thousand are searched in moments.
    """

    def __init__(self, parents: Mapping[str, Sequence[str]], *, good: str) -> None:
        """`parents` must list each commit after its parents, and so the bad commit last."""
        self.parents = parents
        self.good = good
        self.bad = next(reversed(list(parents)))
        outside = (parent for each in parents.values() for parent in each if parent not in parents)
        self.edge = tuple(dict.fromkeys((good, *outside)))
        """The good commit, and its ancestors from which a branch in the range starts."""
        self.commits = (*self.edge, *parents)
        self.position = {commit: index for index, commit in enumerate(self.commits)}
        self.contents: dict[str, int] = {}
        """For each commit, the set of itself and its ancestors."""
        for commit, index in self.position.items():
            self.contents[commit] = 1 << index
            for parent in parents.get(commit, ()):
                self.contents[commit] |= self.contents[parent]

    def contains(self, commit: str, ancestor: str) -> bool:
        return bool(self.contents[commit] >> self.position[ancestor] & 1)

    def members(self, commit_set: int) -> Iterator[str]:
        """Yield the commits of a set, oldest first."""
        bits = reversed(f"{commit_set:b}")
        return (commit for commit, bit in zip(self.commits, bits, strict=False) if bit == "1")
