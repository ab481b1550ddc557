"""Checks commits out in a person's own folder, and leaves it as it was."""

import fcntl
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from bot.lab.errors import LabError
from bot.lab.git import FETCH_SECONDS, Git, GitError
from bot.lab.set_aside import SetAside, Tree, folders_above
from bot.models.text import counted

MAX_NAMED_FILES = 5
TICK = 1.0
"""Python's bytecode cache and some build tools compare whole seconds, and so would miss a change
to a file in the second in which it was last written or built."""
CLOCK_LAG = 0.02
"""A file's time comes from a clock that can be this many seconds behind ours."""
_UNDER_WAY = {
    "MERGE_HEAD": "a merge",
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase or `git am`",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
    "sequencer": "a cherry-pick or revert",
    "BISECT_START": "`git bisect`",
    "index.lock": "another git command, which holds index.lock",
}


class Checkout:
    """A working tree with no unsaved changes, and each of its submodules that is checked out."""

    def __init__(self, folder: Path) -> None:
        self.git = Git(folder)
        self.top = Path(self.git("rev-parse", "--show-toplevel"))
        self._aside = SetAside(self.top)
        self._refuse_if_busy()
        self.home = self.git.resolve("HEAD", "The checked-out")
        self._branch = self.git("rev-parse", "--symbolic-full-name", "HEAD")
        self._tree = Tree(self.git, self.home)
        self._submodules = {
            path: Checkout(self.top / path)
            for path in self._tree.submodules
            if os.path.lexists(self.top / path / ".git")
        }
        self._refuse_if_unsaved()
        self._untracked = self._others()
        self._is_touched = False
        self._written_at = time.time()

    def switch(self, commit: str) -> None:
        """Check a commit out, dropping whatever builds and tests did to tracked files."""
        if self._is_touched or commit != self.home:
            self._wait_for_a_new_tick()
        self._is_touched = True
        self._check_out(commit)
        for path, submodule in self._submodules.items():
            if wanted := self._tree.submodules.get(path):
                if not submodule.git.find(wanted):
                    submodule.git("fetch", "--no-tags", "origin", wanted, timeout=FETCH_SECONDS)
                submodule.switch(wanted)

    def note_a_build(self) -> None:
        """Make sure that the next commit's files will be newer than what has just been built."""
        self._written_at = time.time()

    def restore(self) -> Iterator[Path]:
        """Go back to the first commit and branch, and yield each folder of leftovers."""
        if not self._is_touched:
            return
        self._wait_for_a_new_tick()
        is_detached = self._branch == "HEAD"
        name = self.home if is_detached else self._branch.removeprefix("refs/heads/")
        try:
            # The branch is read again, since another worktree may have moved it meanwhile.
            self._check_out(self.home if is_detached else self._branch)
            if not is_detached:
                self.git("symbolic-ref", "-m", f"checkout: back to {name}", "HEAD", self._branch)
        except (GitError, OSError) as error:
            raise LabError(
                f"could not put {self.top} back. Run `git checkout --force {name}` there, and "
                f"take back any files in {self._aside.folder}. {error}"
            ) from None
        for submodule in self._submodules.values():
            yield from submodule.restore()
        for path, commit in self._tree.submodules.items():
            if path not in self._submodules and os.path.lexists(self.top / path / ".git"):
                with suppress(GitError):  # A build fetched this one, and may have been cut short.
                    Git(self.top / path)("checkout", "--quiet", "--detach", commit, "--")
        self._aside.sweep(self._new_files())
        self._aside.close()
        if self._aside.leftovers:
            yield self._aside.leftovers

    def tracks(self, file: Path) -> bool:
        path = Path(
            os.path.relpath(Path(os.path.realpath(file.parent), file.name), self.top)
        ).as_posix()
        return path in self._tree.files or any(s.tracks(file) for s in self._submodules.values())

    def _wait_for_a_new_tick(self) -> None:
        due = (self._written_at // TICK + 1) * TICK + CLOCK_LAG
        time.sleep(min(max(due - time.time(), 0), TICK + CLOCK_LAG))

    def _check_out(self, commit: str) -> None:
        tree = Tree(self.git, commit)
        # A file that a build has staged would be deleted with the other changes.
        self.git("read-tree", "--reset", "HEAD")
        # A person may have edited a file meanwhile, which cannot be told from a build's doing.
        if changes := Git(self.top)("diff-index", "--binary", "--ignore-submodules", "HEAD", "--"):
            self._aside.keep_patch(changes)
        self._aside.make_way(old=self._tree, new=tree)
        with _held_open(self.git.folder):
            options = ("--quiet", "--force", "--no-recurse-submodules", "--detach")
            self.git("checkout", *options, commit, "--")
        self._tree = tree
        self._aside.put_back(tree)

    def _others(self, *options: str) -> set[str]:
        listed = Git(self.top).entries("ls-files", "--others", "--directory", *options)
        return {path.removesuffix("/") for path in listed}

    def _new_files(self) -> list[str]:
        """List what `git status` would now show, apart from anything that was there before."""
        holding_old = {above for path in self._untracked for above in folders_above(path)}
        return [
            path
            for path in self._others("--exclude-standard", "--no-empty-directory") - holding_old
            if self._untracked.isdisjoint((path, *folders_above(path)))
        ]

    def _refuse_if_busy(self) -> None:
        own_folder = self._aside.folder.parent
        for name, what in _UNDER_WAY.items():
            if (own_folder / name).exists():
                raise LabError(f"{self.top} is in the middle of {what}. Finish or abort it first")
        if self._aside.folder.exists():
            raise LabError(
                f"an experiment that was killed left your untracked files in {self._aside.folder}. "
                "Check out your branch, move them back, and remove that folder"
            )

    def _refuse_if_unsaved(self) -> None:
        git = Git(self.top)
        options = ("--porcelain", "--no-renames", "-uno", "--ignore-submodules=untracked")
        changed = [entry[3:] for entry in git.entries("status", *options)]
        changed += self._hidden_changes(git)
        if changed:
            more = len(changed) - MAX_NAMED_FILES
            names = ", ".join(changed[:MAX_NAMED_FILES])
            names += f" and {counted(more, 'other file')}" if more > 0 else ""
            raise LabError(
                f"{self.top} has unsaved changes, in {names}. Commit or stash them first"
            )

    def _hidden_changes(self, git: Git) -> Iterator[str]:
        """Yield the edited files that `--assume-unchanged` or `--skip-worktree` hides."""
        for entry in git.entries("ls-files", "-v", "--stage"):
            details, _, path = entry.partition("\t")
            tag, mode, object_id, _ = details.split()
            is_hidden = tag != "H" and mode.startswith("100") and (self.top / path).is_file()
            if is_hidden and git("hash-object", "--", path) != object_id:
                yield path


@contextmanager
def _held_open(folder: Path) -> Iterator[None]:
    """Keep a file in the working folder, which git before 2.35 removes if a commit lacks it."""
    handle, name = tempfile.mkstemp(prefix=".warpwatch-", dir=folder)
    os.close(handle)
    try:
        yield
    finally:
        with suppress(OSError):
            Path(name).unlink()


@contextmanager
def borrowed(folder: Path, say: Callable[[str], None]) -> Iterator[Checkout]:
    """Lend the checkout that holds `folder` to one experiment at a time, and then restore it."""
    with ExitStack() as stack:
        lock = os.open(Git(folder)("rev-parse", "--absolute-git-dir"), os.O_RDONLY)
        stack.callback(os.close, lock)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LabError("another experiment is using this checkout") from None
        checkout = Checkout(folder)
        try:
            yield checkout
        finally:
            for leftovers in list(checkout.restore()):
                say(f"The edits and new files that git would have shown are now in {leftovers}")
