"""Recognises a failure whose message is not quite as it was first seen."""

import re

from bot.models.findings import Parts

MIN_WORDS = 4
"""A shorter message, such as `ValueError: bad size`, is part of too many others."""
MAX_GROWTH = 2
"""A message that is over this many times as long says something else."""

_MESSAGES = ("message", "reason")
_WORD = re.compile(r"[^\W\d]\w*")
_STRING = re.compile(r"""'[^']*+'|"[^"]*+\"""")


def is_reworded(one: Parts, other: Parts) -> bool:
    """Whether two symptoms differ only in that one message has more words.

    A word that was replaced may name another bug, and following that would blame the innocent.
    """
    if [name for name, _ in one] != [name for name, _ in other]:
        return False
    return all(
        first == second or (name in _MESSAGES and _extends(first, second))
        for (name, first), (_, second) in zip(one, other, strict=True)
    )


def _extends(first: str, second: str) -> bool:
    shorter, longer = sorted((_WORD.findall(first), _WORD.findall(second)), key=len)
    rest = iter(longer)
    is_close = len(shorter) >= MIN_WORDS and len(shorter) < len(longer) <= MAX_GROWTH * len(shorter)
    return is_close and shorter[0] == longer[0] and all(word in rest for word in shorter)


def differs_in_strings(one: Parts, other: Parts) -> bool:
    """Whether two symptoms are one `assert` of pytest's, which met other strings."""

    def shape(parts: Parts) -> Parts:
        return tuple((k, _STRING.sub("''", v) if v.startswith("assert ") else v) for k, v in parts)

    return shape(one) == shape(other)
