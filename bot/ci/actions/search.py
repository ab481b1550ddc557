"""Finding GitHub Actions runs that no event may have told us of. They come without their jobs."""

from bot.ci.actions.payloads import RunShape
from bot.github.connection import PAGE_SIZE
from bot.github.repo import RepoClient
from bot.models.runs import Run

_RUNS = RunShape.under("workflow_runs")


async def runs_of_commit(client: RepoClient, sha: str) -> list[Run]:
    route = "/actions/runs{?head_sha,per_page}"
    shapes = await client.api.get(route, _RUNS, head_sha=sha, per_page=PAGE_SIZE)
    return [shape.value(client.repo) for shape in shapes if shape.head_sha == sha]


async def latest_dispatches(client: RepoClient, workflow: str) -> list[Run]:
    route = "/actions/workflows/{workflow}/runs{?event,per_page}"
    shapes = await client.api.get(
        route, _RUNS, workflow=workflow, event="workflow_dispatch", per_page=PAGE_SIZE
    )
    return [shape.value(client.repo) for shape in shapes]
