"""The entry points to GitHub's API: as an App, or with a plain token."""

from datetime import datetime
from functools import partial

import aiohttp
from pydantic import AliasPath, AwareDatetime, Field

from bot.github.connection import Connection
from bot.github.credentials import AppKey, InstallationToken, PlainToken
from bot.github.deliveries import Deliveries
from bot.github.limits import Limits, Quota
from bot.github.payloads import Identified, RepoShape, Shape, UserShape
from bot.github.repo import Caches, RepoClient
from bot.github.transport import TIMEOUT_SECONDS, Transport
from bot.models.errors import NotFoundError, RefusedError
from bot.models.repos import BeforeWrite, Repo

API_URL = "https://api.github.com"
NO_INSTALLATION = 0
"""The `Repo.installation` of a repository that was reached with a plain token."""


class AppDetails(Shape):
    """The App's registration on GitHub."""

    slug: str
    html_url: str = ""
    client_id: str | None = None
    permissions: dict[str, str] = Field(default_factory=dict)
    events: tuple[str, ...] = ()


class Installation(Shape):
    id: int
    login: str | None = Field(default=None, validation_alias=AliasPath("account", "login"))
    """The account that installed the App. An enterprise has no login."""
    permissions: dict[str, str] = Field(default_factory=dict)
    events: tuple[str, ...] = ()
    suspended_at: AwareDatetime | None = None
    html_url: str = ""
    """The installation's settings page."""


class _AccessToken(Shape):
    token: str = Field(repr=False)
    expires_at: AwareDatetime


class GitHubApp:
    """GitHub as an App. Make one per process, since it holds the tokens, caches and rate limits."""

    def __init__(
        self,
        session: aiohttp.ClientSession,
        *,
        app_id: int | str,
        private_key: str,
        api_url: str = API_URL,
        before_write: BeforeWrite,
        timeout: float = TIMEOUT_SECONDS,
    ) -> None:
        self._transport = Transport(session, api_url, timeout)
        self.clock = self._transport.clock
        key = AppKey(str(app_id), private_key, self.clock)
        self._api = Connection(self._transport, key, Limits(self.clock))
        self._before_write = before_write
        self._installations: dict[int, Connection] = {}
        self._caches = Caches()
        self._login: str | None = None
        self.is_enterprise_server = api_url.rstrip("/").endswith("/api/v3")
        self.deliveries = Deliveries(self._api)

    def repo(self, repo: Repo) -> RepoClient:
        connection = self._connection(repo.installation)
        return RepoClient(connection, repo, login=self.login, caches=self._caches)

    def quota(self, installation: int) -> Quota | None:
        """Return the primary rate limit, or None if GitHub has not reported it since its reset."""
        return self._connection(installation).limits.quota

    async def registration(self) -> AppDetails:
        return await self._api.get("/app", AppDetails.one)

    async def date(self) -> datetime:
        return await self._api.date("/app")

    async def login(self) -> str:
        """Return the login that GitHub shows on our comments and issues."""
        if self._login is None:
            self._login = f"{(await self.registration()).slug}[bot]"
        return self._login

    async def find_repo(self, name: str) -> Repo:
        route = "/repos{/repo*}/installation"
        installation = await self._api.get(route, Identified.one, repo=_segments(name))
        return await _get_repo(self._connection(installation.id), name, installation.id)

    async def current(self, repo: Repo) -> Repo:
        """Fetch whichever repository now has this one's name, through the same installation."""
        return await _get_repo(self._connection(repo.installation), repo.name, repo.installation)

    async def installations(self) -> list[Installation]:
        return await self._api.collect("/app/installations{?per_page}", Installation.many)

    async def repositories(self, installation: int) -> list[Repo]:
        repos = await self._connection(installation).collect(
            "/installation/repositories{?per_page}", RepoShape.under("repositories")
        )
        return [repo.value(installation) for repo in repos]

    def _connection(self, installation: int) -> Connection:
        if installation not in self._installations:
            self._installations[installation] = Connection(
                self._transport,
                InstallationToken(partial(self._mint, installation), self.clock),
                Limits(self.clock),
                self._before_write,
            )
        return self._installations[installation]

    async def _mint(self, installation: int) -> tuple[str, float]:
        route = "/app/installations/{id}/access_tokens"
        try:
            minted = await self._api.write("POST", route, None, _AccessToken.one, id=installation)
        except NotFoundError:
            # The caller would take a 404 to mean that the thing it asked for is missing.
            raise RefusedError(f"The App's installation {installation} is gone") from None
        return minted.token, minted.expires_at.timestamp()


class GitHubToken:
    """GitHub with a plain token in place of an App, for commands that only read."""

    def __init__(self, session: aiohttp.ClientSession, *, token: str, api_url: str) -> None:
        transport = Transport(session, api_url)
        self._api = Connection(transport, PlainToken(token), Limits(transport.clock))
        self._caches = Caches()

    def repo(self, repo: Repo) -> RepoClient:
        return RepoClient(self._api, repo, login=self.login, caches=self._caches)

    async def login(self) -> str:
        return (await self._api.get("/user", UserShape.one)).login

    async def find_repo(self, name: str) -> Repo:
        return await _get_repo(self._api, name, NO_INSTALLATION)


async def _get_repo(api: Connection, name: str, installation: int) -> Repo:
    repo = await api.get("/repos{/repo*}", RepoShape.one, repo=_segments(name))
    return repo.value(installation)


def _segments(name: str) -> list[str]:
    segments = name.split("/")
    if len(segments) != 2 or not all(segment.strip(".") for segment in segments):
        raise NotFoundError(f"{name!r} is not a repository's name: write it as owner/name")
    return segments
