"""Patterns and globs whose time is linear in their input, whoever wrote either."""

import fnmatch
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import re2

MAX_PATTERN_LENGTH = 500
"""This is several times the longest error message that anyone would spell out."""
MAX_PROGRAM_SIZE = 800
"""Linear is not always fast: `a[ab]{900}c`, of size 906, scans crafted input at 0.2 MB/s."""

# This matches anchors, and the parts of RE2's syntax in which `^` and `$` are not anchors.
_SYNTAX = re.compile(
    r"\\Q(?P<quoted>.*?)(?:\\E|\Z)"
    r"|(?P<anchor>\\[Az]|[$^])"
    r"|\\[pP]\{[^}]*\}|\\."
    r"|\[\^?+\]?+(?:\[:\^?\w+:\]|\\.|[^]])*+\]",
    re.DOTALL,
)


class PatternError(ValueError):
    """A pattern that is malformed, or that we will not run."""


class PatternMatch:
    """One match of a `Pattern`. Its groups are read by name or number."""

    __slots__ = ("_groups", "_match")

    def __init__(self, match: Any, groups: dict[str, int]) -> None:
        self._match = match
        self._groups = groups

    def __getitem__(self, group: int | str) -> bytes | None:
        """Return what the group matched, or None if it took no part or does not exist."""
        index = self._groups.get(group) if isinstance(group, str) else group
        found: bytes | None = None if index is None else self._match[index]
        return found

    def text(self, group: int | str = 0) -> str | None:
        found = self[group]
        return None if found is None else found.decode(errors="replace")

    def start(self) -> int:
        return int(self._match.start())

    def end(self, group: str) -> int:
        return int(self._match.end(self._groups[group]))


class Pattern:
    """An RE2 pattern over bytes. `.` matches a bad byte too, and no match spans a newline."""

    def __init__(self, pattern: str, *, capture: bool = True) -> None:
        options = re2.Options()
        options.encoding = re2.Options.Encoding.LATIN1
        options.never_nl = True
        options.never_capture = not capture
        options.log_errors = False
        try:
            self._regexp = re2.compile(pattern.encode(), options)
        except UnicodeEncodeError:
            raise PatternError("it is not valid Unicode") from None
        except re2.error as error:
            raise PatternError(error.args[0].decode(errors="replace")) from None
        self._groups = {name.decode(): index for name, index in self._regexp.groupindex.items()}

    @property
    def program_size(self) -> int:
        return int(self._regexp.programsize)

    def search(self, data: bytes, start: int = 0) -> PatternMatch | None:
        return self._wrap(self._regexp.search(data, start))

    def match(self, data: bytes, start: int = 0) -> PatternMatch | None:
        return self._wrap(self._regexp.match(data, start))

    def finditer(self, data: bytes) -> Iterator[PatternMatch]:
        return (PatternMatch(found, self._groups) for found in self._regexp.finditer(data))

    def sub(self, replacement: bytes, data: bytes) -> bytes:
        r"""Replace every match. `\1` in the replacement is the first group."""
        replaced: bytes = self._regexp.sub(replacement, data)
        return replaced

    def _wrap(self, found: Any) -> PatternMatch | None:
        return None if found is None else PatternMatch(found, self._groups)


def compile_untrusted(pattern: str) -> Pattern:
    """Compile a repository's pattern, or raise `PatternError` with the reason."""
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise PatternError(f"it is longer than {MAX_PATTERN_LENGTH} characters")
    compiled = Pattern(pattern)
    if compiled.program_size > MAX_PROGRAM_SIZE:
        raise PatternError("it is too complex to run on large logs; use smaller repeat counts")
    if compiled.search(b""):
        raise PatternError("it matches even an empty line")
    return compiled


def alternation(patterns: Iterable[str]) -> Pattern:
    """Join patterns into one that finds, in raw text, each line that any of them might match.

    Anchors are dropped, since a raw line has a timestamp before it and perhaps a carriage return
    after. So confirm each hit with the pattern itself, on the bare line.
    """
    return Pattern(
        "|".join(f"(?:{_SYNTAX.sub(_unanchored, pattern)})" for pattern in patterns), capture=False
    )


def _unanchored(token: re.Match[str]) -> str:
    if token["quoted"] is not None:
        return rf"\Q{token['quoted']}\E"  # An open quote would swallow the next alternative.
    return "(?:)" if token["anchor"] else token[0]


def matches_any(name: str, globs: Iterable[str]) -> bool:
    """Whether a glob matches the whole name, in any letter case. Only `*` and `?` are special."""
    return any(_glob(glob).fullmatch(name) for glob in globs)


@lru_cache(maxsize=1024)
def _glob(glob: str) -> re.Pattern[str]:
    """Compile a glob. `fnmatch` never backtracks past a star, and reads `[[]` as a plain `[`."""
    return re.compile(fnmatch.translate(glob.replace("[", "[[]")), re.IGNORECASE)
