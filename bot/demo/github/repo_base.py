"""A repository's identity, commits and webhooks, which its issues and runs build on."""

import zlib
from dataclasses import InitVar, dataclass, field

from bot.demo.github.checks import FakeCheck
from bot.demo.github.git import Files, Git
from bot.demo.github.webhooks import Json
from bot.demo.github.world import MAINTAINER, World
from bot.models.repos import Repo


@dataclass(kw_only=True, eq=False, repr=False)
class RepoBase:
    world: World
    name: str
    files: InitVar[Files]
    installation: int
    private: bool
    default_branch: str
    former_names: list[str] = field(default_factory=list)
    installed: bool = True
    has_issues: bool = True
    permissions: dict[str, str] = field(default_factory=lambda: {MAINTAINER: "admin"})
    """Each login's role. Anyone else may read, unless the repository is private."""
    protected: list[str] = field(default_factory=lambda: ["release/*"])
    """Globs of the protected branches."""
    statuses: dict[str, list[Json]] = field(default_factory=dict)
    checks: list[FakeCheck] = field(default_factory=list)

    def __post_init__(self, files: Files) -> None:
        self.id = self.world.new_id()
        self.git = Git(self.id, lambda: self.world.clock.now)
        self.git.branches[self.default_branch] = self.git.commit((), files)

    def __repr__(self) -> str:
        return f"<{self.name}>"

    @property
    def owner(self) -> str:
        return self.name.partition("/")[0]

    @property
    def short_name(self) -> str:
        return self.name.partition("/")[2]

    @property
    def url(self) -> str:
        return f"{self.world.web_url}/{self.name}"

    @property
    def api_url(self) -> str:
        return f"{self.world.api_url}/repos/{self.name}"

    @property
    def model(self) -> Repo:
        """The `Repo` that the bot would hold for this repository."""
        return Repo(
            id=self.id,
            installation=self.installation,
            name=self.name,
            default_branch=self.default_branch,
            private=self.private,
            url=self.url,
        )

    def head(self, branch: str | None = None) -> str:
        """Return a branch's head. A branch that does not exist yet starts from the default one."""
        branches = self.git.branches
        return branches.setdefault(branch or self.default_branch, branches[self.default_branch])

    async def send(self, event: str, payload: Json, sender: str = MAINTAINER) -> None:
        """Send a webhook about this repository, and wait for its answer."""
        if self.installed:
            await self.world.webhooks.send(event, payload | self._envelope(sender))

    def check(self, sha: str) -> FakeCheck | None:
        """Return the App's latest check run on a commit, which is the one that counts."""
        return next((each for each in reversed(self.checks) if each.sha == sha), None)

    def send_soon(self, event: str, payload: Json) -> None:
        """Send a webhook about something that the App has done."""
        self.world.webhooks.send_soon(event, payload | self._envelope(self.world.app.login))

    def workflow_id(self, file: str) -> int:
        return zlib.crc32(f"{self.id}/{file}".encode())

    def brief_json(self) -> Json:
        """Return the few fields that an installation's webhooks give for a repository."""
        return {
            "id": self.id,
            "node_id": f"R_{self.id}",
            "name": self.short_name,
            "full_name": self.name,
            "private": self.private,
        }

    def json(self) -> Json:
        return self.brief_json() | {
            "owner": self.world.user(self.owner),
            "url": self.api_url,
            "html_url": self.url,
            "fork": False,
            "default_branch": self.default_branch,
            "has_issues": self.has_issues,
        }

    def fork_json(self, owner: str) -> Json:
        name = f"{owner}/{self.short_name}"
        return self.json() | {
            "id": zlib.crc32(f"{self.id}/{owner}".encode()),
            "full_name": name,
            "owner": self.world.user(owner),
            "url": f"{self.world.api_url}/repos/{name}",
            "html_url": f"{self.world.web_url}/{name}",
            "fork": True,
        }

    def _envelope(self, sender: str) -> Json:
        return {
            "repository": self.json(),
            "installation": {"id": self.installation, "node_id": f"I_{self.installation}"},
            "sender": self.world.user(sender),
        }
