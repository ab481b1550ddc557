"""Edits a test runner's arguments, for the `select` of each runner."""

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
