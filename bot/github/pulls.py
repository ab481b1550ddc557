"""Finds pull requests, those from forks included, and reads their files and statuses."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import AliasPath, Field, TypeAdapter

from bot.github.connection import Connection
from bot.github.payloads import PullShape, Shape, parse_status
from bot.models import checks
from bot.models.errors import RefusedError, UnavailableError
from bot.models.repos import Pull, PullState
from bot.models.runs import Status

# A commit under test was pushed lately, so its pull request is among those last updated.
RECENT_PAGES = 3
CHANGED_PAGES = 20  # The busiest repositories change this many pull requests in a week.

_LIST = "/pulls{?state,head,sort,direction,per_page}"
_OBJECTS = TypeAdapter(list[dict[str, object]])


class _File(Shape):
    filename: str
    previous_filename: str | None = None


class _Closed(Shape):
    """An issue or a pull request. Only the list of issues can be filtered by author."""

    merged_at: str | None = Field(None, validation_alias=AliasPath("pull_request", "merged_at"))


@dataclass(frozen=True)
class Pulls:
    _api: Connection

    async def get(self, number: int) -> Pull:
        return (await self._api.get("/pulls/{number}", PullShape.one, number=number)).value()

    async def for_branch(
        self, owner: str, branch: str, sha: str, *, at: datetime | None = None
    ) -> Pull | None:
        """Find the pull request of a run on `owner`'s branch, even if its head has moved on.

        One whose head is `sha` is preferred, and then one that is open. If `at` gives the run's
        time, a pull request that was open then is found even if it has closed since.
        """
        state, head = "all" if at else "open", f"{owner}:{branch}"
        pulls = await self._api.collect(_LIST, PullShape.many, state=state, head=head)
        candidates = [p for p in pulls if p.head_sha == sha or at is None or p.was_open(at)]
        best = min(candidates, key=lambda p: (p.head_sha != sha, p.state != "open"), default=None)
        return best.value() if best else None

    async def for_sha(self, sha: str) -> Pull | None:
        """Find the open pull request whose head is `sha`."""
        for pull in await self._of_commit(sha):
            if pull.state is PullState.OPEN and pull.head_sha == sha:
                return pull
        # GitHub leaves pull requests from forks out of a commit's list, so search the recent ones.
        recent = {"state": "open", "sort": "updated", "direction": "desc"}
        async for page in self._api.pages(_LIST, PullShape.many, max_pages=RECENT_PAGES, **recent):
            if found := [shape for shape in page if shape.head_sha == sha]:
                return found[0].value()
        return None

    async def files(self, number: int) -> frozenset[str]:
        """Return the paths of up to 3,000 changed files, with both names of a renamed file."""
        route = "/pulls/{number}/files{?per_page}"
        files = await self._api.collect(route, _File.many, number=number)
        return frozenset(
            name for file in files for name in (file.filename, file.previous_filename) if name
        )

    async def all_open(self) -> list[Pull]:
        pulls = await self._api.collect(_LIST, PullShape.many, state="open")
        return [pull.value() for pull in pulls]

    async def last_updated(self, *, since: datetime) -> list[Pull]:
        """Return whole pages of pull requests, back to `since`. This list has no filter by time."""
        recent = {"state": "all", "sort": "updated", "direction": "desc"}
        found: dict[int, Pull] = {}
        async for page in self._api.pages(_LIST, PullShape.many, max_pages=CHANGED_PAGES, **recent):
            found = {shape.number: shape.value() for shape in page} | found
            if any((shape.updated_at or since) < since for shape in page):
                break
        return list(found.values())

    async def statuses(self, sha: str) -> list[Status]:
        """Return a commit's statuses, oldest first, without our own."""

        def parse(listed: object) -> list[Status]:
            return [parse_status({**each, "sha": sha}) for each in _OBJECTS.validate_python(listed)]

        newest_first = await self._api.collect("/commits/{sha}/statuses{?per_page}", parse, sha=sha)
        return [each for each in reversed(newest_first) if each.context != checks.NAME]

    async def has_merged(self, author: str) -> bool:
        """Say whether one of the author's latest closed pull requests was merged."""
        route = "/issues{?creator,state,per_page}"
        closed = await self._api.collect(
            route, _Closed.many, max_pages=1, creator=author, state="closed"
        )
        return any(each.merged_at for each in closed)

    async def _of_commit(self, sha: str) -> list[Pull]:
        route = "/commits/{sha}/pulls{?per_page}"
        try:
            pulls = await self._api.collect(route, PullShape.many, sha=sha)
        except UnavailableError:  # The caller has a second way to look.
            return []
        except RefusedError as error:
            if error.status in (404, 422):  # GitHub answers 422 for an unknown commit.
                return []
            raise
        return [pull.value() for pull in pulls]
