"""CODEOWNERS, read as GitHub reads it."""

import re

from codeowners import CodeOwners

LOCATIONS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")
# GitHub ignores a larger file.
MAX_FILE_BYTES = 3 * 1024 * 1024
# Matching backtracks, and its cost is the path's length to the power of the number of wildcards.
MAX_WILDCARDS = 3
MAX_PATH_CHARS = 300

_COMMENT = re.compile(r"(?:^|\s)#")
_PATTERN = re.compile(r"(?:\\ |\S)+")
# GitHub's patterns have no negation, character class or escaped `#`.
_UNSUPPORTED = re.compile(r"^!|[\[\]]|\\#|\*{3}")
_STARS = re.compile(r"\*+")


class Owners:
    def __init__(self, content: bytes = b"") -> None:
        text = content.decode("utf-8-sig", "replace") if len(content) <= MAX_FILE_BYTES else ""
        lines = (_COMMENT.split(line, maxsplit=1)[0].strip() for line in text.splitlines())
        self._rules = CodeOwners("\n".join(filter(_is_usable, lines)))

    def of(self, path: str) -> tuple[str, ...]:
        """Return the users, teams or e-mail addresses of the last rule that matches the path."""
        if len(path) > MAX_PATH_CHARS:
            return ()
        return tuple(owner for _, owner in self._rules.of(path.lstrip("/")))


def _is_usable(line: str) -> bool:
    pattern = _PATTERN.match(line)
    if pattern is None or _UNSUPPORTED.search(pattern[0]):
        return False
    middle = pattern[0].removeprefix("**/").removesuffix("/**")
    return len(_STARS.findall(middle)) <= MAX_WILDCARDS
