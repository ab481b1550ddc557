"""A branch's latest commits, and whether people share it, as they do a release branch."""

from dataclasses import dataclass

from cachetools import TTLCache
from pydantic import AliasPath, Field

from bot.github.commits import ancestors
from bot.github.connection import Connection
from bot.github.payloads import PullShape, Shape
from bot.models.errors import NotFoundError
from bot.models.repos import Repo

CACHED_BRANCHES = 4096
# A shared branch nearly always stays so.
SHARED_SECONDS = 3600
# A new release branch may be protected a moment after its first push.
PERSONAL_SECONDS = 60

_PULLS = "/pulls{?state,base,head,per_page}"


class _Tip(Shape):
    sha: str = Field(validation_alias=AliasPath("commit", "sha"))


class _Branch(Shape):
    protected: bool = False
    """A ruleset counts here as well as a classic protection rule."""


class BranchCache:
    def __init__(self) -> None:
        self.shared: TTLCache[tuple[int, str], bool] = TTLCache(CACHED_BRANCHES, SHARED_SECONDS)
        self.personal: TTLCache[tuple[int, str], bool] = TTLCache(CACHED_BRANCHES, PERSONAL_SECONDS)


@dataclass(frozen=True)
class Branches:
    _api: Connection
    _repo: Repo
    _cache: BranchCache

    async def is_shared(self, branch: str) -> bool:
        """Say whether a branch is protected, or the base of a pull request that is not stacked."""
        key = (self._repo.id, branch)
        if key in self._cache.shared:
            return True
        if key in self._cache.personal:
            return False
        shared = await self._is_protected(branch) or await self._is_a_base(branch)
        (self._cache.shared if shared else self._cache.personal)[key] = True
        return shared

    async def tip(self, branch: str) -> str:
        return (await self._api.get("/branches/{branch}", _Tip.one, branch=branch)).sha

    async def latest_commits(self, branch: str, *, count: int) -> list[str]:
        """Return the tip and the commits before it."""
        listed = await ancestors(self._api, branch, count=count)
        return [commit.sha for commit in listed[:count]]

    async def exists(self, branch: str) -> bool:
        try:
            await self._api.get("/branches/{branch}", _Branch.one, branch=branch)
        except NotFoundError:
            return False
        return True

    async def _is_protected(self, branch: str) -> bool:
        try:
            return (await self._api.get("/branches/{branch}", _Branch.one, branch=branch)).protected
        except NotFoundError:  # The branch has been deleted, or this is a tag's name.
            return False

    async def _is_a_base(self, branch: str) -> bool:
        """Look at the newest page of pull requests into the branch, and of those from it."""
        into = await self._api.collect(
            _PULLS, PullShape.many, max_pages=1, state="all", base=branch
        )
        if not into:
            return False
        head = f"{self._repo.name.partition('/')[0]}:{branch}"
        own = await self._api.collect(_PULLS, PullShape.many, max_pages=1, state="all", head=head)
        return any(not any(_is_stacked(upper, lower) for lower in own) for upper in into)


def _is_stacked(upper: PullShape, lower: PullShape) -> bool:
    """Say whether a pull request into a branch was made while one from that branch was open.

    A release branch that is being merged forward also has pull requests from before that began.
    """
    if upper.state == lower.state == "open":
        return True
    return upper.created_at is not None and lower.was_open(upper.created_at)
