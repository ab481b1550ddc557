"""Pull requests, from a branch or a fork."""

from bot.demo.github.clock import stamp
from bot.demo.github.git import Files
from bot.demo.github.issues import RepoWithThreads, Thread
from bot.demo.github.webhooks import Json
from bot.demo.github.world import MAINTAINER

REPORT_MARKER = "<!-- warpwatch:report -->"


class FakePull(Thread):
    _page = "pull"
    webhook = "pull_request"

    def __init__(
        self,
        repo: RepoWithThreads,
        *,
        author: str,
        title: str,
        base: str,
        branch: str | None,
        fork: bool,
        files: Files,
    ) -> None:
        super().__init__(repo, author=author, title=title, body="")
        self.base = base
        self.branch = branch or f"change-{self.number}"
        self.fork = fork
        self.fork_deleted = False
        self.draft = False
        self.merge_sha: str | None = None
        # A branch that exists already brings its commits along.
        start = self.branch if not fork and self.branch in repo.git.branches else base
        self._commit((repo.head(start),), files)

    @property
    def report(self) -> str | None:
        """The body of the App's report, or None. A second report is an error."""
        reports = [each.body for each in self.bot_comments if REPORT_MARKER in each.body]
        if len(reports) > 1:
            raise AssertionError(f"#{self.number} has {len(reports)} reports")
        return reports[0] if reports else None

    @property
    def changes(self) -> dict[str, bytes | None]:
        return self.repo.git.changes(self.base_sha, self.sha)

    @property
    def merged_at(self) -> str | None:
        return stamp(self.closed_at) if self.merge_sha else None

    @property
    def head_label(self) -> str:
        return f"{self.author if self.fork else self.repo.owner}:{self.branch}"

    async def push(self, files: Files = ()) -> str:
        """Add a commit, and return its hash."""
        return await self._synchronize((self.sha,), files)

    async def update_branch(self) -> str:
        """Merge the base branch into the pull request, and return the new head."""
        return await self._synchronize((self.repo.head(self.base), self.sha), self.changes)

    async def force_push(self, files: Files | None = None) -> str:
        """Replace the commits with one on the base's tip, by default of the same changes."""
        changes = self.changes if files is None else files
        return await self._synchronize((self.repo.head(self.base),), changes)

    async def merge(self, *, squash: bool = False) -> str:
        """Merge the pull request, and return the base branch's new head."""
        git, tip = self.repo.git, self.repo.head(self.base)
        self.merge_sha = git.commit((tip,) if squash else (tip, self.sha), self.changes, self.title)
        git.branches[self.base] = self.merge_sha
        await self.close()
        return self.merge_sha

    async def close(self) -> None:
        self.set_state("closed")
        await self.repo.send("pull_request", self.event("closed"), MAINTAINER)

    async def reopen(self) -> None:
        self.set_state("open")
        await self.repo.send("pull_request", self.event("reopened"), self.author)

    async def describe(self, body: str) -> None:
        self.body, self.updated_at = body, self.repo.world.clock.tick()
        await self.repo.send("pull_request", self.event("edited"), self.author)

    async def set_draft(self, *, draft: bool) -> None:
        self.draft, self.updated_at = draft, self.repo.world.clock.tick()
        action = "converted_to_draft" if draft else "ready_for_review"
        await self.repo.send("pull_request", self.event(action), self.author)

    def event(self, action: str) -> Json:
        return {"action": action, "number": self.number, "pull_request": self.json()}

    def head_repo_json(self) -> Json | None:
        if self.fork_deleted:
            return None
        return self.repo.fork_json(self.author) if self.fork else self.repo.json()

    def issue_json(self) -> Json:
        link = {"url": f"{self.repo.api_url}/pulls/{self.number}", "html_url": self.url}
        return super().issue_json() | {"pull_request": link | {"merged_at": self.merged_at}}

    def listed_json(self) -> Json:
        return self.common_json() | {
            "url": f"{self.repo.api_url}/pulls/{self.number}",
            "draft": self.draft,
            "merged_at": self.merged_at,
            # Before the merge, this names a trial merge.
            "merge_commit_sha": self.merge_sha or self.sha[::-1],
            "head": {
                "label": self.head_label,
                "ref": self.branch,
                "sha": self.sha,
                "repo": self.head_repo_json(),
            },
            "base": {"ref": self.base, "sha": self.base_sha, "repo": self.repo.json()},
        }

    def json(self) -> Json:
        return self.listed_json() | {"merged": self.merge_sha is not None}

    def linked_json(self) -> Json:
        """Return the short form that a run's `pull_requests` lists."""
        repo = {"id": self.repo.id, "url": self.repo.api_url, "name": self.repo.short_name}
        return {
            "id": self.id,
            "number": self.number,
            "url": f"{self.repo.api_url}/pulls/{self.number}",
            "head": {"ref": self.branch, "sha": self.sha, "repo": repo},
            "base": {"ref": self.base, "sha": self.base_sha, "repo": repo},
        }

    def _commit(self, parents: tuple[str, ...], files: Files) -> None:
        self.sha = self.repo.git.commit(parents, files, author=self.author)
        # GitHub looks at the base's tip at each push, and not as the base moves.
        self.base_sha = self.repo.head(self.base)
        self.updated_at = self.repo.world.clock.tick()
        if not self.fork:
            self.repo.git.branches[self.branch] = self.sha

    async def _synchronize(self, parents: tuple[str, ...], files: Files) -> str:
        before = self.sha
        self._commit(parents, files)
        event = self.event("synchronize") | {"before": before, "after": self.sha}
        await self.repo.send("pull_request", event, self.author)
        return self.sha
