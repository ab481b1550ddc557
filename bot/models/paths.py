"""Paths as logs print them, on any operating system."""

import posixpath
import re
from collections.abc import Iterable
from pathlib import PureWindowsPath

_Parts = tuple[str, ...]

_PACKAGE_ROOTS = frozenset({"site-packages", "dist-packages"})
_INSTALL_ROOTS = _PACKAGE_ROOTS | {"include"}
_OTHER_PROJECTS = re.compile(
    r"(?i)(?:^|/)(?:_deps|third[_-]?party|3rd[_-]?party|extern(?:al)?|vendor|subprojects"
    r"|node_modules|vcpkg_installed|\.cargo|\.conan2?|\.julia|pkg/mod)/"
)
_SYSTEM = re.compile(
    r"^/(?:usr(?:/local)?/(?:$|lib|cuda)|opt/(?:rocm|nvidia))|/lib/python\d|/Lib/|/CUDA/v\d"
)
_BUILD_FOLDER = re.compile(r"(?:_|cmake-)?build(?:[-_.].*)?|lib\.\w+-.+")
_SOURCE_ROOTS = frozenset({"src", "source", "include", "python", "lib"})
"""A repository keeps a package that it installs in a folder with one of these words in its name."""


def base_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def same_file(logged: str, path: str) -> bool:
    """Whether a path that a log prints can be the repository's file at `path`.

    The whole of one must fit the other, and a shared name is not enough. `/ws/src/copy.h` and
    `copy.h` can be `src/copy.h`, but `/usr/include/thrust/copy.h` cannot.
    """
    if base_name(logged) != base_name(path):
        return False
    logged = posixpath.normpath(re.sub(r"^[A-Za-z]:(?=/)", "", logged.replace("\\", "/")))
    absolute = logged.startswith("/")
    seen = tuple(part for part in logged.split("/") if part not in ("", ".."))
    own = tuple(path.split("/"))
    if not absolute and _ends_with(own, seen):
        return True
    if _ends_with(seen, own) and _is_checkout(seen[: -len(own)], own, absolute=absolute):
        return True
    if _OTHER_PROJECTS.search(logged) or _OTHER_PROJECTS.search(path):
        return False
    return _is_installed(seen, own) or _is_copied_by_build(seen, own)


def only_match(file: str, paths: Iterable[str]) -> str | None:
    """Find the one path that can be `file`. Of several, that with most of its end wins."""
    parts = PureWindowsPath(file).parts  # This splits at either kind of slash.
    candidates = [path for path in paths if same_file(file, path)]
    for depth in range(2, len(parts) + 1):
        if len(candidates) <= 1:
            break
        end = "/" + "/".join(parts[-depth:])
        candidates = [path for path in candidates if f"/{path}".endswith(end)]
    return candidates[0] if len(candidates) == 1 else None


def _is_checkout(above: _Parts, own: _Parts, *, absolute: bool) -> bool:
    """Whether the folders above a repository's path can be where it was checked out."""
    root = "/" * absolute + "".join(f"{folder}/" for folder in above)
    if _INSTALL_ROOTS.intersection(above) or _OTHER_PROJECTS.search(root) or _SYSTEM.search(root):
        return False
    # A relative `detail/copy.h` names a folder that a `copy.h` at the top does not have.
    return absolute or len(own) > 1


def _is_installed(seen: _Parts, own: _Parts) -> bool:
    """Whether the log shows the repository's file where an install puts a package or headers."""
    for at, folder in enumerate(seen[:-1]):
        installed = seen[at + 1 :]
        if folder not in _INSTALL_ROOTS or not _ends_with(own, installed):
            continue
        if len(installed) == 1 and folder not in _PACKAGE_ROOTS:
            continue  # A header with no folder does not say whose it is.
        # `python/torch/x.py` is installed as `torch/x.py`, but `ours/torch/x.py` is not.
        above = own[: -len(installed)]
        words = {above[-1], *re.split(r"[-_]", above[-1])} if above else set()
        if not above or words & {*_SOURCE_ROOTS, installed[0]}:
            return True
    return False


def _is_copied_by_build(seen: _Parts, own: _Parts) -> bool:
    """Whether all that follows a build folder is the end of the repository's path."""
    return not _INSTALL_ROOTS.intersection(seen) and any(
        _BUILD_FOLDER.fullmatch(folder) and _ends_with(own, seen[at + 1 :])
        for at, folder in enumerate(seen[:-1])
    )


def _ends_with(parts: _Parts, end: _Parts) -> bool:
    return parts[-len(end) :] == end
