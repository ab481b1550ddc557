"""Finds the copies of the history that this workflow uploaded. Any run can use their name."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from pydantic import AliasPath, AwareDatetime, Field

from bot.github.connection import Connection
from bot.github.payloads import Shape
from bot.models.errors import NotFoundError
from bot.models.repos import Repo

NAME = "warpwatch-history"
TRIGGERS = ("workflow_run", "schedule", "issue_comment", "status", "workflow_dispatch", "public")
"""The events of `deploy/warpwatch.yml`. None of them runs a pull request's copy of the workflow."""
MAX_RUN_LOOK_UPS = 10  # Each costs a call. There is one copy, or a few if deleting has failed.


class _Uploader(Shape):
    id: int
    head_repository_id: int | None = None
    head_branch: str | None = None


class Copy(Shape):
    id: int
    name: str
    size_in_bytes: int = 0
    expired: bool = False
    created_at: AwareDatetime
    workflow_run: _Uploader | None = None


class _Run(Shape):
    id: int
    path: str = ""
    event: str
    conclusion: str | None = None
    head_branch: str | None = None
    head_repository: int | None = Field(None, validation_alias=AliasPath("head_repository", "id"))
    created_at: AwareDatetime


@dataclass
class Copies:
    api: Connection
    repo: Repo
    workflow: str | None
    """The name of this workflow's file."""
    _trusted: dict[int, bool] = field(default_factory=dict)

    async def newest_first(self) -> AsyncIterator[Copy]:
        """Yield our copies. The first usually takes two calls, however many a fork has uploaded."""
        try:
            route = "/actions/artifacts{?name,per_page}"
            page = await self.api.page(route, Copy.under("artifacts"), name=NAME)
        except NotFoundError:
            return
        listed = _usable(page.content)
        likely = [each for each in listed if self._may_be_ours(each)]
        found = False
        for copy in likely[:MAX_RUN_LOOK_UPS]:
            if copy.workflow_run and await self._is_trusted(copy.workflow_run.id):
                found = True
                yield copy
        names_runs = all(each.workflow_run for each in listed)
        if not found and (page.following or likely[MAX_RUN_LOOK_UPS:] or not names_runs):
            async for copy in self._of_latest_runs():
                yield copy

    async def of_run(self, run: int) -> list[Copy]:
        route = "/actions/runs/{run}/artifacts{?name,per_page}"
        try:
            return _usable(await self.api.get(route, Copy.under("artifacts"), run=run, name=NAME))
        except NotFoundError:
            return []

    async def _of_latest_runs(self) -> AsyncIterator[Copy]:
        """Look in our own runs, for when others' artifacts have pushed ours off the first page.

        A fork can start runs of our file too, but not with our triggers, so the runs are listed by
        trigger.
        """
        runs = [run for event in TRIGGERS for run in await self._runs(event) if self._is_ours(run)]
        runs.sort(key=lambda run: (run.created_at, run.id), reverse=True)
        # A pass that succeeded has uploaded a copy, and one that failed or was stopped may have.
        unsure = [run for run in runs if run.conclusion in ("failure", "timed_out", None)]
        sure = [run for run in runs if run.conclusion == "success"]
        chosen = {run.id for run in (*unsure[:MAX_RUN_LOOK_UPS], *sure[:MAX_RUN_LOOK_UPS])}
        for run in runs:
            for copy in await self.of_run(run.id) if run.id in chosen else ():
                yield copy

    async def _runs(self, event: str) -> list[_Run]:
        route = "/actions/workflows/{file}/runs{?event,branch,per_page}"
        values = {"file": self.workflow, "event": event, "branch": self.repo.default_branch}
        try:
            return (
                await self.api.page(route, _Run.under("workflow_runs"), at=None, **values)
            ).content
        except NotFoundError:
            return []

    def _may_be_ours(self, copy: Copy) -> bool:
        """Rule out a fork's or a branch's artifact from the listing alone, which costs no call."""
        run = copy.workflow_run
        return (
            run is not None
            and run.head_repository_id in (None, self.repo.id)
            and run.head_branch in (None, self.repo.default_branch)
        )

    async def _is_trusted(self, run_id: int) -> bool:
        if run_id not in self._trusted:
            try:
                run = await self.api.get("/actions/runs/{run}", _Run.one, run=run_id)
            except NotFoundError:
                return False
            self._trusted[run_id] = self._is_ours(run)
        return self._trusted[run_id]

    def _is_ours(self, run: _Run) -> bool:
        return (
            run.path.partition("@")[0] == f".github/workflows/{self.workflow}"
            and run.event in TRIGGERS
            and run.head_repository == self.repo.id
            and run.head_branch == self.repo.default_branch
        )


def _usable(artifacts: list[Copy]) -> list[Copy]:
    copies = (each for each in artifacts if each.name == NAME and not each.expired)
    return sorted(copies, key=lambda each: (each.created_at, each.id), reverse=True)
