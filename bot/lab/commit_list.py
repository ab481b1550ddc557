"""Reads the file that `bisect --commits` names."""

import re
from pathlib import Path

from bot.lab.errors import LabError
from bot.lab.git import UNSHALLOW, Git
from bot.reading.errors import ReadError
from bot.reading.streams import chunks_at, decoded

_WORD = re.compile(r"""[^\s,;"'\ufeff\u200b\x1a]+""")
_ID = re.compile(r"[0-9a-fA-F]{4,64}")


def read_commits(file: Path, git: Git) -> set[str]:
    """Return the whole ids of the commits that a file lists by id, tag or branch."""
    try:
        lines = "".join(decoded(chunks_at(str(file)))).splitlines()
    except ReadError as error:
        raise LabError(f"--commits {file}: {error}") from None
    names = [(number, name) for number, line in enumerate(lines, 1) for name in _names(line)]
    if not names:
        raise LabError(f"--commits {file} lists no commit")
    asked = "".join(f"{name}^{{commit}}\n" for _, name in names)
    found = git("cat-file", "--batch-check=%(objectname)", stdin=asked).split("\n")
    for (number, name), answer in zip(names, found, strict=True):
        if not _ID.fullmatch(answer):
            hint = f"; {UNSHALLOW}" if git.cut_off() else ""
            raise LabError(f"{file}, line {number}: {name!r} names no one commit here{hint}")
    return set(found)


def _names(line: str) -> list[str]:
    """Return a line's ids, or else its first word, so that `git log --oneline` will do."""
    words = _WORD.findall(line.partition("#")[0])
    return words if all(map(_ID.fullmatch, words)) else words[:1]
