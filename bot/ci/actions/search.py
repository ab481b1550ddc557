"""Searches for the runs of a commit or a workflow. The runs come without their jobs."""

from bot.ci.actions.names import WorkflowNames
from bot.ci.actions.payloads import RunShape
from bot.github.repo import RepoClient
from bot.models.runs import Run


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
