"""Finds a log's files in the job's checkout. A container may have no git, so the disk is read."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from bot.models.paths import base_name, only_match

_INSTALLED = {".git", "node_modules", "site-packages", "dist-packages", "__pycache__"}
# A folder with one of these files is a build's output or an environment, which holds only copies.
_NOT_SOURCE = {"CMakeCache.txt", "pyvenv.cfg", "CACHEDIR.TAG"}


def repo_paths(files: Collection[str], root: Path) -> dict[str, str]:
    """Return the repository's own path for each logged file that has one."""
    names = set(map(base_name, files))
    paths = list(_named(names, root)) if names else []
    found = {file: only_match(file, paths) or _not_checked_out(file, root) for file in files}
    return {file: path for file, path in found.items() if path}


def _named(names: set[str], root: Path) -> Iterator[str]:
    for folder, below, files in os.walk(root):
        if Path(folder) != root and _NOT_SOURCE.intersection(files):
            below.clear()
            continue
        below[:] = [each for each in below if each not in _INSTALLED]
        for name in names.intersection(files):
            yield Path(folder, name).relative_to(root).as_posix()


def _not_checked_out(file: str, root: Path) -> str | None:
    """Place a file of the workspace for a job that has only the log."""
    logged = PurePosixPath(os.path.normpath(file))
    if logged.is_relative_to(root) and not os.path.lexists(logged):
        return logged.relative_to(root).as_posix()
    return None
