"""Turns a build's tree of stages into jobs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import groupby

from bot.ci.jenkins.builds import Build, Ending, from_millis
from bot.ci.jenkins.stages import Stage
from bot.logs.secrets import redact
from bot.models.runs import PASSED_OR_FAILED, RED, Job, Outcome

PIPELINE_JOB = "pipeline"
"""The name and node id of the job that stands for everything outside the stages."""
SEPARATOR = " / "

# These are values of `Job.detail`. The first two are worded as in Jenkins's console.
TIMED_OUT = "Timeout has been exceeded"
AGENT_LOST = "Agent was removed"
ABORTED = "aborted"
"""The stage was stopped in a build that failed, either by `failFast` or by its own timeout."""
_DETAILS = {Ending.TIMED_OUT: TIMED_OUT, Ending.AGENT_LOST: AGENT_LOST}


@dataclass(frozen=True)
class _StagePath:
    """A stage that becomes a job. It is last in `path`, after the stages that enclose it."""

    path: tuple[Stage, ...]

    @property
    def stage(self) -> Stage:
        return self.path[-1]

    @property
    def in_branch(self) -> bool:
        return any(stage.parallel for stage in self.path)

    @property
    def short_name(self) -> str:
        """The stage names from the parallel branch down, which identify the configuration."""
        first = next((i for i, stage in enumerate(self.path) if stage.parallel), -1)
        return _join(self.path[first:])


def jobs_of(build: Build, stages: list[Stage], *, url: str) -> tuple[Job, ...]:
    units = [unit for stage in stages for unit in _job_stages((stage,))]
    # An outer stage that fails by itself has no log, so the pipeline's job reports that failure.
    listed = [unit for unit in units if unit.in_branch or not unit.stage.children]
    jobs = [
        _stage_job(build, unit.stage, name=name, url=url)
        for unit, name in zip(listed, _names(listed), strict=True)
    ]
    explained = len(listed) == len(units) and any(job.outcome is Outcome.FAILED for job in jobs)
    whole = pipeline_job(build, url=url)
    if not jobs or (whole.outcome is Outcome.FAILED and not explained):
        return (*jobs, whole)
    return tuple(jobs)


def has_pipeline_job(jobs: tuple[Job, ...]) -> bool:
    return any(node_of(job) == PIPELINE_JOB for job in jobs)


def node_of(job: Job) -> str:
    return job.id.partition("/")[2]


def _job_stages(path: tuple[Stage, ...]) -> Iterator[_StagePath]:
    """Yield the innermost stages, and any stage that went wrong while nothing inside it did."""
    stage = path[-1]
    inner = [unit for child in stage.children for unit in _job_stages((*path, child))]
    yield from inner
    if not inner or (stage.outcome in RED and all(unit.stage.outcome not in RED for unit in inner)):
        yield _StagePath(path)


def _join(path: tuple[Stage, ...]) -> str:
    return SEPARATOR.join(name for name, _ in groupby(stage.name for stage in path))


def _names(units: list[_StagePath]) -> Iterator[str]:
    uses = Counter(unit.short_name for unit in units)
    taken = Counter([PIPELINE_JOB])
    for unit in units:
        name = unit.short_name if uses[unit.short_name] == 1 else _join(unit.path)
        taken[name] += 1
        yield name if taken[name] == 1 else f"{name} ({taken[name]})"


def _stage_job(build: Build, stage: Stage, *, name: str, url: str) -> Job:
    outcome, detail = _stage_outcome(stage.outcome, build.ending)
    ended_at = None
    if stage.started_at and stage.millis is not None and outcome is not Outcome.PENDING:
        ended_at = stage.started_at + timedelta(milliseconds=stage.millis)
    return Job(
        id=f"{build.number}/{stage.node}",
        name=redact(name),
        attempt=build.number,
        outcome=outcome,
        url=f"{url}{stage.page}",
        started_at=stage.started_at,
        ended_at=ended_at,
        runner=stage.agent and redact(stage.agent),
        # `catchError` lets a stage fail in a build that passes.
        soft_failed=outcome is Outcome.FAILED and build.ending is Ending.PASSED,
        cut_short=detail is not None,
        detail=detail,
    )


def _stage_outcome(listed: Outcome, ending: Ending) -> tuple[Outcome, str | None]:
    if ending is Ending.RUNNING and listed is Outcome.CANCELLED:
        # Only the build's end tells a lost agent or a timeout from an abort by a person.
        return Outcome.PENDING, None
    if ending is Ending.RUNNING or listed is Outcome.SKIPPED:
        return listed, None
    if ending is Ending.CANCELLED:
        # An abort kills steps, which then look like failures.
        return Outcome.CANCELLED, None
    if listed in PASSED_OR_FAILED:
        return listed, None
    if ending in _DETAILS:
        return Outcome.FAILED, _DETAILS[ending]
    return Outcome.CANCELLED, ABORTED if ending is Ending.FAILED else None


def pipeline_job(build: Build, *, url: str) -> Job:
    running = build.ending is Ending.RUNNING
    return Job(
        id=f"{build.number}/{PIPELINE_JOB}",
        name=PIPELINE_JOB,
        attempt=build.number,
        outcome=build.ending.outcome,
        url=f"{url}console",
        started_at=from_millis(build.timestamp),
        ended_at=None if running else from_millis(build.timestamp + build.duration),
        cut_short=build.ending in _DETAILS,
        detail=_DETAILS.get(build.ending),
    )
