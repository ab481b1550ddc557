"""Finds a repository's jobs on a Jenkins, and lists their past builds."""

from collections import deque
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TypeVar

from pydantic import BaseModel

from bot.ci.jenkins.builds import (
    BUILD_TREE,
    Build,
    Ending,
    ListedBuild,
    WithActions,
    from_millis,
)
from bot.ci.jenkins.links import Address, parse_link
from bot.ci.protocol import Leads
from bot.ci.server import Server
from bot.models.errors import NotFoundError, RefusedError, ServiceError, UnavailableError
from bot.models.repos import Repo

# A job takes one request, and one more for each hundred builds. These fit in a piece of work.
MAX_REQUESTS = 5000
# Jenkins loads each build that it lists from disk, so other repositories' jobs list only a few.
_FIRST_PAGE = 10
_PAGE = 100
# A job that has not cloned the repository in this many builds is another's.
_BUILDS_TO_JUDGE_BY = 5
# Retention leaves a few old builds far below the rest. A gap this long is taken for that.
_MAX_DELETED_IN_A_ROW = 50
# One job may answer 500 for good, but a server that fails this often is down.
_MAX_OUTAGES = 3
# Each commit's statuses take one call to GitHub.
_MAX_COMMITS_ASKED = 300

_ITEM_TREE = (
    "jobs[name,color,actions[objectUrl]],actions[objectUrl],firstBuild[number],"
    f"builds[{BUILD_TREE}]{{0,{_FIRST_PAGE}}}"
)

_Model = TypeVar("_Model", bound=BaseModel)


class _Child(WithActions):
    name: str = ""
    color: str | None = None
    """Only a job has a colour, and a folder has none."""


class _Item(WithActions):
    """The server's root, a folder, a multibranch project or a job."""

    jobs: tuple[_Child, ...] = ()
    first_build: ListedBuild | None = None
    builds: tuple[Build | ListedBuild, ...] = ()
    """A server that ignores `tree` gives only the numbers, of the newest 100."""
    all_builds: list[Build | ListedBuild] | None = None


@dataclass(frozen=True)
class _Job:
    address: Address
    is_about_repo: bool
    builds: list[Build]

    @property
    def project(self) -> tuple[str, ...]:
        """What shares one source: the jobs of a multibranch project, or else this job alone."""
        names = self.address.names
        is_branch = len(names) > 1 and any(each.is_multibranch for each in self.builds)
        return names[:-1] if is_branch else names


class _StoppedError(Exception):
    """The search cannot go on."""


