"""Searches the lists of runs for those around a moment, in as few calls as it can."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from math import ceil

from bot.ci.actions.listings import LISTED_PAGES, run_pages
from bot.ci.actions.names import WorkflowNames
from bot.github.paging import PAGE_SIZE
from bot.github.payloads import stamp
from bot.github.repo import RepoClient
from bot.models.errors import NotFoundError
from bot.models.runs import Run

MAX_LISTINGS = 4  # Each goes back 1,000 runs, and going further is not worth the calls.
FEW_RUNS = 10  # Some runs are cancelled or skip a job, so fewer than this may show nothing.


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
        return sorted(found.values(), key=_creation_order, reverse=True)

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
        for _ in range(MAX_LISTINGS):
            span = replace(wanted, span=(since, until))
            pages = max(1, ceil((await self._page(span)).total / PAGE_SIZE))
            runs = (await self._page(span, min(pages, LISTED_PAGES))).runs
            if pages <= LISTED_PAGES or not runs:
                is_short = pages > 1 and len(runs) < FEW_RUNS
                return [*(await self._page(span, pages - 1)).runs, *runs] if is_short else runs
            until = runs[-1].created_at
        return []

    async def _fetch(self, wanted: Filter, number: int) -> Listed:
        runs, total = [], 0
        async for page in run_pages(
            self.client,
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


def _creation_order(run: Run) -> tuple[datetime, int]:
    return run.created_at, int(run.id)
