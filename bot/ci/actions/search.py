"""Searches for the runs of a commit or a workflow. The runs come without their jobs."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from math import ceil

from bot.ci.actions.names import WorkflowNames
from bot.ci.actions.payloads import RunShape
from bot.github.paging import PAGE_SIZE
from bot.github.payloads import Shape, stamp
from bot.github.repo import RepoClient
from bot.models.errors import NotFoundError
from bot.models.runs import Run

LISTED_PAGES = 10  # GitHub lists no more than 1,000 runs for one filter.
MAX_THOUSANDS = 4  # Going back through more runs than this is not worth its calls.
FEW_RUNS = 10  # Some runs are cancelled or skip a job, so fewer than this may show nothing.

_FILTERS = "{?branch,event,head_sha,created,page,per_page}"


class _RunPage(Shape):
    total_count: int = 0
    workflow_runs: list[RunShape]


@dataclass(frozen=True)
class Listed:
    runs: list[Run]
    """One page, newest first."""
    total: int
    is_whole: bool = True
    """No page follows this one."""


@dataclass(frozen=True, kw_only=True)
class Filter:
    workflow: str | None = None
    """A workflow's file."""
    branch: str | None = None
    event: str | None = None
    head_sha: str | None = None
    span: tuple[datetime, datetime] | None = None
    """When the runs were created, ends included."""

    def matches(self, run: Run) -> bool:
        """Say whether a run is of the workflow and the commit, as a page may hold others too."""
        is_the_workflow = self.workflow in (None, run.workflow_key)
        return is_the_workflow and self.head_sha in (None, run.sha)


@dataclass(frozen=True)
class RunSearch:
    """Lists runs a page at a time, and asks for no page twice."""

    client: RepoClient
    names: WorkflowNames = field(default_factory=WorkflowNames)
    _pages: dict[tuple[Filter, int], Listed] = field(default_factory=dict)
    _unlisted: set[str | None] = field(default_factory=set)
    """The workflows that have no list of their own, such as one that an organisation requires."""

    async def page(self, wanted: Filter, number: int = 1) -> Listed:
        listed = await self._page(wanted, number)
        return replace(listed, runs=list(filter(wanted.matches, listed.runs)))

    async def around(self, wanted: Filter, at: datetime, *, since: datetime) -> list[Run]:
        """Return the newest runs, and the nearest on both sides of a moment, newest first."""
        newest = await self._page(wanted)
        runs = list(newest.runs)
        if not newest.is_whole and runs[-FEW_RUNS].created_at >= at:
            if runs[-1].created_at > at:
                runs += await self._oldest(wanted, at, runs[-1].created_at)
            runs += (await self._page(replace(wanted, span=(since, at)))).runs
        found = {run.id: run for run in runs if wanted.matches(run)}
        return sorted(found.values(), key=_age, reverse=True)

    async def _page(self, wanted: Filter, number: int = 1) -> Listed:
        if wanted.workflow in self._unlisted:
            wanted = replace(wanted, workflow=None)
        if (wanted, number) not in self._pages:
            try:
                self._pages[wanted, number] = await self._fetch(wanted, number)
            except NotFoundError:
                if wanted.workflow:
                    self._unlisted.add(wanted.workflow)
                    return await self._page(wanted, number)
                self._pages[wanted, number] = Listed([], 0)  # Actions is turned off.
        return self._pages[wanted, number]

    async def _oldest(self, wanted: Filter, since: datetime, until: datetime) -> list[Run]:
        """Return the first runs of a span, which GitHub puts on its last page."""
        for _ in range(MAX_THOUSANDS):
            span = replace(wanted, span=(since, until))
            pages = max(1, ceil((await self._page(span)).total / PAGE_SIZE))
            runs = (await self._page(span, min(pages, LISTED_PAGES))).runs
            if pages <= LISTED_PAGES or not runs:
                is_short = pages > 1 and len(runs) < FEW_RUNS
                return [*(await self._page(span, pages - 1)).runs, *runs] if is_short else runs
            until = runs[-1].created_at
        return []

    async def _fetch(self, wanted: Filter, number: int) -> Listed:
        route = "/actions/workflows/{workflow}/runs" if wanted.workflow else "/actions/runs"
        runs, total = [], 0
        async for page in self.client.api.pages(
            route + _FILTERS,
            _RunPage.one,
            max_pages=1,
            workflow=wanted.workflow,
            branch=wanted.branch,
            event=wanted.event,
            head_sha=wanted.head_sha,
            created=wanted.span and "..".join(map(stamp, wanted.span)),
            page=number if number > 1 else None,
        ):
            runs += [await self.names.run_of(self.client, each) for each in page.workflow_runs]
            total = page.total_count
        return Listed(runs, total, is_whole=len(runs) < PAGE_SIZE or total == len(runs))


def _age(run: Run) -> tuple[datetime, int]:
    return run.created_at, int(run.id)


async def runs_of_commit(client: RepoClient, sha: str) -> list[Run]:
    route = "/actions/runs{?head_sha,per_page}"
    runs = await _list_runs(client, WorkflowNames(), route, head_sha=sha)
    return [run for run in runs if run.sha == sha]


async def runs_of_workflow(
    client: RepoClient, names: WorkflowNames, workflow: str, **filters: str
) -> list[Run]:
    """Return a workflow file's newest runs, filtered by `branch`, `created` or `event`."""
    route = "/actions/workflows/{workflow}/runs{?branch,created,event,per_page}"
    return await _list_runs(client, names, route, workflow=workflow, **filters)


async def latest_dispatches(client: RepoClient, workflow: str) -> list[Run]:
    return await runs_of_workflow(client, WorkflowNames(), workflow, event="workflow_dispatch")


async def _list_runs(
    client: RepoClient, names: WorkflowNames, route: str, **values: str
) -> list[Run]:
    shapes = await client.api.collect(route, RunShape.under("workflow_runs"), max_pages=1, **values)
    return [await names.run_of(client, shape) for shape in shapes]
