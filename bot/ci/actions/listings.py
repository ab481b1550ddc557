"""GitHub's lists of runs and of jobs. A listed run comes without its jobs."""

from collections.abc import AsyncIterator
from dataclasses import replace
from datetime import datetime, timedelta

from bot.ci.actions.names import WorkflowNames
from bot.ci.actions.payloads import JobShape, RunShape
from bot.github.connection import MAX_PAGES, Value
from bot.github.paging import PAGE_SIZE
from bot.github.payloads import Shape, stamp
from bot.github.repo import RepoClient
from bot.models.errors import NotFoundError
from bot.models.runs import Job, Run

# GitHub lists no more runs than this for one filter, however many match.
LISTING_CAP = 1000
LISTED_PAGES = LISTING_CAP // PAGE_SIZE

_QUERY = "{?branch,event,status,head_sha,created,page,per_page}"
_SECOND = timedelta(seconds=1)


class RunPage(Shape):
    total_count: int = 0
    workflow_runs: list[RunShape]


def run_pages(
    client: RepoClient, *, max_pages: int = MAX_PAGES, **filters: Value
) -> AsyncIterator[RunPage]:
    """Yield pages of runs, the last created first. The filter `workflow` is a file's name."""
    route = "/actions/workflows/{workflow}/runs" if filters.get("workflow") else "/actions/runs"
    return client.api.pages(route + _QUERY, RunPage.one, max_pages=max_pages, **filters)


async def newest_runs(
    client: RepoClient, *, since: datetime, max_pages: int
) -> tuple[list[RunShape], bool]:
    """Return the pages of runs back to `since`, the last created first, and whether more follow.

    A rerun keeps its run's place in the list.
    """
    runs: list[RunShape] = []
    link = None
    while True:
        try:
            page = await client.api.page("/actions/runs" + _QUERY, RunPage.one, at=link)
        except NotFoundError:  # Actions is turned off.
            return runs, False
        runs, link = runs + page.content.workflow_runs, page.following
        if not (link and page.content.workflow_runs):
            return runs, False
        if runs[-1].created_at < since or len(runs) >= max_pages * PAGE_SIZE:
            return runs, True


async def newest_runs_with(client: RepoClient, **filters: str) -> list[RunShape]:
    """Return the first page of the runs that pass the filters."""
    pages = run_pages(client, max_pages=1, **filters)
    return [shape async for page in pages for shape in page.workflow_runs]


async def ended_between(client: RepoClient, since: datetime, until: datetime) -> list[RunShape]:
    """Return the ended runs that were created in a span, ends included.

    A span with more runs than GitHub will list is split in two.
    """
    runs: list[RunShape] = []
    created = f"{stamp(since)}..{stamp(until)}"
    async for page in run_pages(client, status="completed", created=created):
        if page.total_count >= LISTING_CAP and since < until:
            middle = (since + (until - since) / 2).replace(microsecond=0)
            first = await ended_between(client, since, middle)
            return first + await ended_between(client, middle + _SECOND, until)
        runs += page.workflow_runs
    return runs


async def runs_of_commit(client: RepoClient, sha: str) -> list[Run]:
    pages = run_pages(client, max_pages=LISTED_PAGES, head_sha=sha)
    try:
        shapes = [shape async for page in pages for shape in page.workflow_runs]
    except NotFoundError:  # Actions is turned off.
        return []
    names = WorkflowNames()
    return [await names.run_of(client, shape) for shape in shapes if shape.head_sha == sha]


async def runs_of_workflow(
    client: RepoClient, names: WorkflowNames, workflow: str, **filters: str
) -> list[Run]:
    """Return the first page of a workflow file's runs that pass the filters."""
    shapes = await newest_runs_with(client, workflow=workflow, **filters)
    return [await names.run_of(client, shape) for shape in shapes]


async def latest_dispatches(client: RepoClient, workflow: str) -> list[Run]:
    return await runs_of_workflow(client, WorkflowNames(), workflow, event="workflow_dispatch")


async def jobs_of_attempt(client: RepoClient, run: Run, attempt: int) -> list[Job]:
    route = "/actions/runs/{run}/attempts/{attempt}/jobs{?per_page}"
    shapes = await client.api.collect(
        route, JobShape.under("jobs"), run=run.ref.locator, attempt=attempt
    )
    # A job that is added while we turn the pages pushes another onto two of them.
    jobs = (replace(shape.value(), attempt=attempt) for shape in shapes)
    return list({job.id: job for job in jobs}.values())
