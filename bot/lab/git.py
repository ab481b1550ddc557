"""Asks git about a checkout and its history."""

import os
import subprocess
import time
from pathlib import Path

from bot.lab.commit_graph import UNFETCHED, CommitGraph
from bot.lab.errors import LabError

FETCH_SECONDS = 120
"""Only a submodule's commit is ever fetched. One that takes longer counts as not building."""
LOCK_TRIES, LOCK_SECONDS = 10, 0.2
"""An editor runs `git status` whenever files change, and holds the index's lock meanwhile."""
UNSHALLOW = "this clone is shallow, so run `git fetch --unshallow` first"
# A hook or an alias sets these, and they would send a submodule's commands to its parent.
_LOCATION = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class GitError(LabError):
    """Git refused, and this is what it said."""


class Git:
    """Runs git in a folder, without the repository's hooks."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __call__(self, *arguments: str, stdin: str = "", timeout: float | None = None) -> str:
        for _ in range(LOCK_TRIES - 1):
            try:
                return self._run(arguments, stdin, timeout)
            except GitError as error:
                if "index.lock" not in str(error):
                    raise
                time.sleep(LOCK_SECONDS)
        return self._run(arguments, stdin, timeout)

    def _run(self, arguments: tuple[str, ...], stdin: str, timeout: float | None) -> str:
        environment = {name: each for name, each in os.environ.items() if name not in _LOCATION}
        try:
            ended = subprocess.run(
                ["git", "-c", f"core.hooksPath={os.devnull}", "-c", "gc.auto=0", *arguments],
                cwd=self.folder,
                env=environment | {"GIT_TERMINAL_PROMPT": "0"},
                input=os.fsencode(stdin),
                capture_output=True,
                timeout=timeout,
                check=False,
                start_new_session=True,  # Ctrl-C must not stop git halfway through a checkout.
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GitError(f"git could not run: {error}") from None
        if ended.returncode:
            said = ended.stderr.decode(errors="replace").strip()
            raise GitError(f"git {arguments[0]} failed: {said}")
        return os.fsdecode(ended.stdout).removesuffix("\n")

    def entries(self, command: str, *arguments: str) -> list[str]:
        """Run a command that lists paths, which may hold any character."""
        return self(command, "-z", *arguments).split("\0")[:-1]

    def own_file(self, name: str) -> Path:
        """Return where git keeps a file of its own, which differs in a linked worktree."""
        return self.folder / self("rev-parse", "--git-path", name)

    def find(self, ref: str) -> str | None:
        """Return the whole id of the commit that a ref names, if it names exactly one."""
        try:
            found = self("rev-parse", "--verify", "--quiet", "--end-of-options", ref)
            found = self("rev-parse", "--verify", "--quiet", f"{found}^{{commit}}")
        except GitError:
            return None
        return None if found.startswith("^") else found

    def resolve(self, ref: str, option: str) -> str:
        if found := self.find(ref):
            return found
        hint = f"; {UNSHALLOW}" if self.cut_off() else ""
        raise LabError(f"{option} {ref!r} names no commit of this repository{hint}")

    def cut_off(self) -> frozenset[str]:
        """Return the commits whose parents a shallow clone lacks."""
        listing = self.own_file("shallow")
        return frozenset(listing.read_text().split() if listing.exists() else ())

    def subject(self, commit: str) -> str:
        return self("rev-list", "--max-count=1", "--format=%s", commit, "--").partition("\n")[2]

    def graph(self, *, good: str, bad: str) -> CommitGraph:
        listing = self("rev-list", "--topo-order", "--reverse", "--parents", bad, f"^{good}", "--")
        parents = {commit: rest for commit, *rest in map(str.split, listing.splitlines())}
        if not parents:
            how = "is the same commit as" if good == bad else "is an ancestor of"
            raise LabError(f"--bad {how} --good, so no commit lies between them")
        if all(parent in parents for each in parents.values() for parent in each):
            why = f"; {UNSHALLOW}" if self.cut_off() else ""
            raise LabError(f"--good and --bad have no history in common{why}")
        for commit in self.cut_off() & parents.keys():
            parents[commit] = [UNFETCHED]
        return CommitGraph(parents, good=good)
