"""Lists runs and jobs, for when no webhook tells of them."""

from collections.abc import AsyncIterator

from bot.ci.actions.payloads import JobShape, RunShape
from bot.github.repo import RepoClient
from bot.models.runs import Job, Run

_RUNS = "/actions/runs{?head_sha,status,per_page}"


def newest_runs(client: RepoClient, *, max_pages: int) -> AsyncIterator[list[RunShape]]:
    """Yield pages of runs, the last created first. A rerun keeps its run's place in the list."""
    return client.api.pages(_RUNS, RunShape.under("workflow_runs"), max_pages=max_pages)


async def newest_runs_with(client: RepoClient, **filters: str) -> list[RunShape]:
    """Return one page of the runs that have a `head_sha` or a `status`."""
    return await client.api.collect(_RUNS, RunShape.under("workflow_runs"), max_pages=1, **filters)


async def current_jobs(client: RepoClient, run: Run) -> list[Job]:
    route = "/actions/runs/{run}/attempts/{attempt}/jobs{?per_page}"
    shapes = await client.api.collect(
        route, JobShape.under("jobs"), run=run.ref.locator, attempt=run.attempt
    )
    return [shape.value() for shape in shapes]
