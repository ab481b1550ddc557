"""A repository's files and commits."""

import asyncio
import re
from dataclasses import dataclass
from enum import StrEnum
from http import HTTPStatus

from cachetools import LRUCache, TTLCache
from pydantic import AliasPath, Base64Bytes, Field

from bot.github.connection import Connection
from bot.github.owners import LOCATIONS, Owners
from bot.github.payloads import Shape
from bot.models.errors import NotFoundError
from bot.models.repos import Repo

# This holds two of the largest trees that GitHub will list, in about 25 MB.
CACHED_PATHS = 200_000
# Owners change rarely, and a stale one does little harm.
OWNERS_SECONDS = 300
CACHED_OWNERS = 128
# Several findings of one commit often lead to the same source files.
CACHED_SOURCE_CHARS = 8 * 1024 * 1024
SOURCE_ENTRY_CHARS = 1024
CACHED_COMPARISONS = 4096
# Each job of a matrix asks about the same commit, which may be another repository's.
NOT_COMPARABLE_SECONDS = 60

_COMMIT_ID = re.compile("[0-9a-f]{40,64}")
_CONTENTS = "/contents{/path*}"


class Ancestry(StrEnum):
    """How a head commit is related to a base commit."""

    AHEAD = "ahead"
    BEHIND = "behind"
    DIVERGED = "diverged"
    IDENTICAL = "identical"


class Comparison(Shape):
    status: Ancestry
    total_commits: int
    """The number of commits that the head has and the base lacks."""
    merge_base: str | None = Field(None, validation_alias=AliasPath("merge_base_commit", "sha"))
    """The newest commit that both have."""


class _Content(Shape):
    type: str = "file"
    content: Base64Bytes | None = None
    size: int | None = None


class _Entry(Shape):
    path: str
    type: str


class _Tree(Shape):
    tree: list[_Entry]
    truncated: bool = False


class CodeCache:
    """What is known of all repositories' code, cached together so that one limit covers them."""

    def __init__(self) -> None:
        self.trees: LRUCache[tuple[int, str], tuple[str, ...]] = LRUCache(
            CACHED_PATHS, getsizeof=lambda paths: len(paths) + 1
        )
        self.sources: LRUCache[tuple[int, str, str], str | None] = LRUCache(
            CACHED_SOURCE_CHARS, getsizeof=lambda text: len(text or "") + SOURCE_ENTRY_CHARS
        )
        self.owners: TTLCache[int, Owners] = TTLCache(CACHED_OWNERS, OWNERS_SECONDS)
        self.comparisons: LRUCache[tuple[int, str, str], Comparison] = LRUCache(CACHED_COMPARISONS)
        self.not_comparable: TTLCache[tuple[int, str, str], str] = TTLCache(
            CACHED_COMPARISONS, NOT_COMPARABLE_SECONDS
        )


@dataclass(frozen=True)
class Code:
    _api: Connection
    _repo: Repo
    _cache: CodeCache

    async def file(self, path: str) -> bytes | None:
        """Return a file from the default branch, or None if there is no such file."""
        segments = path.split("/")
        try:
            file = await self._api.get(_CONTENTS, _read_file, path=segments)
            if file is None:
                return None
            if file.content or file.size == 0:
                return file.content or b""
            # A file over 1 MB comes without its content.
            return await self._api.get_raw(_CONTENTS, path=segments)
        except NotFoundError:
            return None

    async def source(self, path: str, sha: str) -> str | None:
        """Return a file's text at a commit, or None if it is missing or over 1 MB."""
        key = (self._repo.id, sha, path)
        if key in self._cache.sources:
            return self._cache.sources[key]
        try:
            route = _CONTENTS + "{?ref}"
            file = await self._api.get(route, _read_file, path=path.split("/"), ref=sha)
        except NotFoundError:
            return None
        text = None
        if file is not None and (file.content or file.size == 0):
            text = (file.content or b"").decode(errors="replace")
        self._cache.sources[key] = text
        return text

    async def paths(self, sha: str) -> tuple[str, ...]:
        """Return every file's path at a commit, or none if it is unknown or its tree is too large.

        A truncated tree is not used, since it could make a file's name look unique when it is not.
        """
        key = (self._repo.id, sha)
        if (paths := self._cache.trees.get(key)) is None:
            try:
                tree = await self._api.get(
                    "/git/trees/{sha}{?recursive}", _Tree.one, sha=sha, recursive=1
                )
            except NotFoundError:
                return ()
            entries = [] if tree.truncated else tree.tree
            paths = tuple(entry.path for entry in entries if entry.type == "blob")
            if len(paths) < CACHED_PATHS:
                self._cache.trees[key] = paths
        return paths

    async def compare(self, base: str, head: str) -> Comparison:
        """Compare two commits. Raise `NotFoundError` if one is unknown or they share no history.

        Either may be a branch. For two whole commit ids, the answer is remembered.
        """
        key = (self._repo.id, base, head)
        if (known := self._cache.comparisons.get(key)) is not None:
            return known
        if (missing := self._cache.not_comparable.get(key)) is not None:
            raise NotFoundError(missing, status=HTTPStatus.NOT_FOUND)
        route = "/compare/{base}...{head}{?per_page}"
        try:
            found = await self._api.get(route, Comparison.one, base=base, head=head, per_page=1)
        except NotFoundError as error:
            self._cache.not_comparable[key] = str(error)
            raise
        if _COMMIT_ID.fullmatch(base) and _COMMIT_ID.fullmatch(head):
            self._cache.comparisons[key] = found
        return found

    async def owners(self, path: str) -> tuple[str, ...]:
        """Return a path's owners according to the default branch's CODEOWNERS."""
        if (owners := self._cache.owners.get(self._repo.id)) is None:
            owners = self._cache.owners[self._repo.id] = await self._read_owners()
        return await asyncio.to_thread(owners.of, path)

    async def _read_owners(self) -> Owners:
        for location in LOCATIONS:
            if (content := await self.file(location)) is not None:
                return await asyncio.to_thread(Owners, content)
        return Owners()


def _read_file(data: object) -> _Content | None:
    """Parse a file's entry, or return None for a folder or a submodule."""
    if isinstance(data, list) or (file := _Content.one(data)).type != "file":
        return None
    return file
