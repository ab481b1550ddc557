"""Searches for the runs of a commit or a workflow. The runs come without their jobs."""

from bot.ci.actions.payloads import RunShape
from bot.github.repo import RepoClient
from bot.models.runs import Run


async def runs_of_commit(client: RepoClient, sha: str) -> list[Run]:
    runs = await _list_runs(client, "/actions/runs{?head_sha,per_page}", head_sha=sha)
    return [run for run in runs if run.sha == sha]


async def runs_of_workflow(client: RepoClient, workflow: str, **filters: str) -> list[Run]:
    """Return a workflow file's newest runs, filtered by `branch`, `created` or `event`."""
    route = "/actions/workflows/{workflow}/runs{?branch,created,event,per_page}"
    return await _list_runs(client, route, workflow=workflow, **filters)


async def latest_dispatches(client: RepoClient, workflow: str) -> list[Run]:
    return await runs_of_workflow(client, workflow, event="workflow_dispatch")


async def _list_runs(client: RepoClient, route: str, **values: str) -> list[Run]:
    shapes = await client.api.get(route, RunShape.under("workflow_runs"), **values)
    return [shape.value(client.repo) for shape in shapes]
