"""A build's stages and their logs, from whichever plugin the server has.

Jenkins itself offers only the whole console, where parallel branches are mixed without labels.
All three plugins number a stage by its flow node, so one's id is good with another.
"""

from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial

from pydantic import AliasPath, AwareDatetime, Field, RootModel

from bot.ci.jenkins import console
from bot.ci.jenkins.builds import JenkinsModel, Millis, from_millis
from bot.ci.jenkins.links import Address
from bot.ci.jenkins.stage_view import StageView
from bot.ci.jenkins.stages import NodeId, Stage, outcome_of
from bot.ci.protocol import CutShortError
from bot.ci.server import Server
from bot.models.errors import NotFoundError, RefusedError
from bot.models.runs import Outcome

_BLUE_OCEAN_PAGE = 100
# No real pipeline has this many stages. The limit ends the paging if a server ignores `start`.
_MAX_STAGES = 5000


async def read_stages(server: Server, build: Address, *, building: bool = False) -> list[Stage]:
    """Return the top-level stages, or an empty list if no plugin will list them."""
    for read in (
        partial(_graph_view_stages, server, build),
        partial(_blue_ocean_stages, server, build),
        partial(StageView(server, build).stages, building=building),
    ):
        with suppress(RefusedError):
            return await read()
    return []


async def read_stage_log(
    server: Server, build: Address, node: str, outcome: Outcome
) -> AsyncIterator[bytes]:
    refusals = []
    for chunks in (
        server.stream(f"{build.path}/stages/log", {"nodeId": node}),
        server.stream(f"{build.blue_ocean_path}/nodes/{node}/log/", {"start": 0}),
        StageView(server, build).log(node, outcome),
    ):
        is_empty = True
        try:
            async for chunk in chunks:
                is_empty = False
                yield chunk
            break
        except RefusedError as refusal:
            if not is_empty or isinstance(refusal, CutShortError):
                raise
            refusals.append(refusal)
    else:
        # A 404 usually means that the plugin is missing, so any other refusal is more informative.
        raise min(refusals, key=lambda refusal: isinstance(refusal, NotFoundError))
    # The plugins leave out what a block prints itself, such as why its container did not start.
    if is_empty and outcome is Outcome.FAILED and await console.has_labels(server, build):
        async for chunk in console.labelled_log(server, build, node):
            yield chunk


class _GraphStage(JenkinsModel):
    id: NodeId
    name: str
    state: str | None = None
    type: str = "STAGE"
    start_time_millis: Millis | None = None
    total_duration_millis: Millis | None = None
    agent: str | None = None
    placeholder: bool = False
    children: tuple["_GraphStage", ...] = ()

    def stage(self) -> Stage:
        return Stage(
            node=self.id,
            name=self.name,
            outcome=outcome_of(self.state),
            parallel=self.type == "PARALLEL",
            started_at=from_millis(self.start_time_millis) if self.start_time_millis else None,
            millis=self.total_duration_millis,
            agent=self.agent,
            page=f"stages/?selected-node={self.id}",
            children=[child.stage() for child in self.children],
        )


class _Graph(JenkinsModel):
    stages: list[_GraphStage] = Field(validation_alias=AliasPath("data", "stages"))


async def _graph_view_stages(server: Server, build: Address) -> list[Stage]:
    graph = await server.get(f"{build.path}/stages/tree", _Graph)
    return [stage.stage() for stage in graph.stages if not stage.placeholder]


class _BlueNode(JenkinsModel):
    id: NodeId
    display_name: str
    type: str = "STAGE"
    state: str | None = None
    result: str | None = None
    first_parent: str | None = None
    start_time: AwareDatetime | None = None
    duration_in_millis: Millis | None = None

    def stage(self) -> Stage:
        return Stage(
            node=self.id,
            name=self.display_name,
            outcome=outcome_of(self.result if self.state == "FINISHED" else self.state),
            parallel=self.type == "PARALLEL",
            started_at=self.start_time,
            millis=self.duration_in_millis,
        )


async def _blue_ocean_stages(server: Server, build: Address) -> list[Stage]:
    nodes: list[_BlueNode] = []
    for start in range(0, _MAX_STAGES, _BLUE_OCEAN_PAGE):
        query = {"start": start, "limit": _BLUE_OCEAN_PAGE}
        page = await server.get(
            f"{build.blue_ocean_path}/nodes/", RootModel[list[_BlueNode]], query
        )
        nodes += page.root
        if len(page.root) != _BLUE_OCEAN_PAGE:
            return _nest(nodes)
    raise RefusedError(f"The Jenkins build has over {_MAX_STAGES} stages.")


def _nest(nodes: list[_BlueNode]) -> list[Stage]:
    """Nest Blue Ocean's flat list. `firstParent` is a branch's stage, or a stage's predecessor."""
    top: list[Stage] = []
    stages: dict[str | None, Stage] = {}
    siblings: dict[str | None, list[Stage]] = {}
    for node in nodes:
        stage = node.stage()
        before = stages.get(node.first_parent or (top[-1].node if top else None))
        if before is None:
            home = top
        elif stage.parallel or before.parallel:
            home = before.children
        else:
            home = siblings[before.node]
        home.append(stage)
        stages[node.id], siblings[node.id] = stage, home
    return top
