"""The stand-in for GitHub, with one loopback server for the API and one for file storage."""

from typing import Self

from aiohttp import web

from bot.demo.github.auth import private_key
from bot.demo.github.faults import Call
from bot.demo.github.gateway import api_application
from bot.demo.github.git import Files
from bot.demo.github.repos import FakeRepo
from bot.demo.github.state import GitHubState
from bot.demo.github.webhooks import Json
from bot.demo.github.world import MAINTAINER
from bot.demo.loopback import Loopback

INSTALLATION = 1001


class FakeGitHub(GitHubState):
    """A local GitHub, used with `async with`."""

    def __init__(
        self,
        *,
        web_url: str = "https://github.com",
        api_path: str = "",
        rate_limit: int = 5000,
        clock_ahead: float = 0,
    ) -> None:
        """`web_url` only appears in links. `api_path` is `/api/v3` on an Enterprise Server.

        `clock_ahead` is how many seconds GitHub's clock is ahead of this machine's.
        """
        super().__init__(web_url=web_url, rate_limit=rate_limit, clock_ahead=clock_ahead)
        self.world.is_enterprise_server = api_path == "/api/v3"
        self.private_key = private_key()
        self.application = api_application(self, api_path)
        """The API's application. A test can add routes to it before the server starts."""
        self._api_path = api_path
        self._loopback = Loopback()

    async def __aenter__(self) -> Self:
        storage = web.Application()
        storage.router.add_get("/blobs/{name}", self.storage.handle)
        self.storage.url = await self._loopback.serve(storage)
        self.world.api_url = await self._loopback.serve(self.application) + self._api_path
        return self

    async def __aexit__(self, *_: object) -> None:
        self.faults.clear()
        self.storage.faults.clear()
        await self._loopback.close()
        await self.webhooks.close()

    @property
    def api_url(self) -> str:
        return self.world.api_url

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point Warpwatch here."""
        return {
            "GITHUB_API_URL": self.api_url,
            "GITHUB_APP_ID": str(self.app.id),
            "GITHUB_PRIVATE_KEY": self.private_key,
            "GITHUB_WEBHOOK_SECRET": self.webhooks.secret,
        }

    @property
    def writes(self) -> list[Call]:
        return [call for call in self.calls if call.is_write]

    def add_repo(
        self,
        name: str = "acme/gpulib",
        *,
        files: Files = ("README.md",),
        installation: int = INSTALLATION,
        private: bool = False,
        default_branch: str = "main",
    ) -> FakeRepo:
        """Add a repository that already has the App. Only `install` sends a webhook for that."""
        repo = FakeRepo(
            world=self.world,
            name=name,
            files=files,
            installation=installation,
            private=private,
            default_branch=default_branch,
        )
        self.repos.append(repo)
        return repo

    async def install(self, installation: int = INSTALLATION) -> None:
        """Announce an installation, with all the repositories that were added under it."""
        await self._set_installation(installation, "created")

    async def uninstall(self, installation: int = INSTALLATION) -> None:
        self.auth.expire_tokens(installation)
        await self._set_installation(installation, "deleted")

    async def accept_permissions(self, repo: FakeRepo) -> None:
        """Announce that the owner of a repository has accepted the App's present permissions."""
        event = {"action": "new_permissions_accepted"} | self._envelope(repo)
        await self.webhooks.send("installation", event)

    async def grant(self, repo: FakeRepo) -> None:
        """Add one repository to its installation."""
        await self._set_access(repo, "added")

    async def revoke(self, repo: FakeRepo) -> None:
        """Take one repository out of its installation."""
        await self._set_access(repo, "removed")

    async def _set_installation(self, installation: int, action: str) -> None:
        repos = [repo for repo in self.repos if repo.installation == installation]
        for repo in repos:
            repo.installed = action == "created"
        event = {"action": action, "repositories": [repo.brief_json() for repo in repos]}
        await self.webhooks.send("installation", event | self._envelope(repos[0]))

    async def _set_access(self, repo: FakeRepo, action: str) -> None:
        repo.installed = action == "added"
        event: Json = {
            "action": action,
            "repository_selection": "selected",
            "repositories_added": [repo.brief_json()] if repo.installed else [],
            "repositories_removed": [] if repo.installed else [repo.brief_json()],
        }
        await self.webhooks.send("installation_repositories", event | self._envelope(repo))

    def _envelope(self, repo: FakeRepo) -> Json:
        return {
            "installation": self.world.installation_json(repo.installation, repo.owner),
            "sender": self.world.user(MAINTAINER),
        }