class PastBuilds:
    """One search for the finished builds of a repository that began in a span."""

    def __init__(
        self, server: Server, repo: Repo, leads: Leads | None, *, since: datetime, until: datetime
    ) -> None:
        self._server, self._repo, self._leads = server, repo, leads
        self._name = repo.name.lower()
        self._since, self._until = since, until
        self._linked: dict[Address, str] = {}
        """The commit of each build that one of the repository's statuses links to."""
        self._asked: set[str] = set()
        self._requests = self._outages = 0
        self.problem: ServiceError | None = None
        """Why some builds may not have been found."""

    async def find(self) -> list[tuple[datetime, Address, str]]:
        """Return each build with its start and its commit, oldest first."""
        await self._read_statuses(await self._leads.recent_commits() if self._leads else ())
        jobs = [job async for job in self._jobs()]
        ours = {job.project for job in jobs if self._is_plainly_ours(job)}
        for job in jobs:
            if job.project not in ours and await self._reports_here(job):
                ours.add(job.project)
        found = [
            (from_millis(build.timestamp), replace(job.address, number=build.number), sha)
            for job in jobs
            if job.project in ours
            for build in reversed(job.builds)
            if (sha := self._commit(job, build))
        ]
        return sorted(found, key=lambda each: each[0])

    async def _jobs(self) -> AsyncIterator[_Job]:
        """Visit the jobs that statuses link to, then their folders, and then the whole server."""
        linked = list(dict.fromkeys(address.names for address in self._linked))
        waiting = deque([*linked, *(names[:-1] for names in linked if names[1:]), ()])
        seen = set()
        while waiting:
            if (names := waiting.popleft()) in seen:
                continue
            seen.add(names)
            try:
                item = await self._get(Address(names, None), _Item, _ITEM_TREE)
                # Going deep first finishes the linked folders before the limit can be reached.
                waiting.extendleft((*names, name) for name in self._children(item))
                if names and (job := await self._job(Address(names, None), item)):
                    yield job
            except _StoppedError:
                return
            except RefusedError as error:
                # A job may have been deleted, and the root's listing is needed only without links.
                if not (isinstance(error, NotFoundError) and (names or linked)):
                    self.problem = self.problem or error
            except UnavailableError as error:
                self.problem, self._outages = error, self._outages + 1
                if self._outages >= _MAX_OUTAGES:
                    return

    def _children(self, item: _Item) -> list[str]:
        """Return the names in a folder, last first, without other repositories' branches."""
        return [
            child.name
            for child in reversed(item.jobs)
            if child.name and "/" not in child.name and child.name not in (".", "..")
            if child.is_about(self._repo.url) or not (child.color and child.is_about_a_branch)
        ]

    async def _job(self, address: Address, item: _Item) -> _Job | None:
        is_about = item.is_about(self._repo.url)
        may_be_ours = is_about or self._is_linked(address)
        builds: list[Build] = []
        async for build in self._builds(address, item):
            if from_millis(build.timestamp) < self._since:
                break
            builds.append(build)
            may_be_ours |= self._name in build.repositories
            if not may_be_ours and len(builds) >= _BUILDS_TO_JUDGE_BY:
                break
        ended = [
            build
            for build in builds
            if build.ending is not Ending.RUNNING and from_millis(build.timestamp) < self._until
        ]
        return _Job(address, is_about, ended) if may_be_ours and ended else None

    async def _builds(self, job: Address, item: _Item) -> AsyncIterator[Build]:
        """Yield a job's builds, newest first."""
        page, count, oldest = list(item.builds), 0, None
        first = item.first_build.number if item.first_build else 1
        while page := [each for each in page if oldest is None or each.number < oldest]:
            for each in sorted(page, key=lambda each: -each.number):
                build = each if isinstance(each, Build) else await self._build(job, each.number)
                count, oldest = count + 1, each.number
                if build:
                    yield build
            if oldest == first or count < _FIRST_PAGE:
                return
            # `builds` ends at the newest 100. `allBuilds` is given only when `tree` names it.
            tree = f"allBuilds[{BUILD_TREE}]{{{count},{count + _PAGE}}}"
            if (more := (await self._get(job, _Item, tree)).all_builds) is None:
                async for build in self._count_down(job, range((oldest or 0) - 1, first - 1, -1)):
                    yield build
            page = more or []

    async def _count_down(self, job: Address, numbers: Iterable[int]) -> AsyncIterator[Build]:
        deleted = 0
        for number in numbers:
            if build := await self._build(job, number):
                yield build
            if (deleted := 0 if build else deleted + 1) >= _MAX_DELETED_IN_A_ROW:
                return

    async def _build(self, job: Address, number: int) -> Build | None:
        with suppress(NotFoundError):
            return await self._get(replace(job, number=number), Build, BUILD_TREE)
        return None

    async def _get(self, address: Address, model: type[_Model], tree: str) -> _Model:
        self._requests += 1
        if self._requests > MAX_REQUESTS:
            message = f"The search of Jenkins's jobs stopped after {MAX_REQUESTS:,} requests."
            self.problem = RefusedError(message)
            raise _StoppedError
        path = f"{address.path}/api/json".lstrip("/")
        return await self._server.get(path, model, {"tree": tree})

    def _is_plainly_ours(self, job: _Job) -> bool:
        """Cloning the repository is not enough, since it may be another's library or dependency."""
        built_it = any(build.heads & build.checkouts(self._name).keys() for build in job.builds)
        return job.is_about_repo or built_it or self._is_linked(job.address)

    async def _reports_here(self, job: _Job) -> bool:
        """Say whether a job posts statuses on the repository, by the commits of its last builds."""
        for build in job.builds[:_BUILDS_TO_JUDGE_BY]:
            await self._read_statuses(build.heads or build.checkouts(self._name))
            if self._is_linked(job.address):
                return True
        return False

    def _commit(self, job: _Job, build: Build) -> str | None:
        """Return a build's commit, or None if it is unknown or not the repository's."""
        linked = self._linked.get(replace(job.address, number=build.number))
        if not job.is_about_repo and self._name not in build.repositories:
            # A build that cloned nothing may have failed in its checkout.
            cloned = any(self._name in each.repositories for each in job.builds)
            if build.repositories or not (cloned or linked):
                return None
        commits = build.commits(job.address, self._name)
        if len(commits) == 1:
            return commits.pop()
        return linked if not commits or linked in commits else None

    def _is_linked(self, job: Address) -> bool:
        return any(address.names == job.names for address in self._linked)

    async def _read_statuses(self, commits: Iterable[str]) -> None:
        for sha in commits:
            if self._leads is None or sha in self._asked or len(self._asked) >= _MAX_COMMITS_ASKED:
                continue
            self._asked.add(sha)
            try:
                links = await self._leads.status_links(sha)
            except UnavailableError as error:  # Jenkins's own listing may still be enough.
                self.problem, self._leads = error, None
                return
            addresses = (parse_link(self._server.url, link) for link in links)
            self._linked |= dict.fromkeys(filter(None, addresses), sha)
