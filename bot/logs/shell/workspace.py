"""Rewrites paths in GitHub's workspace, so that a command works in anyone's checkout."""

import posixpath
from dataclasses import replace

from bot.logs.lazy import regex
from bot.models.invocations import Invocation

_IN_WORKSPACE = regex(r"(--?[\w-]++=)?(?:/__w|/[^\s:]*?/_?work)/([^/:]++)/\2(?:/([^:]*+))?")


def from_checkout(invocation: Invocation) -> Invocation:
    """Make paths relative, for a command that is pasted at the top of a checkout."""
    directory = invocation.directory
    if directory and (found := _IN_WORKSPACE.fullmatch(directory)):
        directory = found[3] or None
    if directory and directory.startswith(("/", "..")):
        return invocation

    def relative(word: str) -> str:
        found = _IN_WORKSPACE.fullmatch(word)
        if not found:
            return word
        path = posixpath.relpath(f"/{found[3] or ''}", f"/{directory or ''}")
        return (found[1] or "") + (path if "/" in path or path.startswith(".") else f"./{path}")

    return replace(
        invocation,
        program=invocation.program and relative(invocation.program),
        arguments=tuple(map(relative, invocation.arguments)),
        wrappers=tuple(tuple(map(relative, each)) for each in invocation.wrappers),
        directory=directory,
    )
