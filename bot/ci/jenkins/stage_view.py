"""Stages and their logs from Pipeline Stage View, and from the console where it shows too little.

It has no log for a stage, only a list of the stage's first steps.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace

from pydantic import AliasPath, Field

from bot.ci.jenkins import console
from bot.ci.jenkins.builds import JenkinsModel, Millis, from_millis
from bot.ci.jenkins.links import Address
from bot.ci.jenkins.stages import NodeId, Stage, outcome_of
from bot.ci.protocol import CutShortError
from bot.ci.server import Server
from bot.models.errors import NotFoundError
from bot.models.runs import RED, Outcome

# Stage View lists this many steps of a stage, and does not say whether there are more.
_MAX_LISTED_STEPS = 100


class _FlowNode(JenkinsModel):
    """A run, a stage or a step of Stage View's `wfapi`."""

    id: NodeId
    name: str = ""
    status: str | None = None
    start_time_millis: Millis | None = None
    duration_millis: Millis | None = None
    exec_node: str | None = None
    error: str | None = Field(None, validation_alias=AliasPath("error", "message"))
    stages: tuple["_FlowNode", ...] = ()
    stage_flow_nodes: tuple["_FlowNode", ...] = ()


@dataclass(frozen=True)
class _Listed:
    """A stage with the steps that are listed for it."""

    node: _FlowNode
    outcome: Outcome
    steps: tuple[_FlowNode, ...] = ()

    @property
    def needs_console(self) -> bool:
        """Whether the listed steps may leave out some of the stage's output, or its failure."""
        shows_why = any(outcome_of(step.status) in RED for step in self.steps)
        is_unexplained = self.outcome is Outcome.FAILED and not shows_why
        return is_unexplained or len(self.steps) >= _MAX_LISTED_STEPS

    def stage(self, *, building: bool) -> Stage:
        node = self.node
        return Stage(
            node=node.id,
            name=node.name,
            # Jenkins gives only a part of the console until the build has ended.
            outcome=Outcome.PENDING if building and self.needs_console else self.outcome,
            started_at=from_millis(node.start_time_millis) if node.start_time_millis else None,
            millis=node.duration_millis,
            agent=node.exec_node or None,
        )


@dataclass(frozen=True)
class StageView:
    server: Server
    build: Address

    async def stages(self, *, building: bool) -> list[Stage]:
        """Return the stages, or none if a failed one's output cannot be told from the others'."""
        nodes = await self._nodes()
        if not building and not any(outcome_of(node.status) in RED for node in nodes):
            return [_Listed(node, outcome_of(node.status)).stage(building=False) for node in nodes]
        listed = await self._with_steps(nodes)
        red = [each for each in listed if each.outcome in RED]
        steps = [step for each in red for step in each.steps]
        is_readable = not steps or await self._any_log(steps)
        if any(each.needs_console for each in red):
            is_readable &= sum(each.needs_console for each in listed) == 1
        if is_readable or await console.has_labels(self.server, self.build):
            return [each.stage(building=building) for each in listed]
        return []

    async def log(self, stage: str, outcome: Outcome) -> AsyncIterator[bytes]:
        node = await self._describe(stage)
        listed = _Listed(node, outcome, node.stage_flow_nodes)
        is_whole = not listed.needs_console and await self._has_logs(listed)
        async for chunk in self._log_of([listed]) if is_whole else self._from_console(listed):
            yield chunk

    async def _from_console(self, listed: _Listed) -> AsyncIterator[bytes]:
        stage, nodes = listed.node.id, await self._nodes()
        with suppress(NotFoundError):
            if await console.has_labels(self.server, self.build):
                ids = {node.id for node in nodes}
                async for chunk in console.labelled_log(self.server, self.build, stage, ids):
                    yield chunk
                yield _error_line(listed.node)
                return
        others = [each for each in await self._with_steps(nodes) if each.node.id != stage]
        if all([not each.needs_console and await self._has_logs(each) for each in others]):
            async for chunk in console.log_without(self.server, self.build, self._log_of(others)):
                yield chunk
            return
        async for chunk in self._log_of([listed]):
            yield chunk
        raise CutShortError("Jenkins's Stage View shows only a part of this stage's output.")

    async def _nodes(self) -> tuple[_FlowNode, ...]:
        return (await self.server.get(f"{self.build.path}/wfapi/describe", _FlowNode)).stages

    async def _describe(self, stage: str) -> _FlowNode:
        path = f"{self.build.path}/execution/node/{stage}/wfapi/describe"
        return await self.server.get(path, _FlowNode)

    async def _with_steps(self, nodes: Sequence[_FlowNode]) -> list[_Listed]:
        listed = []
        for node in nodes:
            outcome, steps = outcome_of(node.status), node.stage_flow_nodes
            if outcome is not Outcome.SKIPPED:
                steps = (await self._describe(node.id)).stage_flow_nodes
            listed.append(_Listed(node, outcome, steps))
        failed = await self._failed_without_steps(listed)
        return [
            replace(each, outcome=Outcome.SKIPPED)
            if each.outcome in RED and not each.steps and each not in failed
            else each
            for each in listed
        ]

    async def _failed_without_steps(self, listed: Sequence[_Listed]) -> list[_Listed]:
        """Find the stages that failed before their first step, as one does that gets no agent.

        Stage View also fails the stages around a failure, and those skipped after it. They have no
        steps either, but they repeat another stage's error.
        """
        idle = [each for each in listed if each.outcome is Outcome.FAILED and not each.steps]
        # With no other failure, the job for the whole pipeline has the console.
        if not idle or not any(each.steps and each.outcome in RED for each in listed):
            return []
        names = {each.node.name for each in idle}
        outcomes = await console.stage_outcomes(self.server, self.build, names)
        failed = [each for each in idle if outcomes.get(each.node.name) is Outcome.FAILED]
        others = [each for each in listed if each.steps or each in failed]
        errors = {node.error for each in others for node in (each.node, *each.steps)} | {None}
        for each in reversed(idle):  # A stage is listed after those around it.
            if each.node.name not in outcomes and each.node.error not in errors:
                errors.add(each.node.error)
                failed.append(each)
        return failed

    async def _log_of(self, stages: Sequence[_Listed]) -> AsyncIterator[bytes]:
        for step in (step for each in stages for step in each.steps):
            chunk = b"\n"
            with suppress(NotFoundError):  # A step that printed nothing has no log.
                async for chunk in self._step_log(step):
                    yield chunk
            if rest := (b"" if chunk.endswith(b"\n") else b"\n") + _error_line(step):
                yield rest

    def _step_log(self, step: _FlowNode) -> AsyncGenerator[bytes, None]:
        """Stream a step's whole log. `wfapi/log` would give only the last 10 KiB, as HTML."""
        path = f"{self.build.path}/execution/node/{step.id}/log/logText/progressiveText"
        return self.server.stream(path, {"start": 0})

    async def _has_logs(self, listed: _Listed) -> bool:
        return not listed.steps or await self._any_log(listed.steps)

    async def _any_log(self, steps: Sequence[_FlowNode]) -> bool:
        for step in steps:
            with suppress(NotFoundError):
                async with aclosing(self._step_log(step)) as chunks:
                    if await anext(chunks, b""):
                        return True
        return False


def _error_line(node: _FlowNode) -> bytes:
    return f"{node.error}\n".encode(errors="replace") if node.error else b""
