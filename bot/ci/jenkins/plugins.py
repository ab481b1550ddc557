"""A build's stages and their logs, from whichever plugin the server has.

Jenkins itself offers only the whole console, where parallel branches are mixed without labels.
All three plugins number a stage by its flow node, so one's id is good with another.
"""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated

from pydantic import AliasPath, AwareDatetime, Field, RootModel

from bot.ci.jenkins.builds import JenkinsModel, Millis, from_millis
from bot.ci.jenkins.links import Address
from bot.ci.server import Server
from bot.models.errors import NotFoundError, RefusedError
from bot.models.runs import RED, Outcome

# A node's id is put into paths and links, so it must be plain.
_NodeId = Annotated[str, Field(pattern=r"^[\w-]{1,100}$")]

_BLUE_OCEAN_PAGE = 100
# No real pipeline has this many stages. The limit ends the paging if a server ignores `start`.
_MAX_STAGES = 5000
# These are the plugins' words for a stage's state. Any other word means that it did not run.
_OUTCOMES = {
    "success": Outcome.PASSED,
    "aborted": Outcome.CANCELLED,
    **dict.fromkeys(("failure", "failed", "unstable"), Outcome.FAILED),
    **dict.fromkeys(
        ("queued", "running", "paused", "in_progress", "paused_pending_input"), Outcome.PENDING
    ),
}


@dataclass(kw_only=True)
class Stage:
    node: str
    name: str
    outcome: Outcome
    parallel: bool = False
    """Whether the stage is one branch of a `parallel` or a `matrix`."""
    started_at: datetime | None = None
    millis: int | None = None
    agent: str | None = None
    page: str = "console"
    """The page where a person can read the stage's log, relative to the build."""
    children: list["Stage"] = field(default_factory=list)


async def read_stages(server: Server, build: Address) -> list[Stage]:
    """Return the top-level stages, or an empty list if no plugin will list them."""
    for read in (_graph_view_stages, _blue_ocean_stages, _stage_view_stages):
        with suppress(RefusedError):
            return await read(server, build)
    return []


async def read_stage_log(server: Server, build: Address, node: str) -> AsyncIterator[bytes]:
    refusals = []
    for chunks in (
        server.stream(f"{build.path}/stages/log", {"nodeId": node}),
        server.stream(f"{build.blue_ocean_path}/nodes/{node}/log/", {"start": 0}),
        _stage_view_log(server, build, node),
    ):
        try:
            async for chunk in chunks:
                yield chunk
            return
        except RefusedError as refusal:
            refusals.append(refusal)
    # A 404 usually means that the plugin is missing, so any other refusal is more informative.
    raise min(refusals, key=lambda refusal: isinstance(refusal, NotFoundError))


def _outcome(state: str | None) -> Outcome:
    return _OUTCOMES.get((state or "").lower(), Outcome.SKIPPED)


class _GraphStage(JenkinsModel):
    id: _NodeId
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
            outcome=_outcome(self.state),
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
    id: _NodeId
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
            outcome=_outcome(self.result if self.state == "FINISHED" else self.state),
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


class _FlowNode(JenkinsModel):
    """A run, a stage or a step of Stage View's `wfapi`."""

    id: _NodeId
    name: str = ""
    status: str | None = None
    start_time_millis: Millis | None = None
    duration_millis: Millis | None = None
    exec_node: str | None = None
    error: str | None = Field(None, validation_alias=AliasPath("error", "message"))
    stages: tuple["_FlowNode", ...] = ()
    stage_flow_nodes: tuple["_FlowNode", ...] = ()


async def _stage_view_stages(server: Server, build: Address) -> list[Stage]:
    stages = []
    failed_steps: list[_FlowNode] = []
    for node in (await server.get(f"{build.path}/wfapi/describe", _FlowNode)).stages:
        outcome = _outcome(node.status)
        if outcome in RED:
            steps = await _steps(server, build, node.id)
            failed_steps += steps
            # Stage View also fails the stages around a failure, and those skipped after it.
            outcome = outcome if steps else Outcome.SKIPPED
        stages.append(
            Stage(
                node=node.id,
                name=node.name,
                outcome=outcome,
                started_at=from_millis(node.start_time_millis) if node.start_time_millis else None,
                millis=node.duration_millis,
                agent=node.exec_node or None,
            )
        )
    if failed_steps and not await _any_log(server, build, failed_steps):
        return []
    return stages


async def _stage_view_log(server: Server, build: Address, node: str) -> AsyncIterator[bytes]:
    for step in await _steps(server, build, node):
        with suppress(NotFoundError):  # A step that printed nothing has no log.
            async for chunk in _step_log(server, build, step):
                yield chunk
        if step.error:
            yield f"\n{step.error}\n".encode(errors="replace")


async def _steps(server: Server, build: Address, node: str) -> tuple[_FlowNode, ...]:
    path = f"{build.path}/execution/node/{node}/wfapi/describe"
    return (await server.get(path, _FlowNode)).stage_flow_nodes


def _step_log(server: Server, build: Address, step: _FlowNode) -> AsyncGenerator[bytes, None]:
    """Stream a step's whole log. `wfapi/log` would give only the last 10 KiB, as HTML."""
    path = f"{build.path}/execution/node/{step.id}/log/logText/progressiveText"
    return server.stream(path, {"start": 0})


async def _any_log(server: Server, build: Address, steps: list[_FlowNode]) -> bool:
    for step in steps:
        with suppress(NotFoundError):
            async with aclosing(_step_log(server, build, step)) as chunks:
                if await anext(chunks, b""):
                    return True
    return False
