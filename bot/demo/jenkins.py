"""A local Jenkins with multibranch pipelines, whose jobs are the branches of one `parallel`.

async with FakeJenkins(repo) as jenkins:
    run = await jenkins.run(pull, {"CUDA-12.2": failed(log), "HIP": passed()})
    ...  # The bot asks for a rerun.
    await run.play({"CUDA-12.2": passed()})
"""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from typing import Literal
from urllib.parse import quote, unquote

from aiohttp import web

from bot.demo import jenkins_views as views
from bot.demo.ci_runs import Build, JobAttempt, ScriptedRun
from bot.demo.ci_server import FakeCIServer, text_response
from bot.demo.github import FakePull, FakeRepo

Plugin = Literal["graph-view", "blue-ocean", "stage-view"]

USER = "warpwatch"
PREFIX = "/jenkins"
_FOLDER = re.compile(r"/(job/[^/]+/)?api/json")
_JOB = re.compile(r"/(job/[^/]+/job/[^/]+)/(?:([0-9]+)/)?(.*)")
_BLUE_OCEAN = re.compile(
    r"/blue/rest/organizations/jenkins/pipelines/([^/]+)/branches/([^/]+)/runs/([0-9]+)/(.*)"
)
_STATUSES = {
    "SUCCESS": ("success", "This commit looks good"),
    "FAILURE": ("error", "This commit cannot be built"),
    "ABORTED": ("error", "The build of this commit was aborted"),
    "NOT_BUILT": ("error", "Something is wrong with the build of this commit"),
}


class FakeJenkinsRun(ScriptedRun):
    def __init__(
        self, jenkins: FakeJenkins, target: FakePull | str, *, workflow: str, sha: str | None
    ) -> None:
        super().__init__(jenkins.repo, target, workflow=workflow, sha=sha)
        self._jenkins = jenkins
        name = f"PR-{self.pull.number}" if self.pull else quote(self.branch, safe="")
        self.job_path = f"job/{quote(workflow, safe='')}/job/{quote(name, safe='')}"

    @property
    def job_url(self) -> str:
        return f"{self._jenkins.url}/{self.job_path}/"

    @property
    def url(self) -> str:
        return f"{self.job_url}{self.build.number}/"

    def _next_number(self) -> int:
        return 1 + len(self._jenkins.builds_of(self.job_path))

    async def _announce_start(self) -> None:
        await self._post("pending", self.job_url, "This commit is scheduled to be built")
        for build in self._jenkins.builds_of(self.job_path):
            # A new build aborts any older one that its job is still running.
            is_older = build.number < self.build.number and build is build.run.build
            if is_older and build.conclusion is None:
                await build.run.finish("superseded")
        await self._post("pending", self.url, "This commit is being built")

    async def _announce_job(self, job: JobAttempt) -> None:
        """Post nothing, since Jenkins has one status for the whole pipeline."""

    async def _announce_end(self) -> None:
        state, description = _STATUSES[views.ending(self.build)[0]]
        await self._post(state, self.url, description)

    async def _post(self, state: str, page: str, description: str) -> None:
        context = f"continuous-integration/jenkins/{'pr-merge' if self.pull else 'branch'}"
        await self.repo.status(self.sha, context, state, f"{page}display/redirect", description)


