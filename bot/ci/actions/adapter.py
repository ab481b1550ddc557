"""GitHub Actions as a CI system."""

import re
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from http import HTTPStatus

from cachetools import TTLCache

from bot.ci.actions.artifacts import Uploads
from bot.ci.actions.listings import ended_between, jobs_of_attempt, runs_of_workflow
from bot.ci.actions.names import WorkflowNames
from bot.ci.actions.payloads import SYSTEM, RunShape
from bot.ci.protocol import Granularity, Leads
from bot.github.app import GitHub
from bot.github.connection import Connection, ignore
from bot.github.payloads import Shape, stamp
from bot.models.errors import NotFoundError, RefusedError, UnavailableError
from bot.models.repos import Repo
from bot.models.runs import RED, Job, JobNotes, Outcome, PastRun, Run, RunRef, Status, Trigger

# Each report costs a call, and a job rarely uploads more.
MAX_REPORTS = 3
# A run's failed jobs are read just after its jobs are listed, and few runs are read at one time.
CACHED_RUNS, CACHED_RUN_SECONDS = 128, 600

# GitHub lists these jobs as cancelled, though nobody cancelled them.
_NOT_A_CANCELLATION = re.compile(
    "has exceeded the maximum execution time"
    "|lost communication with the server"
    "|runner has received a shutdown signal"
    "|was not acquired by Runner"
    "|repeatedly failed to be acquired"
    "|while awaiting a runner"
    "|no enabled runners online"
)


class _Annotation(Shape):
    annotation_level: str | None = None
    message: str | None = None


