"""The client for one repository."""

from collections.abc import Awaitable, Callable, Mapping
from enum import StrEnum
from http import HTTPStatus

from cachetools import TTLCache

from bot.github.branches import BranchCache, Branches
from bot.github.code import Code, CodeCache
from bot.github.comments import Comments
from bot.github.connection import Connection
from bot.github.issues import Issues
from bot.github.payloads import Shape
from bot.github.pulls import Pulls
from bot.models.errors import NotFoundError, RefusedError
from bot.models.repos import Repo

# A minute absorbs a flood of commands, and someone who loses access soon loses it here too.
PERMISSION_SECONDS = 60
CACHED_PERMISSIONS = 4096


class Permission(StrEnum):
    """A person's access to a repository. GitHub reports `maintain` as write, `triage` as read."""

    NONE = "none"
    READ = "read"
    WRITE = "write"
    ADMIN = "admin"

    @property
    def can_read(self) -> bool:
        return self is not Permission.NONE

    @property
    def can_write(self) -> bool:
        return self in (Permission.WRITE, Permission.ADMIN)


class _Access(Shape):
    permission: Permission


class _Dispatched(Shape):
    workflow_run_id: int | None = None


class Caches:
    """The caches that all `RepoClient`s share."""

    def __init__(self) -> None:
        self.code = CodeCache()
        self.branches = BranchCache()
        self.permissions: TTLCache[tuple[int, str], Permission] = TTLCache(
            CACHED_PERMISSIONS, PERMISSION_SECONDS
        )


class RepoClient:
    """One repository's API. It is cheap to make, and raises only the errors of `models.errors`."""

    def __init__(
        self,
        connection: Connection,
        repo: Repo,
        *,
        login: Callable[[], Awaitable[str]],
        caches: Caches,
    ) -> None:
        self.repo = repo
        self.api = connection.within(repo)
        self.pulls = Pulls(self.api)
        self.comments = Comments(self.api, login)
        self.issues = Issues(self.api, login)
        self.code = Code(self.api, repo, caches.code)
        self.branches = Branches(self.api, repo, caches.branches)
        self._permissions = caches.permissions

    async def permission(self, login: str) -> Permission:
        key = (self.repo.id, login.lower())
        if (permission := self._permissions.get(key)) is None:
            route = "/collaborators/{login}/permission"
            try:
                permission = (await self.api.get(route, _Access.one, login=login)).permission
            except NotFoundError:
                permission = Permission.NONE
            self._permissions[key] = permission
        return permission

    async def dispatch(self, workflow: str, ref: str, inputs: Mapping[str, str]) -> str | None:
        """Start a workflow on a branch or tag, and return the run's id if GitHub reports it."""
        body = {"ref": ref, "inputs": dict(inputs)}
        try:
            return await self._dispatch(workflow, {**body, "return_run_details": True})
        except RefusedError as error:
            if error.status not in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY):
                raise
        # An Enterprise Server refuses that key. A refused request has started nothing.
        return await self._dispatch(workflow, body)

    async def _dispatch(self, workflow: str, body: object) -> str | None:
        route = "/actions/workflows/{workflow}/dispatches"
        started = await self.api.write(
            "POST", route, body, lambda data: _Dispatched.one(data or {}), workflow=workflow
        )
        return None if started.workflow_run_id is None else str(started.workflow_run_id)
