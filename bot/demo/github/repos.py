"""A repository: where a script starts things."""

import zlib
from collections.abc import Iterable, Mapping

from bot.demo.github.clock import stamp
from bot.demo.github.git import Files, Git
from bot.demo.github.issues import FakeComment, FakeIssue, Thread
from bot.demo.github.jobs import FakeJob
from bot.demo.github.pulls import FakePull
from bot.demo.github.results import Result
from bot.demo.github.runs import FakeRun, Rerun
from bot.demo.github.webhooks import Json
from bot.demo.github.world import MAINTAINER, World
from bot.models.repos import Repo


class FakeRepo:
    def __init__(
        self,
        world: World,
        name: str,
        *,
        files: Files,
        installation: int,
        private: bool,
        default_branch: str,
    ) -> None:
        self.world = world
        self.id = world.new_id()
        self.name = name
        self.former_names: list[str] = []
        self.installation = installation
        self.installed = True
        self.private = private
        self.default_branch = default_branch
        self.has_issues = True
        self.permissions = {MAINTAINER: "admin"}
        """Login to role. Anyone else may read, unless the repository is private."""
        self.git = Git(self.id)
        self.git.branches[default_branch] = self.git.commit((), files)
        self.threads: dict[int, Thread] = {}
        self.comments: dict[int, FakeComment] = {}
        self.runs: list[FakeRun] = []
        self.jobs: dict[int, FakeJob] = {}
        self.statuses: dict[str, list[Json]] = {}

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
        """The value that the bot would hold for it."""
        return Repo(
            id=self.id,
            installation=self.installation,
            name=self.name,
            default_branch=self.default_branch,
            private=self.private,
            url=self.url,
        )

    @property
    def pulls(self) -> list[FakePull]:
        return [each for each in self.threads.values() if isinstance(each, FakePull)]

    @property
    def issues(self) -> list[FakeIssue]:
        """Open and closed, oldest first, less those deleted or transferred."""
        issues = [each for each in self.threads.values() if isinstance(each, FakeIssue)]
        return [issue for issue in issues if not issue.deleted and issue.moved_to is None]

    @property
    def reruns(self) -> list[Rerun]:
        return [rerun for run in self.runs for rerun in run.reruns]

    @property
    def dispatches(self) -> list[FakeRun]:
        """Runs started through the API have `inputs`, and no jobs until they are played."""
        return [run for run in self.runs if run.event == "workflow_dispatch"]

    def head(self, branch: str | None = None) -> str:
        """A branch that does not exist yet is cut from the default one."""
        branches = self.git.branches
        return branches.setdefault(branch or self.default_branch, branches[self.default_branch])

    def push(self, branch: str | None = None, files: Files = ()) -> str:
        """Add a commit to a branch, and give its hash."""
        self.world.clock.tick()
        sha = self.git.commit((self.head(branch),), files)
        self.git.branches[branch or self.default_branch] = sha
        return sha

    async def open_pull(
        self,
        *,
        author: str = "author-1",
        fork: bool = False,
        files: Files = ("src/change.cu",),
        title: str = "Change a kernel",
        base: str | None = None,
        branch: str | None = None,
    ) -> FakePull:
        base = base or self.default_branch
        pull = FakePull(
            self, author=author, title=title, base=base, branch=branch, fork=fork, files=files
        )
        await self.send("pull_request", pull.event("opened"), author)
        return pull

    async def open_issue(self, title: str, body: str = "", *, by: str = MAINTAINER) -> FakeIssue:
        issue = FakeIssue(self, author=by, title=title, body=body)
        await self.send("issues", issue.event("opened"), by)
        return issue

    async def start_run(
        self,
        target: FakePull | str,
        jobs: Iterable[str],
        *,
        workflow: str = "CI",
        event: str | None = None,
        sha: str | None = None,
    ) -> FakeRun:
        """Start jobs on the head of a pull request or a branch, or on an earlier `sha` of it.

        On a pull request, `event="push"` runs a `pull-request/N` copy, and `event="merge_group"`
        a merge queue's trial.
        """
        run = FakeRun(self, target, workflow=workflow, event=event, sha=sha)
        await run.start(jobs)
        return run

    async def run(
        self,
        target: FakePull | str,
        results: Mapping[str, Result],
        *,
        workflow: str = "CI",
        event: str | None = None,
        sha: str | None = None,
    ) -> FakeRun:
        """Play a whole run, with all its webhooks."""
        run = await self.start_run(target, results, workflow=workflow, event=event, sha=sha)
        await run.play(results)
        return run

    async def status(
        self,
        sha: str,
        context: str,
        state: str,
        target_url: str | None = None,
        description: str | None = None,
        *,
        by: str = "ci-service",
    ) -> None:
        """Post a commit status, as Jenkins or Buildkite would."""
        now = stamp(self.world.clock.tick())
        status = {
            "id": self.world.new_id(),
            "context": context,
            "state": state,
            "target_url": target_url,
            "description": description,
            "created_at": now,
            "updated_at": now,
        }
        self.statuses.setdefault(sha, []).insert(0, status)
        heads = [name for name, head in self.git.branches.items() if head == sha]
        branches = [{"name": name, "commit": {"sha": sha}} for name in heads[:10]]
        event = {"sha": sha, "name": self.name, "commit": {"sha": sha}, "branches": branches}
        await self.send("status", status | event, by)

    async def rename(self, name: str) -> None:
        """To a new `owner/name`; another owner makes it a transfer. The old name redirects."""
        owner, short_name = self.owner, self.short_name
        self.former_names.append(self.name)
        self.name = name
        event: Json = {
            "action": "renamed",
            "changes": {"repository": {"name": {"from": short_name}}},
        }
        if owner != self.owner:
            former = {"from": {"user": self.world.user(owner)}}
            event = {"action": "transferred", "changes": {"owner": former}}
        await self.send("repository", event)

    async def send(self, event: str, payload: Json, sender: str = MAINTAINER) -> None:
        """Send a webhook about this repository, and wait for its answer."""
        if self.installed:
            await self.world.webhooks.send(event, payload | self._envelope(sender))

    def send_soon(self, event: str, payload: Json) -> None:
        """Send a webhook about something that the App has done."""
        self.world.webhooks.send_soon(event, payload | self._envelope(self.world.app.login))

    def workflow_id(self, file: str) -> int:
        return zlib.crc32(f"{self.id}/{file}".encode())

    def brief_json(self) -> Json:
        """All that an installation's events say of it."""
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