class FakeJenkins(FakeCIServer[FakeJenkinsRun]):
    def __init__(self, repo: FakeRepo, *, plugins: Sequence[Plugin] = ("graph-view",)) -> None:
        super().__init__(repo)
        self.plugins = plugins
        self.quiet_steps: dict[str, int] = {}
        """For a job's name, how many steps pass before the one that prints its output."""
        self.labels_console = True
        """If false, the console is served only as plain text."""
        self.ignores_tree = False
        """If true, `tree` has no effect, as behind a proxy that drops it."""
        self.deleted: list[Build] = []
        self.open_to_visitors = "."
        """A pattern for the paths that can be read with no credentials."""
        self.answer_to_visitors: Callable[[], web.Response] = lambda: _page(403, "Sign in")
        """The answer to any other request that has none."""

    @property
    def url(self) -> str:
        return self.origin + PREFIX

    @property
    def environment(self) -> dict[str, str]:
        return {
            "JENKINS_URL": self.url,
            "JENKINS_USER": USER,
            "JENKINS_TOKEN": self.token,
            "JENKINS_REPOS": self.repo.name,
        }

    def serve_from(self, origin: str) -> web.RouteDef:
        """Return a route for the server at `origin`, to use in place of `async with`."""
        self.origin = origin
        return web.route("*", PREFIX + "/{path:.*}", self.handle)

    def builds_of(self, job_path: str) -> list[Build]:
        """Return a job's builds, newest first."""
        builds = [build for run in self.runs if run.job_path == job_path for build in run.builds]
        return sorted(builds, key=lambda build: -build.number)

    def _new_run(self, target: FakePull | str, workflow: str, sha: str | None) -> FakeJenkinsRun:
        return FakeJenkinsRun(self, target, workflow=workflow, sha=sha)

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        expected = "Basic " + b64encode(f"{USER}:{self.token}".encode()).decode()
        if "Authorization" not in request.headers:
            if request.method != "GET" or not re.search(self.open_to_visitors, request.path):
                return self.answer_to_visitors()
        elif request.headers["Authorization"] != expected:
            return _page(403, "Authentication required")
        match self._route(request):
            case None:
                return _page(404, "Not Found")
            case web.Response() as response:
                return response
            case dict() | list() as data:
                return web.json_response(data)
            case log:
                return text_response(log)

    def _route(self, request: web.Request) -> views.View | web.Response:
        path = request.rel_url.raw_path.removeprefix(PREFIX)
        if path == "/queue/api/json":
            waiting = [run for run in self.runs if run.build.queued]
            return {"items": [{"task": {"url": run.job_url}} for run in waiting]}
        if folder := _FOLDER.fullmatch(path):
            return self._folder(folder[1] or "", detailed="tree" in self._query(request))
        if (blue := _BLUE_OCEAN.fullmatch(path)) and "blue-ocean" in self.plugins:
            build = self._started(f"job/{blue[1]}/job/{blue[2]}").get(blue[3])
            return views.blue_ocean(build, blue[4], request.query) if build else None
        if not (job := _JOB.fullmatch(path)):
            return None
        builds = self._started(job[1])
        if builds and (job[2], job[3]) == (None, "api/json"):
            return views.job(list(builds.values()), self._query(request))
        return self._of_build(request, builds[job[2]], job[3]) if job[2] in builds else None

    def _of_build(self, request: web.Request, build: Build, page: str) -> views.View | web.Response:
        if (request.method, page) == ("POST", "replay/rebuild"):
            build.run.rebuild(build, USER)
            return web.Response(status=302, headers={"Location": "../.."})
        if page.startswith("stages/") and "graph-view" in self.plugins:
            return views.graph_view(build, page, request.query)
        if page.startswith(("wfapi/", "execution/")) and "stage-view" in self.plugins:
            return views.stage_view(build, page, self.quiet_steps)
        if page == "consoleText":
            return views.console(build, self.quiet_steps, html=False)
        if page == "logText/progressiveHtml" and self.labels_console:
            html = b"".join(views.console(build, self.quiet_steps, html=True))
            return web.Response(body=html, content_type="text/html")
        return views.core(build, page, self._query(request))

    def _folder(self, path: str, *, detailed: bool) -> views.View:
        """List the server's projects, or the jobs of the project at `path`."""
        jobs = {}
        for run in (run for run in self.runs if run.job_path.startswith(path)):
            name = unquote(run.job_path.removeprefix(path).split("/")[1])
            details = {"color": "blue", "actions": [views.job_link(run)] if detailed else []}
            jobs[name] = {"name": name, **(details if path else {})}
        return {"jobs": list(jobs.values())} if jobs or not path else None

    def _query(self, request: web.Request) -> Mapping[str, str]:
        return {} if self.ignores_tree else request.query

    def _started(self, job_path: str) -> dict[str, Build]:
        kept = (build for build in self.builds_of(job_path) if build not in self.deleted)
        return {str(build.number): build for build in kept if not build.queued}


def _page(status: int, text: str) -> web.Response:
    return web.Response(
        status=status, text=f"<html><h2>{text}</h2></html>", content_type="text/html"
    )
