"""Builds on a CI system that reports by commit status, scripted like a run on GitHub Actions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

from bot.demo.github import FakePull, FakeRepo, Result, cancelled, passed
from bot.demo.github.runs import Rerun
from bot.demo.github.world import MAINTAINER

End = Literal[
    "running", "passed", "failed", "lost", "timed-out", "fail-fast", "cancelled", "skipped"
]
_FAILURES = ("failed", "lost", "timed-out")


@dataclass(kw_only=True, eq=False)
class JobAttempt:
    id: int
    name: str
    started_at: datetime
    ended_at: datetime | None = None
    result: Result | None = None
    retry: JobAttempt | None = None

    @property
    def end(self) -> End:
        """How the job ended, in neutral terms. A `Result` describes it as GitHub Actions would."""
        if self.result is None:
            return "running"
        notes = " ".join(self.result.annotations)
        if self.result.conclusion == "cancelled":
            if "maximum execution time" in notes:
                return "timed-out"
            return "cancelled" if "canceled by" in notes else "fail-fast"
        if self.result.conclusion == "failure":
            return "failed" if self.result.steps_finished else "lost"
        return "passed" if self.result.conclusion == "success" else "skipped"

    @property
    def has_failed(self) -> bool:
        return self.end in _FAILURES

    @property
    def runner(self) -> str:
        return (self.result and self.result.runner) or f"gpu-agent-{self.id % 1_000_000}"

    def output(self, stamp: bytes, newline: bytes) -> Iterator[bytes]:
        """Yield the job's output with `stamp` before each line, or unchanged if it is `raw`."""
        log = (self.result and self.result.log) or b""
        if isinstance(log, Path):
            log = log.read_bytes()
        chunks = log() if callable(log) else [log.encode() if isinstance(log, str) else log]
        if self.result and self.result.raw:
            yield from chunks
            return
        rest = b""
        for chunk in chunks:
            *lines, rest = (rest + chunk).split(b"\n")
            yield b"".join(stamp + line + newline for line in lines)
        if rest:
            yield stamp + rest + newline


@dataclass(kw_only=True, eq=False)
class Build:
    run: ScriptedRun = field(repr=False)
    number: int
    started_at: datetime
    repeats: Build | None = field(repr=False)
    queued: bool = True
    ended_at: datetime | None = None
    conclusion: str | None = None
    """One of `success`, `failure`, `cancelled` (by a person) or `superseded`."""
    executions: list[JobAttempt] = field(default_factory=list)

    @property
    def jobs(self) -> dict[str, JobAttempt]:
        """The latest attempt of each job, by name."""
        return {job.name: job for job in self.executions}


class ScriptedRun(ABC):
    """One pipeline on one commit, with its first build and any rebuilds."""

    def __init__(
        self, repo: FakeRepo, target: FakePull | str, *, workflow: str, sha: str | None
    ) -> None:
        self.repo = repo
        self.clock = repo.world.clock
        self.workflow = workflow
        self.pull = target if isinstance(target, FakePull) else None
        self.branch = target if isinstance(target, str) else target.branch
        self.sha = sha or (self.pull.sha if self.pull else repo.head(self.branch))
        self.builds: list[Build] = []
        self.reruns: list[Rerun] = []
        """The reruns that were accepted, whether Warpwatch or a person asked for them."""

    @property
    def build(self) -> Build:
        return self.builds[-1]

    @property
    def jobs(self) -> dict[str, JobAttempt]:
        return self.build.jobs

    @property
    def attempt(self) -> int:
        return 1 + len(self.reruns)

    @property
    def conclusion(self) -> str | None:
        return self.build.conclusion

    @property
    @abstractmethod
    def url(self) -> str:
        """The latest build's page."""

    async def start(self, names: Iterable[str]) -> None:
        self._queue(names, repeats=None)
        await self._leave_queue()

    async def finish_job(self, name: str, result: Result) -> JobAttempt:
        """End one job. A name that the build has not seen is a new job."""
        await self._leave_queue()
        job = self.jobs.get(name) or self._add_job(name)
        if job.result is not None:
            raise AssertionError(f"{name!r} is not running in {self.url}")
        self.clock.now = max(self.clock.now, job.started_at + timedelta(minutes=result.minutes))
        job.result, job.ended_at = result, self.clock.tick()
        await self._announce_job(job)
        return job

    async def finish(self, conclusion: str | None = None) -> None:
        """End the build. Jobs still running pass, unless it is `cancelled` or `superseded`."""
        await self._leave_queue()
        stopped = conclusion in ("cancelled", "superseded")
        for job in self.jobs.values():
            if job.result is None:
                await self.finish_job(job.name, cancelled(by=MAINTAINER) if stopped else passed())
        self.build.conclusion = conclusion or self._worst()
        self.build.ended_at = self.clock.tick()
        await self._announce_end()

    async def play(self, results: Mapping[str, Result] | None = None) -> None:
        """End the attempt with these results. Any other running job passes."""
        for name, result in (results or {}).items():
            await self.finish_job(name, result)
        await self.finish()

    async def rerun_by_person(self, what: str = "failed", *, by: str = MAINTAINER) -> None:
        """Rerun as a person would: `failed`, `all` or a job's name. Then `play` the attempt."""
        self.rebuild(self.build, by)
        await self._leave_queue()

    def rebuild(self, build: Build, by: str) -> None:
        self.reruns.append(Rerun(kind="all", jobs=tuple(build.jobs), by=by))
        self._queue(build.jobs, repeats=build)

    def fails_build(self, job: JobAttempt) -> bool:
        return job.has_failed

    def _worst(self) -> str:
        if any(job.end == "cancelled" for job in self.jobs.values()):
            return "cancelled"
        red = any(self.fails_build(job) or job.end == "fail-fast" for job in self.jobs.values())
        return "failure" if red else "success"

    def _queue(self, names: Iterable[str], *, repeats: Build | None) -> None:
        number, now = self._next_number(), self.clock.tick()
        self.builds.append(Build(run=self, number=number, started_at=now, repeats=repeats))
        for name in names:
            self._add_job(name)

    def _add_job(self, name: str) -> JobAttempt:
        job = JobAttempt(id=self.repo.world.new_id(), name=name, started_at=self.clock.now)
        self.build.executions.append(job)
        return job

    async def _leave_queue(self) -> None:
        if self.conclusion is not None:
            raise AssertionError(f"{self.url} has ended, and nobody has asked for a rerun")
        if self.build.queued:
            self.build.queued = False
            await self._announce_start()

    @abstractmethod
    def _next_number(self) -> int: ...

    @abstractmethod
    async def _announce_start(self) -> None: ...

    @abstractmethod
    async def _announce_job(self, job: JobAttempt) -> None: ...

    @abstractmethod
    async def _announce_end(self) -> None: ...
