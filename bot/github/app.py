"""The entry points to GitHub's API: as an App, or with a plain token."""

from abc import ABC, abstractmethod
from contextlib import suppress
from datetime import datetime
from functools import partial
from http import HTTPStatus

import aiohttp
from pydantic import AliasPath, AwareDatetime, Field

from bot.github.checks import CheckRuns, CommitStatuses
from bot.github.connection import Connection
from bot.github.credentials import AccessToken, AppKey, InstallationToken, PlainToken
from bot.github.deliveries import Deliveries
from bot.github.limits import Limits, Quota
from bot.github.payloads import Identified, RepoShape, Shape, UserShape
from bot.github.repo import Caches, RepoClient
from bot.github.transport import TIMEOUT_SECONDS, Transport
from bot.models.errors import NotFoundError, RefusedError
from bot.models.repos import NO_INSTALLATION, BeforeWrite, Repo, refuse_write

API_URL = "https://api.github.com"
WORKFLOW_LOGIN = "github-actions[bot]"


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


class GitHub(ABC):
    """GitHub's API. Make one per process, since it holds the tokens, caches and rate limits."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._caches = Caches()
        self._login: str | None = None
        self.clock = transport.clock
        self.is_enterprise_server = transport.api_url.rstrip("/").endswith("/api/v3")

    def repo(self, repo: Repo) -> RepoClient:
        connection = self._connection(repo.installation)
        return RepoClient(connection, repo, login=self.login, caches=self._caches)

    def quota(self, installation: int) -> Quota | None:
        """Return the primary rate limit, or None if GitHub has not reported it since its reset."""
        return self._connection(installation).limits.quota

    async def login(self) -> str:
        """Return the login that GitHub shows on our comments and issues."""
        if self._login is None:
            self._login = await self._ask_login()
        return self._login

    async def current(self, repo: Repo) -> Repo:
        """Fetch whichever repository now has this one's name, through the same installation."""
        return await _get_repo(self._connection(repo.installation), repo.name, repo.installation)

    @abstractmethod
    def checks(self, repo: Repo) -> CheckRuns | CommitStatuses: ...

    @abstractmethod
    async def find_repo(self, name: str) -> Repo: ...

    @abstractmethod
    async def date(self) -> datetime:
        """Return the time by GitHub's clock."""

    @abstractmethod
    async def _ask_login(self) -> str: ...

    @abstractmethod
    def _connection(self, installation: int) -> Connection: ...


class GitHubApp(GitHub):
    """GitHub as an App."""

    def __init__(
        self,
        session: aiohttp.ClientSession,
        *,
        app_id: int | str,
        private_key: str,
        api_url: str,
        before_write: BeforeWrite,
        timeout: float = TIMEOUT_SECONDS,
    ) -> None:
        super().__init__(Transport(session, api_url, timeout))
        self._app_id = str(app_id)
        key = AppKey(self._app_id, private_key, self.clock)
        self._api = Connection(self._transport, key, Limits(self.clock))
        self._before_write = before_write
        self._installations: dict[int, Connection] = {}
        self.deliveries = Deliveries(self._api)

    async def registration(self) -> AppDetails:
        return await self._api.get("/app", AppDetails.one)

    async def date(self) -> datetime:
        return await self._api.date("/app")

    async def _ask_login(self) -> str:
        return f"{(await self.registration()).slug}[bot]"

    async def find_repo(self, name: str) -> Repo:
        route = "/repos{/repo*}/installation"
        installation = await self._api.get(route, Identified.one, repo=_segments(name))
        return await _get_repo(self._connection(installation.id), name, installation.id)

    def checks(self, repo: Repo) -> CheckRuns:
        return CheckRuns(self.repo(repo).api, self._app_id)

    def forget_token(self, installation: int) -> None:
        if isinstance(token := self._connection(installation).credentials, InstallationToken):
            token.forget()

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

    async def _mint(self, installation: int) -> AccessToken:
        route = "/app/installations/{id}/access_tokens"
        try:
            return await self._api.write("POST", route, None, AccessToken.one, id=installation)
        except NotFoundError:
            # The caller would take a 404 to mean that the thing it asked for is missing.
            raise RefusedError(f"The App's installation {installation} is gone") from None


class _Viewer(Shape):
    login: str | None = Field(None, validation_alias=AliasPath("data", "viewer", "login"))


class GitHubToken(GitHub):
    """GitHub with a person's token or a workflow's, in place of an App."""

    def __init__(
        self,
        session: aiohttp.ClientSession,
        *,
        token: str,
        api_url: str,
        before_write: BeforeWrite = refuse_write,
    ) -> None:
        super().__init__(Transport(session, api_url))
        self._api = Connection(self._transport, PlainToken(token), Limits(self.clock), before_write)

    async def find_repo(self, name: str) -> Repo:
        return await _get_repo(self._api, name, NO_INSTALLATION)

    def checks(self, repo: Repo) -> CommitStatuses:
        return CommitStatuses(self.repo(repo).api)

    async def date(self) -> datetime:
        """Make no call, since a command with a token begins by looking its repository up."""
        return self.clock.now()

    async def _ask_login(self) -> str:
        try:
            return (await self._api.get("/user", UserShape.one)).login
        except RefusedError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
        # Only GraphQL tells a workflow's token, or any other App's, whose it is.
        url = self._transport.api_url.removesuffix("/v3") + "/graphql"
        viewer = _Viewer()
        with suppress(RefusedError):
            viewer = await self._api.write("POST", url, {"query": "{viewer{login}}"}, _Viewer.one)
        return (viewer.login or WORKFLOW_LOGIN).removesuffix("[bot]") + "[bot]"

    def _connection(self, installation: int) -> Connection:
        return self._api


async def _get_repo(api: Connection, name: str, installation: int) -> Repo:
    repo = await api.get("/repos{/repo*}", RepoShape.one, repo=_segments(name))
    return repo.value(installation)


def _segments(name: str) -> list[str]:
    segments = name.split("/")
    if len(segments) != 2 or not all(segment.strip(".") for segment in segments):
        raise NotFoundError(f"{name!r} is not a repository's name: write it as owner/name")
    return segments
