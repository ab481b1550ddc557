"""The commit graph. Main is one line of squashed merges, and each pull request branches off it."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from benchmarks.simulation.changes import START, Change, Commit
from benchmarks.simulation.project import digest


@dataclass(frozen=True)
class Ancestors:
    """A commit and all that it contains."""

    made_at: datetime
    on_main: int
    """The position of the newest commit of main among them."""
    others: tuple[str, ...] = ()
    """Those that are not on main, oldest first."""

    def count_beyond(self, other: "Ancestors") -> int:
        return max(0, self.on_main - other.on_main) + len({*self.others} - {*other.others})


class Graph:
    def __init__(self, changes: Sequence[Change]) -> None:
        merges = sorted((each.merge for each in changes if each.merge), key=lambda each: each.at)
        self.main = [Commit(sha=digest("root"), at=START), *merges]
        self._times = [commit.at for commit in self.main]
        self.commits = {each.sha: Ancestors(each.at, index) for index, each in enumerate(self.main)}
        for change in changes:
            pushed: tuple[str, ...] = ()
            for push in change.pushes:
                pushed += (push.sha,)
                self.commits[push.sha] = Ancestors(push.at, self._index(push.cut_at), pushed)
                if push.is_tested_merged:
                    sha = push.tested_sha
                    self.commits[sha] = Ancestors(push.at, self._index(push.at), (*pushed, sha))

    def tip(self, at: datetime) -> Commit:
        return self.main[self._index(at)]

    def merge_base(self, one: Ancestors, other: Ancestors) -> str:
        shared = [sha for sha in one.others if sha in other.others]
        return shared[-1] if shared else self.main[min(one.on_main, other.on_main)].sha

    def _index(self, at: datetime | None) -> int:
        return bisect_right(self._times, at or START) - 1
