"""Lists runs and jobs, for when no webhook tells of them."""

from datetime import datetime

from bot.ci.actions.names import WorkflowNames
from bot.ci.actions.payloads import JobShape, RunShape
from bot.github.paging import PAGE_SIZE
from bot.github.repo import RepoClient
from bot.models.errors import NotFoundError
from bot.models.runs import Job, Run

_RUNS = "/actions/runs{?head_sha,status,per_page}"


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
            page = await client.api.page(_RUNS, RunShape.under("workflow_runs"), at=link)
        except NotFoundError:  # Actions is turned off.
            return runs, False
        runs, link = runs + page.content, page.following
        if not (link and page.content):
            return runs, False
        if runs[-1].created_at < since or len(runs) >= max_pages * PAGE_SIZE:
            return runs, True


async def newest_runs_with(client: RepoClient, **filters: str) -> list[RunShape]:
    """Return one page of runs, which may be filtered by `head_sha` or `status`."""
    return await client.api.collect(_RUNS, RunShape.under("workflow_runs"), max_pages=1, **filters)


async def runs_on_commit(client: RepoClient, sha: str) -> list[Run]:
    """Return all of a commit's runs, without their jobs."""
    try:
        shapes = await client.api.collect(_RUNS, RunShape.under("workflow_runs"), head_sha=sha)
    except NotFoundError:  # Actions is turned off.
        return []
    names = WorkflowNames()
    return [await names.run_of(client, shape) for shape in shapes]


async def current_jobs(client: RepoClient, run: Run) -> list[Job]:
    route = "/actions/runs/{run}/attempts/{attempt}/jobs{?per_page}"
    shapes = await client.api.collect(
        route, JobShape.under("jobs"), run=run.ref.locator, attempt=run.attempt
    )
    return [shape.value() for shape in shapes]
