"""Moves untracked files out of git's way, and back again."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from bot.lab.git import Git

KEPT = "warpwatch-kept"
"""The folder, among git's own files, that holds a person's files while a commit tracks theirs."""
_SUBMODULE_MODE = "160000"


class Tree:
    """The paths that a commit tracks."""

    def __init__(self, git: Git, commit: str) -> None:
        self.files: set[str] = set()
        self.submodules: dict[str, str] = {}
        for entry in git.entries("ls-tree", "-r", "--full-tree", commit):
            details, _, path = entry.partition("\t")
            mode, _, object_id = details.split()
            if mode == _SUBMODULE_MODE:
                self.submodules[path] = object_id
            else:
                self.files.add(path)

    @cached_property
    def folders(self) -> set[str]:
        return {above for path in (*self.files, *self.submodules) for above in folders_above(path)}

    def needs(self, path: str) -> bool:
        """Whether checking this tree out takes the place of something at `path`."""
        return path in self.folders or any(p in self.files for p in (path, *folders_above(path)))


class SetAside:
    """The untracked and ignored files that a checkout would overwrite, as git does silently."""

    def __init__(self, top: Path) -> None:
        self._top = top
        self._git = Git(top)
        self.folder = self._git.own_file(KEPT)
        self._kept: list[str] = []
        self._patches = 0
        self.leftovers: Path | None = None
        """Where the files went that builds and tests left behind, if there were any."""

    def make_way(self, *, old: Tree, new: Tree) -> None:
        for path in sorted(set(self._in_the_way(old, new))):
            if path in self._kept:
                self.sweep([path])
            elif os.path.lexists(self._top / path):
                _move(self._top / path, self.folder / path)
                self._kept.append(path)

    def put_back(self, tree: Tree) -> None:
        """Return each file whose place the checked-out tree does not need."""
        for path in [path for path in self._kept if not tree.needs(path)]:
            blocking = [p for p in folders_above(path) if _is_a_file(self._top / p)]
            place = self._top / path
            if _is_a_folder(place) and not any(place.iterdir()):
                place.rmdir()
            self.sweep(blocking[:1] or [path])
            _move(self.folder / path, place)
            self._kept.remove(path)

    def close(self) -> None:
        """Remove the folder. Back at the first commit, all that it holds was left by a build."""
        for path in self._kept:
            _move(self.folder / path, self._place_for(path))
        self._kept.clear()
        for folder, _, _ in os.walk(self.folder, topdown=False):
            Path(folder).rmdir()

    def sweep(self, paths: Iterable[str]) -> None:
        """Move new files out of the checkout. None is deleted, as a person may have made it."""
        for path in paths:
            if os.path.lexists(self._top / path):
                _move(self._top / path, self._place_for(path))

    def keep_patch(self, patch: str) -> None:
        """Save edits to tracked files that a checkout is about to drop."""
        self._patches += 1
        place = self._place_for(f"edits-{self._patches}.patch")
        place.write_bytes(os.fsencode(f"{patch}\n"))

    def _place_for(self, path: str) -> Path:
        if not self.leftovers:
            self.leftovers = Path(tempfile.mkdtemp("", "warpwatch-left-", self.folder.parent))
        place = self.leftovers / path
        is_taken = os.path.lexists(place) or any(map(_is_a_file, place.parents[: path.count("/")]))
        return Path(tempfile.mkdtemp(dir=self.leftovers)) / path if is_taken else place

    def _in_the_way(self, old: Tree, new: Tree) -> Iterator[str]:
        yield from (path for path in old.submodules if new.needs(path))
        for path in (new.files - old.files) | (new.submodules.keys() - old.submodules.keys()):
            for above in folders_above(path):
                if above in old.files or above in old.folders:
                    continue
                if _is_a_file(self._top / above) or os.path.lexists(self._top / above / ".git"):
                    yield above
                    break
            else:
                yield from self._untracked_at(path, old, new)

    def _untracked_at(self, path: str, old: Tree, new: Tree) -> Iterator[str]:
        place = self._top / path
        if path in old.files or any(above in old.files for above in folders_above(path)):
            return
        if _is_a_file(place) or (place.is_dir() and path in new.files and path not in old.folders):
            yield path
        elif place.is_dir() and path in new.files:
            inside = self._git.entries("ls-files", "--others", "--", f":(literal){path}")
            yield from (each.removesuffix("/") for each in inside)


def folders_above(path: str) -> Iterator[str]:
    """Yield `a` and `a/b` for `a/b/c`."""
    end = -1
    while (end := path.find("/", end + 1)) > 0:
        yield path[:end]


def _is_a_folder(place: Path) -> bool:
    return place.is_dir() and not place.is_symlink()


def _is_a_file(place: Path) -> bool:
    return os.path.lexists(place) and not _is_a_folder(place)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)
