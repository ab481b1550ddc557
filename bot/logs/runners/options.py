"""Edits a test runner's arguments, for the `select` of each runner."""

import re
from collections.abc import Collection, Sequence


def option_name(argument: str) -> str:
    return argument.partition("=")[0]


def without(
    arguments: Sequence[str], *, valued: Collection[str] = (), flags: Collection[str] = ()
) -> tuple[str, ...]:
    """Remove options. One in `valued` has its value after `=`, in the next word, or as in `-n4`."""
    kept = []
    words = iter(arguments)
    for word in words:
        name = option_name(word)
        if word in valued:
            next(words, None)
        elif name not in valued and name not in flags and word[:2] not in valued:
            kept.append(word)
    return tuple(kept)


def has(arguments: Sequence[str], *names: str) -> bool:
    return any(option_name(word) in names for word in arguments)


def split_at(arguments: Sequence[str], marker: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Split arguments before a marker such as `--`, after which they go to another program."""
    at = arguments.index(marker) if marker in arguments else len(arguments)
    return tuple(arguments[:at]), tuple(arguments[at:])


def any_of(names: Sequence[str]) -> str:
    """Build a pattern that matches only these names, in Python's, Go's and POSIX's syntax."""
    escaped = (re.sub(r"[][.*+?^$(){}|\\]", r"\\\g<0>", name) for name in names)
    return "|".join(f"^{name}$" for name in escaped)
