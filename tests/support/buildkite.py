"""A local Buildkite API, with a status for every job and the real one's rate limit.

async with FakeBuildkite(repo) as buildkite:
    run = await buildkite.run(pull, {"Kernels": lost(), "Models": passed()})
    ...  # The bot retries the lost job.
    await run.play({"Kernels": passed()})
"""

from __future__ import annotations

import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack
from datetime import datetime
from uuid import UUID

from aiohttp import web

from bot.demo.ci_runs import Build, End, JobAttempt, ScriptedRun
from bot.demo.ci_server import FakeCIServer, text_response
from bot.demo.github import FakePull, FakeRepo
from bot.demo.github.clock import stamp
from bot.demo.github.runs import Rerun
from bot.demo.github.webhooks import Json
from bot.demo.github.world import MAINTAINER
from tests.support.canned import Canned, canned

USER = "warpwatch"
SIGNATURE = "5i4%2B99rU/nSzsQ"
_WINDOW_SECONDS = 60
_CONTEXT_LENGTH = 49
_PATH = re.compile(r"(?:/pipelines/([\w-]+))?/builds(?:/([0-9]+)(?:/jobs/([\w-]+))?(?:/(.+))?)?")
_WAITER = {"id": str(UUID(int=0)), "type": "waiter"}
_BUILD_STATES = {"success": "passed", "failure": "failed"}
_JOB_STATES: dict[End, Json] = {
    "running": {"state": "running"},
    "passed": {"state": "passed", "exit_status": 0},
    "failed": {"state": "failed", "exit_status": 1},
    "lost": {"state": "failed", "exit_status": -1},
    "timed-out": {"state": "timed_out", "exit_status": -1, "signal_reason": "cancel"},
    "fail-fast": {"state": "canceled", "exit_status": -1, "signal_reason": "cancel"},
    "cancelled": {"state": "canceled", "exit_status": -1, "signal_reason": "cancel"},
    "skipped": {"state": "broken"},
}


class FakeBuildkiteRun(ScriptedRun):
    def __init__(
        self, buildkite: FakeBuildkite, target: FakePull | str, *, workflow: str, sha: str | None
    ) -> None:
        super().__init__(buildkite.repo, target, workflow=_slug(workflow), sha=sha)
        self._buildkite = buildkite

    @property
    def url(self) -> str:
        org = self._buildkite.org
        return f"https://buildkite.com/{org}/{self.workflow}/builds/{self.build.number}"

    async def rerun_by_person(self, what: str = "failed", *, by: str = MAINTAINER) -> None:
        if what == "all":
            await super().rerun_by_person(what, by=by)
            return
        red = [job for job in self.jobs.values() if _can_retry(job)]
        for job in red if what == "failed" else [self.jobs[what]]:
            self.retry(job, by)
        await self._leave_queue()

    def retry(self, job: JobAttempt, by: str) -> JobAttempt:
        """Retry a job. Retries made before the script continues share one entry in `reruns`."""
        names = (*self.reruns.pop().jobs, job.name) if self.build.queued else (job.name,)
        self.clock.tick()
        job.retry = self._add_job(job.name)
        others = any(map(self.fails_build, self.jobs.values()))
        self.reruns.append(Rerun(kind="job" if others else "failed", jobs=names, by=by))
        self.build.conclusion, self.build.ended_at, self.build.queued = None, None, True
        return job.retry

    def fails_build(self, job: JobAttempt) -> bool:
        return job.has_failed and job.name not in self._buildkite.soft_fail

    def _next_number(self) -> int:
        return 1 + len(self._buildkite.builds_of(self.workflow))

    async def _announce_start(self) -> None:
        await self._post("pending", "started")

    async def _announce_job(self, job: JobAttempt) -> None:
        if job.end == "skipped":
            return
        fine = job.end == "passed" or (job.has_failed and not self.fails_build(job))
        state = "success" if fine else "failure" if job.end == "failed" else "error"
        await self._post(state, job.end, job)

    async def _announce_end(self) -> None:
        state = "success" if self.conclusion == "success" else "failure"
        await self._post(state, _BUILD_STATES.get(self.conclusion or "", "canceled"))

    async def _post(self, state: str, what: str, job: JobAttempt | None = None) -> None:
        context = f"buildkite/{self.workflow}{'/pr' if self.pull else ''}"
        url = self.url
        if job:
            context, url = f"{context}/{_slug(job.name)}"[:_CONTEXT_LENGTH], f"{url}#{_uuid(job)}"
        await self.repo.status(self.sha, context, state, url, f"Build #{self.build.number} {what}")


