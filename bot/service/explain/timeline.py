"""Lists where a branch's results around one commit may be, nearest first."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

from bot.ci.actions.payloads import SYSTEM
from bot.ci.actions.search import Filter
from bot.github.commits import ListedCommit, ancestors, successors
from bot.history.tables import RunRow
from bot.models.runs import Outcome, Run, Trigger
from bot.service.commits import COMPARE_SECONDS
from bot.service.explain.inquiry import Inquiry
from bot.service.explain.recorder import Focus, Visit
from bot.service.optional import optional

Stop = Run | str
"""A run on GitHub Actions, or a commit whose statuses may name builds on another CI system."""


@dataclass(frozen=True, kw_only=True)
class Point:
    """A commit of a branch, and a moment when it was the tip, if that is known."""

    branch: str
    sha: str | None
    at: datetime
    is_exact: bool = True


@dataclass(frozen=True, kw_only=True)
class Sides:
    before: Sequence[Stop]
    """The stops at the commit, and then the earlier ones."""
    after: Sequence[Stop]
    in_commit_order: bool = True
    """False if the stops could only be ordered by when they ran."""


@dataclass
class Timelines:
    """Lists a branch's runs or commits, and remembers what it has listed."""

    inquiry: Inquiry
    _commits: dict[tuple[str, ...], list[ListedCommit]] = field(default_factory=dict)

    async def sides(self, like: Run, point: Point) -> Sides:
        """Return the stops of the workflow that `like` is a run of."""
        if like.ref.system != SYSTEM:
            return await self._commits_around(point)
        runs = await self.runs(like.workflow_file, point)
        at = max((run for run in runs if run.sha == point.sha), key=_created, default=None)
        earlier = [] if at or not runs else await self._ancestors(point.sha)
        order = {commit.sha: index for index, commit in enumerate(earlier)}
        landed = at.created_at if at else (earlier[0].at if earlier else None) or point.at
        before = [run for run in runs if run.sha in order or run.created_at <= landed]
        before.sort(key=lambda run: (run.sha != point.sha, order.get(run.sha, len(order))))
        after = [run for run in reversed(runs) if run not in before]
        return Sides(before=before, after=after, in_commit_order=bool(at or earlier))

    async def latest(self, like: Run, point: Point) -> Sequence[Stop]:
        """Return the stops at the branch's tip, newest first."""
        if like.ref.system != SYSTEM:
            return [commit.sha for commit in await self._ancestors(point.branch)]
        return await self.runs(like.workflow_file, point)

    async def runs(self, workflow: str | None, point: Point, event: str | None = None) -> list[Run]:
        """Return the branch's runs around a point and at its tip, newest first."""
        wanted = Filter(workflow=workflow, branch=point.branch, event=event)
        newest = await self.inquiry.page(wanted)
        at = point.at if newest.is_whole else await self.moment_of(point, newest.runs)
        return [run for run in await self.inquiry.around(wanted, at) if is_on(run, point.branch)]

    async def visit(self, stop: Stop, like: Run, focus: Focus) -> list[Visit]:
        recorder = self.inquiry.recorder
        if isinstance(stop, Run):
            return [await recorder.visit(stop, focus)]
        builds = await recorder.builds_of(stop)
        ours = (run for run in builds if run.trigger is Trigger.BRANCH)
        # A build that passed is only a flip if the job was looked at in the earlier ones too.
        focus = replace(focus, failures_only=False)
        return [await recorder.visit(r, focus) for r in ours if r.ref.system == like.ref.system]

    async def moment_of(self, point: Point, listed: Sequence[Run]) -> datetime:
        """Say when a commit landed. For a build of the head, that may be long before it ran."""
        if point.is_exact or point.sha is None:
            return point.at
        own = [run for run in listed if run.sha == point.sha]
        own = own or (await self.inquiry.page(Filter(head_sha=point.sha))).runs
        if own := [run for run in own if is_on(run, point.branch)]:
            return min(map(_created, own))
        earlier = await self._ancestors(point.sha)
        return (earlier[0].at if earlier else None) or point.at

    async def _commits_around(self, point: Point) -> Sides:
        if point.sha is None:
            return Sides(before=(), after=())
        recent = [commit.sha for commit in await self._ancestors(point.branch)]
        if point.sha in recent:
            index = recent.index(point.sha)
            return Sides(before=recent[index:], after=recent[:index][::-1])
        before = [commit.sha for commit in await self._ancestors(point.sha)]
        after = [commit.sha for commit in await self._listed(point.sha, point.branch)]
        return Sides(before=before or [point.sha], after=after)

    async def _ancestors(self, ref: str | None) -> list[ListedCommit]:
        return await self._listed(ref) if ref else []

    async def _listed(self, *refs: str) -> list[ListedCommit]:
        """List a commit with its ancestors, or the commits between two. GitHub may not say."""
        if refs not in self._commits:
            project, api = self.inquiry.project, self.inquiry.project.github.api
            fetch = partial(successors if refs[1:] else ancestors, api, *refs)
            span = "...".join(refs)
            found = await optional(project, "commits", span, fetch, seconds=COMPARE_SECONDS)
            self._commits[refs] = found or []
        return self._commits[refs]


def is_on(run: Run, branch: str) -> bool:
    of_a_branch = run.trigger in (Trigger.BRANCH, Trigger.DISPATCH) and run.fork is None
    return of_a_branch and run.branch == branch


def may_have_failed(run: Run) -> bool:
    """Say whether a job may have failed in any attempt. People rerun only what has failed."""
    return run.outcome is Outcome.FAILED or run.attempt > 1


def point_of(row: RunRow, branch: str) -> Point:
    return Point(branch=branch, sha=row.sha if row.branch else None, at=row.created_at)


def _created(run: Run) -> datetime:
    return run.created_at
