"""Finds a finding's file in the repository, to give its permalink and its code owners."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import TypeVar
from urllib.parse import quote

from bot.models.checks import CheckView
from bot.models.comment import CommentEntry, CommentView, Place, Source
from bot.models.findings import Finding
from bot.models.paths import only_match
from bot.models.text import Link
from bot.service.context import Project
from bot.service.definitions import place_of_kernel
from bot.service.optional import optional

SEARCH_SECONDS = 10  # The search for a kernel takes up to ten calls, and must not hold up a post.
OWNERS_SECONDS = 5

View = TypeVar("View", CommentView, CheckView)


async def with_sources(project: Project, view: View, chosen: Collection[CommentEntry]) -> View:
    """Add a permalink and code owners to the chosen entries of a comment or a check."""
    entries = [
        replace(entry, source=await locate(project, entry.finding, view.sha))
        if entry in chosen
        else entry
        for entry in view.entries
    ]
    return replace(view, entries=tuple(entries))


async def locate(project: Project, finding: Finding, sha: str | None) -> Source:
    if sha is None:
        return Source()
    search = partial(_place, project, finding, sha)
    if (place := await optional(project, "source", sha, search, seconds=SEARCH_SECONDS)) is None:
        return Source()
    fetch = partial(project.github.code.owners, place.path)
    owners = await optional(project, "owners", "", fetch, seconds=OWNERS_SECONDS)
    label, url = place.path, f"{project.repo.url}/blob/{sha}/{quote(place.path)}"
    if place.line:
        label, url = f"{label}:{place.line}", f"{url}#L{place.line}"
    return Source(Link(label, url), owners or (), place.basis, place)


async def _place(project: Project, finding: Finding, sha: str) -> Place | None:
    if finding.file is not None:
        path = only_match(finding.file, await project.github.code.paths(sha))
        return Place(path, finding.line) if path else None
    # With no function, the test may only be the one that was running when an error surfaced.
    if finding.function is None or not finding.kind.is_in_a_kernel:
        return None
    return await place_of_kernel(project, finding, sha)
