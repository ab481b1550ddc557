"""The pages of a Jenkins build that Warpwatch links to."""

from aiohttp import web

from bot.demo import jenkins_views
from bot.demo.ci_runs import Build
from bot.demo.jenkins import PREFIX, FakeJenkins
from bot.demo.pages.html import found, log_lines, page

_BUILD = PREFIX + r"/{job:job/[^/]+/job/[^/]+}/{number:\d{1,9}}/"


class JenkinsPages:
    def __init__(self, jenkins: FakeJenkins) -> None:
        self._jenkins = jenkins

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get(_BUILD, self._stages),
            web.get(_BUILD + "display/redirect", self._stages),
            web.get(_BUILD + "stages/", self._stages),
            web.get(_BUILD + "console", self._console),
        ]

    async def _stages(self, request: web.Request) -> web.Response:
        """List a build's stages, with the log of the one that the link selects."""
        build = self._build(request)
        if (node := request.query.get("selected-node")) is None:
            return _build_page(build, heading=None, lines=[])
        stage = found(next((each for each in build.executions if str(each.id) == node), None))
        lines = log_lines(jenkins_views.stage_log(stage))
        return _build_page(build, heading=f"Log of {stage.name}", lines=lines)

    async def _console(self, request: web.Request) -> web.Response:
        build = self._build(request)
        lines = log_lines(jenkins_views.console(build, {}, html=False))
        return _build_page(build, heading="Console output", lines=lines)

    def _build(self, request: web.Request) -> Build:
        builds = self._jenkins.builds_of(request.match_info["job"])
        number = int(request.match_info["number"])
        return found(next((build for build in builds if build.number == number), None))


def _build_page(build: Build, *, heading: str | None, lines: list[str]) -> web.Response:
    run = build.run
    title = f"Jenkins: {run.workflow} on {run.branch}, build {build.number}"
    return page("build", title=title, repo=run.repo, build=build, heading=heading, lines=lines)
