"""Finds out whether a pull request edits a cause's files, where GitHub will not list its diff."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial

from bot.models.paths import base_name, same_file
from bot.models.repos import Pull
from bot.service.commits import NotComparedError, compare
from bot.service.context import Project
from bot.service.optional import optional

MAX_FILES = 4  # Each file costs two calls, and a cause seldom names more.
FETCH_SECONDS = 10


async def edited_among(
    project: Project, pull: Pull, logged: Collection[str]
) -> frozenset[str] | None:
    """Return those of a log's files that the pull request edits, or None if that is unknown."""
    shared = None
    with suppress(NotComparedError):
        shared = (await compare(project, pull.base_sha or pull.base, pull.head_sha)).merge_base
    if (base := shared or pull.base_sha) is None:
        return None
    fetch = partial(_differing, project, logged, base, pull.head_sha)
    differing = await optional(project, "source", pull.head_sha, fetch, seconds=FETCH_SECONDS)
    # Without the merge base, a file may differ only because the base has changed it.
    return differing if shared or not differing else None


async def _differing(
    project: Project, logged: Collection[str], base: str, head: str
) -> frozenset[str] | None:
    code, names = project.github.code, set(map(base_name, logged))
    tree = await code.paths(head)
    alike = (path for path in tree if base_name(path) in names)
    paths = [path for path in alike if any(same_file(file, path) for file in logged)]
    if not tree or len(paths) > MAX_FILES:
        return None
    differing = set()
    for path in paths:
        if (source := await code.source(path, head)) is None:
            return None
        if source != await code.source(path, base):
            differing.add(path)
    return frozenset(differing)
