"""Finds where a value ends, however it is quoted, and judges whether it could be a secret."""

import re
from enum import IntEnum, auto
from functools import lru_cache

from bot.logs.lazy import regex

REDACTED = "[redacted]"
QUOTE = r"""(?:'"'"'|'\\''|\\{0,7}+["'`]|&quot;|&\#(?:34|39|x27);|%2[27])"""
"""A quote as a shell, a nested string, XML or a URL writes it."""
SAMPLE = 200
"""A value is judged by this many characters, which keeps the search linear."""
PROSE = (
    r"(?:is|are|was|were|has|must|should|can|cannot|could|does|did|not|no|for|from|to|in|on|at|of"
    r"|and|or|but|with|when|if|failed|returned|exited|required|requires|missing|invalid|incorrect"
    r"|expected|expired|denied|rejected|too|option|flag|argument|field|error|permission"
    r"|authentication)(?![^\s.,:])"
)
"""These words show that a sentence goes on where a value could have stood."""

Span = tuple[int, int]


class Needs(IntEnum):
    """What a value must look like to be redacted. The surer its label is, the less it needs."""

    ANYTHING = auto()
    TEXT = auto()
    """The value is anything but a small number or a mark such as `</s>`."""
    NO_WORD = auto()
    """The value is not made of words and numbers, as a name is."""
    RANDOM = auto()
    """The whole value is long and looks generated."""


_OPENING = regex(rf"""(?:[bru]|br|rb)?(\"\"\"|'''|{QUOTE})""")
_BARE = regex(r"""(?:[^\s&"'\\]++|&(?![\w.-]{1,24}+=|&|\w{2,4};)|\\++(?!["'])|["'](?=\w))++""")
_PLACEHOLDER = regex(
    r"""(?:
      (?i:none|null|nil|true|false|yes|no|undefined|unset|empty|removed|redacted|hidden|masked)
    | str|bytes|bool|int|[Ss]tring|SecretStr|Optional\[.* | \*++ | %s | %\w++% | \{[a-z_.]*+\}
    | \$[A-Z_][A-Z\d_]*+ | \$[a-z_]{1,15}+ | \$[{(].* | <[A-Za-z _-]++> | (?i:\[redacted\]).*
    )[\s,;:.)\]}`]*+ | [\W_]*+""",
    re.VERBOSE,
)
_MARK = regex(r"(?:-?\d{1,6}+(?:\.\d++)?|<.*>|\[[A-Z]++\]|\[\d.*|.{1,2})[,;:.)\]}]*+")
_PATH = regex(r"(?:~|\.{0,2}|[A-Z]:)(?:[/\\]++[a-z_.-]++\d{0,4}+){2}|\w++://|/[a-z]++\W*+$")
_RUN = regex(r"[A-Za-z\d]{6,}+")
_NUMBERED_WORD = regex(r"(?<![A-Za-z\d])[a-z]{2,14}+\d{1,3}+(?=[-_./][a-z\d])")
_WORDS = regex(r"[a-z]{1,14}+|(?:[a-z]{2,14}+)?(?:[A-Z][a-z]{2,14}+)++[A-Z]{0,4}+|[A-Z]{1,14}+")
_MIXED = regex(r"(?=.*[a-z])(?=.*[A-Z\d])\w++[!@#$%^&*+]\S{4}|[\da-f]{8}-[\da-f]{4}-")
_RANDOM = regex(r"(?=.{0,8}[^\W_]{8})(?=\D*+\d)[\w+/-]{16,}+=*+[,;.)\]}]*+")


def quoted(text: str, at: int, stop: int) -> Span | None:
    """Return the inside of the string that opens at `at`. An unclosed one ends with its line."""
    opening = _OPENING.match(text, at, stop)
    inside = opening and _inside(opening[1]).match(text, opening.end(), stop)
    return inside.span() if inside else None


@lru_cache
def _inside(quote: str) -> re.Pattern[str]:
    closing = re.escape(quote)
    escaped = r"""'"'"'|'\\''|""" if quote == "'" else ""  # A shell closes a string to escape this.
    return re.compile(rf"(?:{escaped}[\w ]++|(?!{closing}(?![^\W_]))(?:\\{closing}|\\\\|.))*+")


def value_at(text: str, at: int, stop: int) -> Span:
    """Return the string or the bare word that begins at `at`."""
    if inside := quoted(text, at, stop):
        return inside
    bare = _BARE.match(text, at, stop)
    return bare.span() if bare else (at, at)


def secret_at(text: str, at: int, needs: Needs) -> Span | None:
    start, end = value_at(text, at, at + SAMPLE)
    return value_at(text, at, len(text)) if could_be_secret(text[start:end], needs) else None


def could_be_secret(value: str, needs: Needs) -> bool:
    # A value that opens as the text between two strings does is after a closing quote.
    if value.startswith((" ", ", ", ": ")) or _PLACEHOLDER.fullmatch(value):
        return False
    if needs is Needs.ANYTHING:
        return True
    if _MARK.fullmatch(value) or _PATH.match(value):
        return False
    if needs is Needs.TEXT:
        return True
    if needs is Needs.RANDOM:
        return bool(_RANDOM.fullmatch(value))
    runs = _RUN.findall(_NUMBERED_WORD.sub("", value))
    return bool(_MIXED.match(value)) or not all(map(_WORDS.fullmatch, runs))