class Actions:
    name = SYSTEM
    granularity = Granularity.ONE_OR_FAILED
    obeys_aliases = False
    reruns_for = timedelta(days=30)
    can_resend = True
    lists_by_date = True

    def __init__(self, github: GitHub) -> None:
        self._github = github
        self._names = WorkflowNames()
        self._uploads: TTLCache[tuple[int, RunRef], Uploads] = TTLCache(
            CACHED_RUNS, CACHED_RUN_SECONDS
        )

    def claim(self, repo: Repo, status: Status) -> RunRef | None:
        """Claim no status, since Actions has its own webhooks and posts no statuses."""
        return None

    async def fetch(self, repo: Repo, ref: RunRef) -> Run:
        """Fetch a run with every attempt's jobs. Raise `NotFoundError` if it has been deleted."""
        return await self.with_jobs(repo, await self._run(repo, ref))

    async def with_jobs(self, repo: Repo, run: Run) -> Run:
        """Add every attempt's jobs to a run that a listing has given."""
        jobs: list[Job] = []
        for attempt in range(1, run.attempt + 1):
            earlier = {(job.name, job.started_at, job.ended_at) for job in jobs}
            jobs += [
                job
                for job in await self._jobs(repo, run, attempt)
                if (job.name, job.started_at, job.ended_at) not in earlier
                and not _predates_its_attempt(job, run)
            ]
        # Approving a held run starts its second attempt, though the first ran no job.
        ran = any(job.attempt < run.attempt and job.outcome is not Outcome.SKIPPED for job in jobs)
        if any(job.outcome in RED for job in jobs):
            self._uploads[repo.id, run.ref] = Uploads(jobs)
        return replace(run, jobs=tuple(jobs), is_rerun=ran)

    def log(self, repo: Repo, ref: RunRef, job: Job) -> AsyncIterator[bytes]:
        return self._api(repo).download("/actions/jobs/{job}/logs", job=job.id)

    async def notes(self, repo: Repo, ref: RunRef, job: Job) -> JobNotes:
        route = "/check-runs/{id}/annotations{?per_page}"
        try:
            annotations = await self._api(repo).collect(
                route, _Annotation.many, max_pages=1, id=job.check_run or job.id
            )
        except RefusedError as error:
            if error.status == HTTPStatus.UNPROCESSABLE_ENTITY:  # They exist, and may yet come.
                raise UnavailableError(str(error)) from None
            annotations = []
        lines = tuple(
            line
            for note in annotations
            for line in (note.message or "").splitlines()
            # Warnings are mostly about deprecated actions.
            if note.annotation_level not in ("notice", "warning")
            or _NOT_A_CANCELLATION.search(line)
        )
        failed = job.outcome is Outcome.FAILED or any(map(_NOT_A_CANCELLATION.search, lines))
        return JobNotes(lines=lines, failed=failed, cut_short=job.cut_short)

    async def reports(
        self, repo: Repo, ref: RunRef, job: Job
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        api, uploads = self._api(repo), self._uploads.get((repo.id, ref))
        if uploads is None or not uploads.covers(job):
            uploads = Uploads()
        ours = await uploads.of_job(job, api, ref, partial(self.fetch, repo, ref))
        for artifact in sorted(ours, key=lambda each: each.size_in_bytes)[:MAX_REPORTS]:
            yield api.download("/actions/artifacts/{id}/zip", id=artifact.id)

    async def has_newer(self, repo: Repo, run: Run) -> bool:
        if not run.workflow_file or not run.branch:
            return False
        client, since = self._github.repo(repo), f">={stamp(run.created_at)}"
        try:
            later = await runs_of_workflow(
                client, self._names, run.workflow_file, branch=run.branch, created=since
            )
        except NotFoundError:
            return False
        return any(_supersedes(other, run) for other in later)

    async def rerun(self, repo: Repo, run: Run, jobs: Sequence[Job] | None) -> None:
        if jobs is None:
            route, target = "/actions/runs/{id}/rerun", run.ref.locator
        elif _are_all_the_failed(jobs, run):
            route, target = "/actions/runs/{id}/rerun-failed-jobs", run.ref.locator
        elif len(jobs) == 1:
            route, target = "/actions/jobs/{id}/rerun", await self._current_id(repo, run, jobs[0])
        else:
            raise RefusedError("GitHub Actions can rerun one job or all the failed ones")
        await self._api(repo).write("POST", route, None, ignore, id=target)

    async def was_rerun(self, repo: Repo, run: Run) -> bool:
        return (await self._run(repo, run.ref)).attempt > run.attempt

    async def past_runs(
        self, repo: Repo, *, since: datetime, until: datetime, leads: Leads | None = None
    ) -> Sequence[PastRun]:
        since, until = since.replace(microsecond=0), until.replace(microsecond=0)
        client = self._github.repo(repo)
        shapes = {shape.id: shape for shape in await ended_between(client, since, until)}
        runs = [
            await self._names.run_of(client, shape)
            for shape in sorted(shapes.values(), key=lambda shape: (shape.created_at, shape.id))
            if _may_test_code(shape.value(repo))
        ]
        return [
            PastRun(ref=run.ref, created_at=run.created_at, version=str(run.attempt), run=run)
            for run in runs
        ]

    def _api(self, repo: Repo) -> Connection:
        return self._github.repo(repo).api

    async def _run(self, repo: Repo, ref: RunRef) -> Run:
        client = self._github.repo(repo)
        shape = await client.api.get("/actions/runs/{run}", RunShape.one, run=ref.locator)
        return await self._names.run_of(client, shape)

    async def _jobs(self, repo: Repo, run: Run, attempt: int) -> list[Job]:
        try:
            return await jobs_of_attempt(self._github.repo(repo), run, attempt)
        except NotFoundError:
            if attempt == run.attempt:
                raise
            return []  # An earlier attempt that ran no job may have no list.

    async def _current_id(self, repo: Repo, run: Run, job: Job) -> str:
        """Return the job's id in the current attempt, since GitHub refuses to rerun an older id."""
        if job.attempt < run.attempt:
            for current in await self._jobs(repo, run, run.attempt):
                if current.name == job.name:
                    return current.id
        return job.id


def _may_test_code(run: Run) -> bool:
    """Say whether a run may have run a job on a branch's or a pull request's code."""
    never_ran = run.outcome is Outcome.SKIPPED and run.attempt == 1
    return run.trigger is not Trigger.OTHER and not never_ran


def _predates_its_attempt(job: Job, run: Run) -> bool:
    """Say whether a job was carried over from an earlier attempt, with its old times and result."""
    if job.attempt == 1 or job.attempt != run.attempt or job.outcome is Outcome.PENDING:
        return False
    return job.started_at is not None and job.started_at < run.started_at


def _supersedes(other: Run, run: Run) -> bool:
    """Say whether `other` is a later run of the same branch that replaces `run`.

    A fork may reuse our branch's name, and one commit can start a push run and a pull request run.
    """
    return (
        int(other.id) > int(run.id)
        and other.outcome is not Outcome.SKIPPED
        and (other.branch, other.fork) == (run.branch, run.fork)
        and (
            other.sha != run.sha or (other.trigger is Trigger.PULL) == (run.trigger is Trigger.PULL)
        )
    )


def _are_all_the_failed(jobs: Sequence[Job], run: Run) -> bool:
    """Say whether `jobs` are all the failed jobs, plus any cancelled ones, which GitHub adds."""
    failed = {job.name for job in run.latest_jobs if job.outcome is Outcome.FAILED}
    red = all(job.outcome in RED for job in jobs)
    return bool(jobs) and red and failed <= {job.name for job in jobs}
