"""Commits and branches, shared by a repository and its forks."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

Files = Mapping[str, str | bytes | None] | Iterable[str]
"""Either paths with their new content (None deletes), or only paths, which get made-up content."""


@dataclass(frozen=True)
class Commit:
    sha: str
    parents: tuple[str, ...]
    files: Mapping[str, bytes]
    message: str
    at: datetime
    author: str | None = None


class Git:
    def __init__(self, seed: int, now: Callable[[], datetime]) -> None:
        self._seed, self._now, self._made = seed, now, 0
        self.commits: dict[str, Commit] = {}
        self.branches: dict[str, str] = {}

    def commit(
        self,
        parents: tuple[str, ...],
        changes: Files,
        message: str = "Change the code",
        *,
        author: str | None = None,
    ) -> str:
        self._made += 1
        return self._add(str(self._made - 1), parents, changes, message, author)

    def merge(self, base: str, head: str) -> str:
        """Make a trial merge of `head` into `base`. It does not change the ids of later commits."""
        message = f"Merge {head} into {base}"
        return self._add(message, (base, head), self.changes(base, head), message)

    def _add(
        self,
        name: str,
        parents: tuple[str, ...],
        changes: Files,
        message: str,
        author: str | None = None,
    ) -> str:
        sha = hashlib.sha256(f"{self._seed}/{name}".encode()).hexdigest()[:40]
        if not isinstance(changes, Mapping):
            changes = dict.fromkeys(changes, f"// Changed in {sha}\n")
        files = dict(self.commits[parents[0]].files) if parents else {}
        for path, content in changes.items():
            if content is None:
                files.pop(path, None)
            else:
                files[path] = content.encode() if isinstance(content, str) else content
        self.commits[sha] = Commit(sha, parents, files, message, self._now(), author)
        return sha

    def find(self, ref: str) -> Commit | None:
        """Find a commit by a branch's name or by its hash."""
        return self.commits.get(self.branches.get(ref, ref))

    def history(self, sha: str) -> set[str]:
        """Return a commit and all its ancestors."""
        seen: set[str] = set()
        waiting = [sha]
        while waiting:
            if (current := waiting.pop()) not in seen:
                seen.add(current)
                waiting += self.commits[current].parents
        return seen

    def touching(self, ref: str, path: str | None) -> list[Commit]:
        """List a branch's commits that changed a file, newest first, without the merges."""

        def changed(commit: Commit) -> bool:
            before = [self.commits[each].files.get(path or "") for each in commit.parents]
            return path is None or commit.files.get(path) not in (before or [None])

        history = self.history(self.branches.get(ref, ref))
        return [
            each
            for each in reversed(self.commits.values())
            if each.sha in history and changed(each)
        ]

    def merge_base(self, first: str, second: str) -> str:
        shared = self.history(first) & self.history(second)
        return next(sha for sha in reversed(self.commits) if sha in shared)

    def changes(self, base: str, head: str) -> dict[str, bytes | None]:
        """Return the files that `head` has changed since it left `base`."""
        old, new = self.commits[self.merge_base(base, head)].files, self.commits[head].files
        return {
            path: new.get(path) for path in sorted({*old, *new}) if old.get(path) != new.get(path)
        }
