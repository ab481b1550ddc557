"""Finds the name of a run's workflow, which `run-name` hides."""

from cachetools import TTLCache

from bot.ci.actions.payloads import RunShape, WorkflowShape
from bot.github.repo import RepoClient
from bot.models.errors import RefusedError
from bot.models.runs import Run

# Workflows are seldom renamed, and an hour is soon enough to learn of it.
NAME_SECONDS = 3600
CACHED_NAMES = 4096


class WorkflowNames:
    def __init__(self) -> None:
        self._names: TTLCache[tuple[int, int], str] = TTLCache(CACHED_NAMES, NAME_SECONDS)

    async def run_of(self, client: RepoClient, shape: RunShape) -> Run:
        """Convert a run, and ask for its workflow's name if the run's own may be a `run-name`."""
        if shape.workflow_id is None or not shape.may_have_run_name:
            return shape.value(client.repo)
        return shape.value(client.repo, await self._name(client, shape.workflow_id))

    async def _name(self, client: RepoClient, workflow_id: int) -> str:
        """Return the workflow's name, which is empty if GitHub refuses to give it."""
        key = (client.repo.id, workflow_id)
        if (name := self._names.get(key)) is None:
            route = "/actions/workflows/{id}"
            try:
                name = (await client.api.get(route, WorkflowShape.one, id=workflow_id)).name or ""
            except RefusedError:
                name = ""
            self._names[key] = name
        return name