class FakeBuildkite(FakeCIServer[FakeBuildkiteRun]):
    def __init__(
        self, repo: FakeRepo, *, rate_limit: int = 50, clock: Callable[[], float] = time.monotonic
    ) -> None:
        """Allow `rate_limit` calls a minute of `clock`. Raise it to play days of builds at once."""
        super().__init__(repo)
        self.org = _slug(repo.owner)
        self.rate_limit = rate_limit
        self.soft_fail: set[str] = set()
        """The names of the jobs that may fail."""
        self.no_retry: set[str] = set()
        """The names of the jobs whose steps forbid a retry."""
        self.unlabelled: set[str] = set()
        """The jobs whose steps have no label, and whose name is their command."""
        self.visibility: str | None = "public"
        """The pipelines' visibility, which a build's JSON leaves out if it is None."""
        self.scopes = ["read_builds", "read_build_logs", "read_artifacts", "write_builds"]
        self.uploading = 0
        """How many more listings show the artifacts as still being uploaded."""
        self.storage = Canned()
        """The other host, where the artifacts are."""
        self._stack = AsyncExitStack()
        self._clock = clock
        self._window_ends = -math.inf
        self._used = 0

    async def __aenter__(self):
        self.storage = await self._stack.enter_async_context(canned())
        return await super().__aenter__()

    async def __aexit__(self, *_):
        await super().__aexit__()
        await self._stack.aclose()

    @property
    def environment(self) -> dict[str, str]:
        return {
            "BUILDKITE_API_URL": self.origin,
            "BUILDKITE_TOKEN": self.token,
            "BUILDKITE_ORG": self.org,
            "BUILDKITE_REPOS": self.repo.name,
        }

    def builds_of(self, pipeline: str | None) -> list[Build]:
        """Return a pipeline's builds, or every pipeline's for None, newest first."""
        runs = [run for run in self.runs if pipeline in (None, run.workflow)]
        builds = [build for run in runs for build in run.builds]
        return sorted(builds, key=lambda build: build.started_at, reverse=True)

    def _new_run(self, target: FakePull | str, workflow: str, sha: str | None) -> FakeBuildkiteRun:
        return FakeBuildkiteRun(self, target, workflow=workflow, sha=sha)

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            return _refusal(401, "Authentication required")
        now = self._clock()
        if now >= self._window_ends:
            self._window_ends, self._used = now + _WINDOW_SECONDS, 0
        self._used += 1
        over = self._used > self.rate_limit
        response = _refusal(429, "Rate limit exceeded") if over else self._route(request)
        response.headers["RateLimit-User-Limit"] = str(self.rate_limit)
        response.headers["RateLimit-User-Remaining"] = str(max(0, self.rate_limit - self._used))
        response.headers["RateLimit-User-Reset"] = str(math.ceil(self._window_ends - now))
        return response

    def _route(self, request: web.Request) -> web.Response:
        if request.path == "/v2/access-token":
            return web.json_response({"scopes": self.scopes})
        path = _PATH.fullmatch(request.path.removeprefix(f"/v2/organizations/{self.org}"))
        if path is None:
            return _refusal(404, "Not Found")
        pipeline, number, job_id, action = path.groups()
        builds = self.builds_of(pipeline)
        if number is None:
            return web.json_response(self._listing(builds, request))
        build = next((build for build in builds if build.number == int(number)), None)
        job = build and next((job for job in build.executions if _uuid(job) == job_id), None)
        match request.method, action:
            case "GET", None if build:
                return web.json_response(self._build_json(build, request))
            case "PUT", "rebuild" if build:
                build.run.rebuild(build, USER)
                return web.json_response(self._build_json(build.run.build, request))
            case "GET", "log.txt" if job:
                line_stamp = b"\x1b_bk;t=%d\x07" % (job.started_at.timestamp() * 1000)
                return text_response(_log(job, line_stamp))
            case "GET", str() if job and action.startswith("artifacts"):
                return self._artifacts(job, action, request)
            case "PUT", "retry" if build and job:
                return self._retry(build, job)
        return _refusal(404, "Not Found")

    def _artifacts(self, job: JobAttempt, action: str, request: web.Request) -> web.Response:
        if "read_artifacts" not in self.scopes:
            return _refusal(403, "Your access token doesn't have the read_artifacts scope")
        folders = job.result.artifacts if job.result else {}
        files = [(f"{to}/{name}", text) for to in folders for name, text in folders[to].items()]
        if download := re.fullmatch(r"artifacts/([0-9]+)/download", action):
            stored = f"/{job.id}/{download[1]}"
            self.storage.answers.setdefault(stored, files[int(download[1])][1])
            url = f"{self.storage.url}{stored}?Signature={SIGNATURE}"
            return web.json_response({"url": url}, status=302, headers={"Location": url})
        state = "new" if self.uploading else "finished"
        self.uploading = max(0, self.uploading - 1)
        listed = [
            {
                "id": str(n),
                "job_id": _uuid(job),
                "state": state,
                "path": path,
                "file_size": len(text),
            }
            for n, (path, text) in enumerate(files)
        ]
        return web.json_response(_page(listed, request))

    def _retry(self, build: Build, job: JobAttempt) -> web.Response:
        open_runs = [run for run in self.runs if run.build is build]
        cancelled = build.conclusion in ("cancelled", "superseded")
        if not open_runs or cancelled or job.name in self.no_retry or not _can_retry(job):
            return _refusal(400, "This job cannot be retried")
        return web.json_response(self._job_json(open_runs[0].retry(job, USER)))

    def _listing(self, builds: list[Build], request: web.Request) -> list[Json]:
        query = request.query
        branches = [*query.getall("branch", []), *query.getall("branch[]", [])]
        since, until = query.get("created_from"), query.get("created_to")
        found = [
            self._build_json(build, request)
            for build in builds
            if (not branches or _branch(build.run) in branches)
            and query.get("commit") in (None, build.run.sha)
            and (since is None or build.started_at >= datetime.fromisoformat(since))
            and (until is None or build.started_at < datetime.fromisoformat(until))
        ]
        return _page(found, request)

    def _build_json(self, build: Build, request: web.Request) -> Json:
        run, pull = build.run, build.run.pull
        state = "failing" if any(map(run.fails_build, build.jobs.values())) else "running"
        if build.conclusion:
            state = _BUILD_STATES.get(build.conclusion, "canceled")
        source = f"{pull.author if pull and pull.fork else run.repo.owner}/{run.repo.short_name}"
        everything = request.query.get("include_retried_jobs") == "true"
        jobs = [self._job_json(job) for job in build.executions if everything or not job.retry]
        return {
            "number": build.number,
            "state": state,
            "blocked": False,
            "message": pull.title if pull else "Update",
            "commit": run.sha,
            "branch": _branch(run),
            "pull_request": pull
            and {"id": str(pull.number), "repository": f"https://github.com/{source}.git"},
            "rebuilt_from": build.repeats and {"number": build.repeats.number},
            "pipeline": {"slug": run.workflow, "repository": f"git@github.com:{run.repo.name}.git"}
            | ({"visibility": self.visibility} if self.visibility else {}),
            "created_at": stamp(build.started_at),
            "started_at": stamp(build.started_at),
            "finished_at": stamp(build.ended_at),
        } | ({} if "exclude_jobs" in request.query else {"jobs": [*jobs, _WAITER]})

    def _job_json(self, job: JobAttempt) -> Json:
        labels = job.result.labels if job.result else ("default",)
        return _JOB_STATES[job.end] | {
            "id": _uuid(job),
            "type": "script",
            "command" if job.name in self.unlabelled else "name": job.name,
            "soft_failed": job.has_failed and job.name in self.soft_fail,
            "retried": job.retry is not None,
            "retried_in_job_id": job.retry and _uuid(job.retry),
            "agent": {"name": f"{job.runner}-1", "hostname": job.runner},
            "agent_query_rules": [f"queue={'-'.join(sorted(labels))}"],
            "created_at": stamp(job.started_at),
            "started_at": stamp(job.started_at),
            "finished_at": stamp(job.ended_at),
        }


def _page(entries: list[Json], request: web.Request) -> list[Json]:
    size = min(int(request.query.get("per_page", 30)), 100)
    return entries[(int(request.query.get("page", 1)) - 1) * size :][:size]


def _log(job: JobAttempt, line_stamp: bytes) -> Iterator[bytes]:
    yield line_stamp + b"~~~ Running commands\r\n" + line_stamp + b"\x1b[90m$\x1b[0m ci/run.sh\r\n"
    yield from job.output(line_stamp, b"\r\n")
    if job.end == "failed":
        error = "\x1b[31m🚨 Error: The command exited with status 1\x1b[0m\r\n".encode()
        yield line_stamp + error + line_stamp + b"^^^ +++\r\n"


def _can_retry(job: JobAttempt) -> bool:
    return job.retry is None and job.end not in ("running", "passed", "skipped")


def _branch(run: ScriptedRun) -> str:
    return f"{run.pull.author}:{run.branch}" if run.pull and run.pull.fork else run.branch


def _uuid(job: JobAttempt) -> str:
    return str(UUID(int=job.id))


def _slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")


def _refusal(status: int, message: str) -> web.Response:
    return web.json_response({"message": message}, status=status)
