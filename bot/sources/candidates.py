"""Ranks a repository's C++ and CUDA files by how well their paths fit some names."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

_DEVICE_SUFFIXES = (".cu", ".cuh", ".hip")
_SUFFIXES = (*_DEVICE_SUFFIXES, ".h", ".hh", ".hpp", ".hxx", ".inl", ".cc", ".cpp", ".cxx")
_WORD = re.compile(r"[A-Z]?[a-z]{2,}+|[A-Z]{2,}(?![a-z])")
# This many letters make `copy` fit `copying`, and `kernel` fit `kernels`.
STEM_LETTERS = 4
# A word in a file's own name says more than one in its folders, which its neighbours share.
NAME_WEIGHT = 2


def cpp_files(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if path.endswith(_SUFFIXES)]


def likeliest(paths: Sequence[str], names: Iterable[str], *, limit: int) -> list[str]:
    """Return all the paths if they are few, or else the best that share a word with the names."""
    if len(paths) <= limit:
        return list(paths)
    wanted = _stems(" ".join(names))
    shared = {path: stems for path in paths if (stems := _stems(path) & wanted)}
    counts = Counter(stem for stems in shared.values() for stem in stems)

    def rank(path: str) -> tuple[float, bool, str]:
        in_name = _stems(path.rpartition("/")[2])
        score = sum(
            math.log(1 + len(paths) / counts[stem]) * (NAME_WEIGHT if stem in in_name else 1)
            for stem in sorted(shared[path])
        )
        return -score, not path.endswith(_DEVICE_SUFFIXES), path

    return sorted(shared, key=rank)[:limit]


def _stems(text: str) -> set[str]:
    return {word.lower()[:STEM_LETTERS] for word in _WORD.findall(text)}
