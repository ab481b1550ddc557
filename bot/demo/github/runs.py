"""Workflow runs and their jobs, played one job at a time, and their reruns."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Literal

from bot.demo.github.artifacts import FakeArtifact, zipped
from bot.demo.github.clock import stamp
from bot.demo.github.git import Commit
from bot.demo.github.issues import RepoWithThreads
from bot.demo.github.pulls import FakePull
from bot.demo.github.results import Result, passed
from bot.demo.github.webhooks import Json
from bot.demo.github.world import MAINTAINER, RefusalError

RERUN_WINDOW = timedelta(days=30)
MAX_RERUNS = 50

_STEPS = ("Set up job", "Run ci/run.sh", "Complete job")


@dataclass(kw_only=True, eq=False, repr=False)
class RepoWithRuns(RepoWithThreads):
    """A repository that also holds workflow runs, and their jobs by id."""

    runs: list[FakeRun] = field(default_factory=list)
    jobs: dict[int, FakeJob] = field(default_factory=dict)

    @property
    def pulls(self) -> list[FakePull]:
        return [each for each in self.threads.values() if isinstance(each, FakePull)]


@dataclass(frozen=True, kw_only=True)
class Rerun:
    kind: Literal["failed", "all", "job"]
    jobs: tuple[str, ...]
    by: str


@dataclass(kw_only=True, eq=False)
class FakeJob:
    run: FakeRun = field(repr=False)
    id: int
    name: str
    attempt: int
    created_at: datetime
    started_at: datetime
    runner: str
    needs: Sequence[str] = ()
    completed_at: datetime | None = None
    result: Result | None = None
    log_requests: int = 0

    @property
    def is_red(self) -> bool:
        return self.result is not None and self.result.conclusion in ("failure", "cancelled")

    def annotations_json(self) -> list[Json]:
        notes = (*self.result.annotations, self.result.error) if self.result else ()
        levelled = [("failure", note) for note in notes if note]
        levelled.append(("warning", "Node.js 20 actions are deprecated."))
        return [
            {"path": ".github", "start_line": 1, "annotation_level": level, "message": message}
            for level, message in levelled
        ]

    def json(self) -> Json:
        run, api_url, result = self.run, self.run.repo.api_url, self.result or passed()
        return {
            "id": self.id,
            "run_id": run.id,
            "run_url": f"{api_url}/actions/runs/{run.id}",
            "run_attempt": self.attempt,
            "url": f"{api_url}/actions/jobs/{self.id}",
            "html_url": f"{run.url}/job/{self.id}",
            "check_run_url": f"{api_url}/check-runs/{self.id}",
            "name": self.name,
            "workflow_name": run.run_name or run.workflow,
            "head_sha": run.sha,
            "head_branch": run.branch,
            "status": "completed" if self.result else "in_progress",
            "conclusion": self.result.conclusion if self.result else None,
            "created_at": stamp(self.created_at),
            "started_at": stamp(self.started_at),
            "completed_at": stamp(self.completed_at),
            "labels": list(result.labels),
            "runner_name": self.runner if result.acquired else "",
            "steps": self._steps_json() if result.acquired else [],
        }

    def _steps_json(self) -> list[Json]:
        states: list[tuple[str, str | None]] = [("completed", "success")]
        if self.result is None or not self.result.steps_finished:
            states += [("in_progress", None), ("queued", None)]
        elif self.result.conclusion == "skipped":
            return []
        else:
            states += [("completed", self.result.conclusion), ("completed", "success")]
        steps = [(name, *state) for name, state in zip(_STEPS, states, strict=True)]
        later = self.result.later_steps if self.result else {}
        steps[-1:-1] = [(name, "completed", conclusion) for name, conclusion in later.items()]
        return [
            {"number": number, "name": name, "status": status, "conclusion": conclusion}
            for number, (name, status, conclusion) in enumerate(steps, 1)
        ]


class FakeRun:
    def __init__(
        self,
        repo: RepoWithRuns,
        target: FakePull | str,
        *,
        workflow: str,
        event: str | None = None,
        sha: str | None = None,
        file: str | None = None,
        run_name: str | None = None,
    ) -> None:
        self.repo = repo
        self.id = repo.world.new_id()
        self.workflow = workflow
        self.run_name = run_name
        self.file = file or re.sub(r"\W+", "-", workflow.lower()) + ".yml"
        self.pull = target if isinstance(target, FakePull) else None
        self.event = event or ("pull_request" if self.pull else "push")
        self.actor = self.pull.author if self.pull else MAINTAINER
        self.branch, head = self._branch_and_sha(target)
        self.sha = sha or head
        self.tested = self._tested()
        """The commit that the jobs check out, in every attempt."""
        self.created_at = self.started_at = self.updated_at = repo.world.clock.tick()
        self.attempts: list[list[FakeJob]] = [[]]
        self.conclusion: str | None = None
        self.artifacts: list[FakeArtifact] = []
        self.reruns: list[Rerun] = []
        """The reruns that were accepted, whether the App or a person asked for them."""
        self.inputs: Json = {}
        self.logs_expired = False
        repo.runs.append(self)

    def __repr__(self) -> str:
        return f"<{self.workflow} on {self.branch}, attempt {self.attempt}: {self.conclusion}>"

    @property
    def url(self) -> str:
        return f"{self.repo.url}/actions/runs/{self.id}"

    @property
    def title(self) -> str:
        if self.pull and self.event.startswith("pull_request"):
            return self.run_name or self.pull.title
        pushed = self.tested if self.event in ("push", "merge_group") else None
        return self.run_name or (pushed.message if pushed else self.workflow)

    @property
    def attempt(self) -> int:
        return len(self.attempts)

    @property
    def jobs(self) -> dict[str, FakeJob]:
        """The jobs of the current attempt, by name."""
        return {job.name: job for job in self.attempts[-1]}

    async def start(self, names: Iterable[str]) -> None:
        jobs = [self._add_job(name) for name in names]
        await self.repo.send("workflow_run", self.run_event("requested"), self.actor)
        await self.repo.send("workflow_run", self.run_event("in_progress"), self.actor)
        for job in jobs:
            await self._send_job("in_progress", job)

    async def approve(self, names: Iterable[str]) -> None:
        """Let a held run start these jobs, which GitHub counts as its second attempt."""
        self._next_attempt()
        await self.start(names)

    async def finish_job(self, name: str, result: Result) -> FakeJob:
        """End one job of the current attempt. An unknown name adds a new job."""
        if self.conclusion is not None:
            raise AssertionError(f"{self} has ended, and nobody has asked for a rerun")
        job = self.jobs.get(name) or self._add_job(name)
        if job.result is not None:
            raise AssertionError(f"{name!r} is not running in {self}")
        world = self.repo.world
        job.needs = result.needs or job.needs
        for needed in job.needs:
            if self.jobs[needed].result is None:
                await self.finish_job(needed, passed())
            job.started_at = world.clock.tick()
        world.clock.now = max(world.clock.now, job.started_at + timedelta(minutes=result.minutes))
        now = world.clock.tick()
        job.result, job.completed_at, job.runner = result, now, result.runner or job.runner
        self.artifacts += [
            FakeArtifact(id=world.new_id(), name=title, content=zipped(files), created_at=now)
            for title, files in result.artifacts.items()
        ]
        await self._send_job("completed", job)
        return job

    async def finish(self, conclusion: str | None = None) -> None:
        """End the attempt. Running jobs pass, and by default the jobs decide the conclusion."""
        if self.conclusion is not None:
            raise AssertionError(f"{self} has ended, and nobody has asked for a rerun")
        for job in self.attempts[-1]:
            if job.result is None:
                await self.finish_job(job.name, passed())
        results = [job.result for job in self.attempts[-1] if job.result]
        seen = {result.conclusion for result in results if not result.continue_on_error}
        worst = next((each for each in ("failure", "cancelled") if each in seen), "success")
        self.conclusion, self.updated_at = conclusion or worst, self.repo.world.clock.tick()
        await self.repo.send("workflow_run", self.run_event("completed"), self.actor)

    async def play(self, results: Mapping[str, Result] | None = None) -> None:
        """End the attempt with these results. Any other running job passes."""
        for name, result in sorted((results or {}).items(), key=lambda each: bool(each[1].needs)):
            await self.finish_job(name, result)
        await self.finish()

    async def rerun_by_person(self, what: str = "failed", *, by: str = MAINTAINER) -> None:
        """Press a rerun button: `failed`, `all`, or a job's name. Then `play` the attempt."""
        self.rerun(
            "all" if what == "all" else "failed" if what == "failed" else self.jobs[what], by
        )
        await self.repo.send("workflow_run", self.run_event("in_progress"), by)

    def rerun(self, what: Literal["failed", "all"] | FakeJob, by: str) -> None:
        """Begin the next attempt without a webhook, or refuse as GitHub does."""
        before = self.attempts[-1]
        if isinstance(what, FakeJob):
            again = [what]
        else:
            again = [job for job in before if what == "all" or job.is_red]
        if refusal := self._refusal(again, one_job=isinstance(what, FakeJob)):
            raise RefusalError(403, refusal)
        names = tuple(job.name for job in again)
        self.reruns.append(
            Rerun(kind="job" if isinstance(what, FakeJob) else what, jobs=names, by=by)
        )
        now = self._next_attempt()
        running = set(names)
        for job in before:
            if job in again or running.intersection(job.needs):
                running.add(job.name)
                self._add_job(job.name).needs = job.needs
            else:  # A job that is carried over gets a new id, but keeps its times and result.
                new_id = self.repo.world.new_id()
                self._list(replace(job, id=new_id, attempt=self.attempt, created_at=now))

    def run_event(self, action: str) -> Json:
        workflow = self.workflow_json()
        status = {"status": "queued"} if action == "requested" else {}
        return {"action": action, "workflow_run": self.json() | status, "workflow": workflow}

    def workflow_json(self) -> Json:
        path = f".github/workflows/{self.file}"
        return {"id": self.repo.workflow_id(self.file), "name": self.workflow, "path": path}

    def json(self) -> Json:
        repo, world = self.repo, self.repo.world
        source = self.pull if self.event.startswith("pull_request") else None
        from_fork = source is not None and source.fork
        linked = [
            pull.linked_json()
            for pull in ([] if from_fork else repo.pulls)
            if pull.state == "open" and not pull.fork and pull.branch == self.branch
        ]
        return {
            "id": self.id,
            "name": self.run_name or self.workflow,
            "display_title": self.title,
            "path": f".github/workflows/{self.file}",
            "workflow_id": repo.workflow_id(self.file),
            "run_attempt": self.attempt,
            "event": self.event,
            "status": "completed" if self.conclusion else "in_progress",
            "conclusion": self.conclusion,
            "head_sha": self.sha,
            "head_branch": self.branch,
            "url": f"{repo.api_url}/actions/runs/{self.id}",
            "html_url": self.url,
            "pull_requests": linked,
            "created_at": stamp(self.created_at),
            "updated_at": stamp(self.updated_at),
            "run_started_at": stamp(self.started_at),
            "actor": world.user(self.actor),
            "triggering_actor": world.user(self.reruns[-1].by if self.reruns else self.actor),
            "repository": _minimal(repo.json()),
            "head_repository": _minimal(source.head_repo_json() if source else repo.json()),
        }

    def _branch_and_sha(self, target: FakePull | str) -> tuple[str, str]:
        """Return the branch and the commit that the run reports."""
        if isinstance(target, str):
            return target, self.repo.head(target)
        if self.event == "push":
            return f"pull-request/{target.number}", target.sha
        if self.event == "merge_group":
            base = self.repo.head(target.base)
            trial = self.repo.git.commit((base, target.sha), target.changes)
            return f"gh-readonly-queue/{target.base}/pr-{target.number}-{base}", trial
        return target.branch, target.sha

    def _tested(self) -> Commit | None:
        """Return what the run tests. A dispatched run may check out anything, so that is None."""
        git = self.repo.git
        if self.pull and self.event.startswith("pull_request"):
            return git.commits[git.merge(self.repo.head(self.pull.base), self.sha)]
        return None if self.event.endswith("_dispatch") else git.find(self.sha)

    def _next_attempt(self) -> datetime:
        self.started_at = self.updated_at = self.repo.world.clock.tick()
        self.conclusion = None
        self.attempts.append([])
        return self.started_at

    def _refusal(self, jobs: list[FakeJob], *, one_job: bool) -> str | None:
        if self.conclusion is None:
            subject = "The workflow run containing this job" if one_job else "This workflow"
            return f"{subject} is already running"
        if any(job.attempt != self.attempt for job in jobs):
            return "Only jobs from the current attempt can be re-run"
        if self.repo.world.clock.now - self.created_at > RERUN_WINDOW:
            return "Unable to retry this workflow run because it was created over a month ago"
        if not jobs or len(self.reruns) >= MAX_RERUNS:
            return "This workflow run cannot be retried"
        return None

    def _add_job(self, name: str) -> FakeJob:
        job_id, now = self.repo.world.new_id(), self.repo.world.clock.now
        job = FakeJob(
            run=self,
            id=job_id,
            name=name,
            attempt=self.attempt,
            created_at=now,
            started_at=now,
            runner=f"gpu-runner-{job_id % 1_000_000}",
        )
        self._list(job)
        return job

    def _list(self, job: FakeJob) -> None:
        self.attempts[-1].append(job)
        self.repo.jobs[job.id] = job

    async def _send_job(self, action: str, job: FakeJob) -> None:
        await self.repo.send(
            "workflow_job", {"action": action, "workflow_job": job.json()}, self.actor
        )


def _minimal(repo: Json | None) -> Json | None:
    """Remove the settings that GitHub leaves out of a repository inside a run."""
    return repo and {key: repo[key] for key in repo if key not in ("default_branch", "has_issues")}
