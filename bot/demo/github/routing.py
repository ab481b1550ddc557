"""The requests, responses and routes that the API's endpoints are written with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from yarl import URL

from bot.demo.github.auth import PERSON, WORKFLOW
from bot.demo.github.faults import DEFAULT_PAGE_SIZE
from bot.demo.github.repos import FakeRepo
from bot.demo.github.state import GitHubState
from bot.demo.github.webhooks import Json
from bot.demo.github.world import MAINTAINER, RefusalError

T = TypeVar("T")

MAX_PAGE_SIZE = 100


@dataclass
class ApiResponse:
    data: object = None
    """The body, as a JSON value or as bytes to send unchanged."""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(kw_only=True)
class ApiRequest:
    """A request whose credentials have been accepted."""

    github: GitHubState
    url: URL
    path: Mapping[str, str]
    accept: str
    body: Json
    installation: int | None
    """The installation whose token was sent, or None for the App's own JWT."""

    @property
    def login(self) -> str:
        """Whose name GitHub shows on what this request writes."""
        logins: dict[int | None, str] = {PERSON: MAINTAINER, WORKFLOW: "github-actions[bot]"}
        return logins.get(self.installation, self.github.app.login)

    @property
    def query(self) -> Mapping[str, str]:
        return self.url.query

    @property
    def page_size(self) -> int:
        return min(int(self.query.get("per_page", DEFAULT_PAGE_SIZE)), MAX_PAGE_SIZE)

    def number(self, name: str) -> int:
        if not self.path[name].isdecimal():
            raise RefusalError(404)
        return int(self.path[name])

    def page(
        self,
        entries: Sequence[T],
        show: Callable[[T], Any],
        *,
        key: str | None = None,
        total: int | None = None,
    ) -> ApiResponse:
        """Return one page of a list, either bare or under `key` beside its total count."""
        number, size = int(self.query.get("page", 1)), self.page_size
        shown = [show(entry) for entry in entries[(number - 1) * size : number * size]]
        response = ApiResponse({"total_count": total or len(entries), key: shown} if key else shown)
        if number * size < len(entries):
            following = self.url.update_query(page=number + 1)
            last = self.url.update_query(page=-(-len(entries) // size))
            response.headers["Link"] = f'<{following}>; rel="next", <{last}>; rel="last"'
        return response


def found(thing: T | None) -> T:
    if thing is None:
        raise RefusalError(404)
    return thing


Endpoint = Callable[[ApiRequest], ApiResponse]
RepoEndpoint = Callable[[ApiRequest, FakeRepo], ApiResponse]


@dataclass(frozen=True, kw_only=True)
class Route:
    method: str
    path: str
    endpoint: Endpoint
    as_app: bool
    """Whether the route takes the App's JWT instead of a token."""


class Routes(list[Route]):
    def add(self, method: str, path: str, *, as_app: bool) -> Callable[[Endpoint], Endpoint]:
        def register(endpoint: Endpoint) -> Endpoint:
            self.append(Route(method=method, path=path, endpoint=endpoint, as_app=as_app))
            return endpoint

        return register

    def repo(
        self, method: str, path: str, needs: str | None
    ) -> Callable[[RepoEndpoint], RepoEndpoint]:
        """Add an endpoint under a repository. It `needs` an App permission, or the JWT if None."""

        def register(endpoint: RepoEndpoint) -> RepoEndpoint:
            def within(request: ApiRequest) -> ApiResponse:
                repo = _repo(request, method)
                granted = request.github.app.permissions.get(needs or "")
                if needs and (granted is None or (method != "GET" and granted != "write")):
                    raise RefusalError(403, "Resource not accessible by integration")
                return endpoint(request, repo)

            for prefix in ("/repos/{owner}/{repo}", "/repositories/{repo_id}"):
                self.add(method, prefix + path, as_app=needs is None)(within)
            return endpoint

        return register


def _repo(request: ApiRequest, method: str) -> FakeRepo:
    visible = request.github.visible_to(request.installation)
    if method == "GET" and request.installation is not None:  # Any token reads a public repository.
        visible = [repo for repo in request.github.repos if repo in visible or not repo.private]
    if "repo_id" in request.path:
        return found(next((repo for repo in visible if repo.id == request.number("repo_id")), None))
    name = f"{request.path['owner']}/{request.path['repo']}"
    if current := [repo for repo in visible if repo.name.lower() == name.lower()]:
        return current[0]
    renamed = found(next((repo for repo in visible if name in repo.former_names), None))
    location = str(request.url).replace(f"/repos/{name}", f"/repositories/{renamed.id}", 1)
    raise RefusalError(301 if method == "GET" else 307, "Moved Permanently", location=location)
