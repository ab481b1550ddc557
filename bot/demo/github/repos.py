"""A repository, on which a script pushes commits, opens pull requests and starts runs."""

from collections.abc import Iterable, Mapping

from bot.demo.github.clock import stamp
from bot.demo.github.git import Files
from bot.demo.github.issues import FakeIssue
from bot.demo.github.pulls import FakePull
from bot.demo.github.results import Result
from bot.demo.github.runs import FakeRun, RepoWithRuns, Rerun
from bot.demo.github.webhooks import Json
from bot.demo.github.world import MAINTAINER


class FakeRepo(RepoWithRuns):
    @property
    def issues(self) -> list[FakeIssue]:
        """The open and closed issues, oldest first, except those deleted or transferred."""
        issues = [each for each in self.threads.values() if isinstance(each, FakeIssue)]
        return [issue for issue in issues if not issue.deleted and issue.moved_to is None]

    @property
    def reruns(self) -> list[Rerun]:
        return [rerun for run in self.runs for rerun in run.reruns]

    @property
    def dispatches(self) -> list[FakeRun]:
        """The dispatched runs. They have `inputs`, and no jobs until they are played."""
        return [run for run in self.runs if run.event == "workflow_dispatch"]

    def push(self, branch: str | None = None, files: Files = (), *, by: str = MAINTAINER) -> str:
        """Add a commit to a branch, and return its hash."""
        return self.force_push(branch, files, onto=self.head(branch), by=by)

    def force_push(
        self, branch: str | None = None, files: Files = (), *, onto: str, by: str = MAINTAINER
    ) -> str:
        """Replace a branch's commits after `onto` with a new one. The old ones stay readable."""
        self.world.clock.tick()
        sha = self.git.commit((onto,), files, author=by)
        self.git.branches[branch or self.default_branch] = sha
        return sha

    async def open_pull(
        self,
        *,
        author: str = "author-1",
        fork: bool = False,
        files: Files = ("src/change.cu",),
        title: str = "Change a kernel",
        body: str = "",
        base: str | None = None,
        branch: str | None = None,
        draft: bool = False,
    ) -> FakePull:
        base = base or self.default_branch
        pull = FakePull(
            self, author=author, title=title, base=base, branch=branch, fork=fork, files=files
        )
        pull.draft, pull.body = draft, body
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
        run_name: str | None = None,
    ) -> FakeRun:
        """Start jobs on the head of a pull request or a branch, or on an earlier `sha` of it.

        On a pull request, `event="push"` runs a `pull-request/N` copy, and `event="merge_group"`
        a merge queue's trial.
        """
        run = FakeRun(self, target, workflow=workflow, event=event, sha=sha, run_name=run_name)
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
        run_name: str | None = None,
    ) -> FakeRun:
        """Play a whole run, with all its webhooks."""
        first = [name for name, result in results.items() if not result.needs]
        run = await self.start_run(
            target, first, workflow=workflow, event=event, sha=sha, run_name=run_name
        )
        await run.play(results)
        return run

    async def fail_to_start(self, target: FakePull | str, *, workflow: str = "CI") -> FakeRun:
        """End a run before its first job, as a mistake in its workflow file does."""
        run = FakeRun(self, target, workflow=workflow)
        await run.finish("startup_failure")
        return run

    async def hold_run(self, pull: FakePull, *, workflow: str = "CI") -> FakeRun:
        """Make a run that starts no job until a maintainer calls its `approve`."""
        run = FakeRun(self, pull, workflow=workflow)
        await run.finish("action_required")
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
        event = self.add_status(sha, context, state, target_url, description)
        await self.send("status", event, by)

    def add_status(
        self, sha: str, context: str, state: str, target_url: str | None, description: str | None
    ) -> Json:
        """Add a commit status without sending a webhook, and return its payload."""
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
        return status | event

    async def merge_group(self, action: str, run: FakeRun) -> None:
        """Send `checks_requested` or `destroyed` for a merge queue's trial commit."""
        group = {"head_sha": run.sha, "head_ref": f"refs/heads/{run.branch}"}
        await self.send("merge_group", {"action": action, "merge_group": group})

    async def set_private(self, private: bool) -> None:
        self.private = private
        await self.send("repository", {"action": "privatized" if private else "publicized"})

    async def rename(self, name: str) -> None:
        """Rename to `owner/name`, or transfer if the owner differs. The old name redirects."""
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
