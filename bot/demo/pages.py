"""The demo's own pages: its stories, and what the links in a comment or an issue lead to."""

from collections.abc import Sequence
from difflib import unified_diff
from importlib.resources import files

import jinja2
from aiohttp import web
from markdown_it import MarkdownIt
from markupsafe import Markup

from bot.demo.chapters import Chapter
from bot.demo.github import FakeGitHub, FakeRepo, FakeRun
from bot.demo.github.git import Commit
from bot.demo.github.logs import stored_log
from bot.demo.jenkins import FakeJenkins
from bot.demo.posts import split_post

PREFIX = "/demo"
"""This path takes the place of `https://github.com` in the stand-in's links."""

_REPO = PREFIX + "/{owner}/{repo}"
_JENKINS = PREFIX + "/jenkins"
_HEADERS = {"Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src data:"}
_MARKDOWN = MarkdownIt("js-default")  # This preset escapes raw HTML.


class Pages:
    def __init__(self, github: FakeGitHub, jenkins: FakeJenkins, chapters: Sequence[Chapter]):
        self._github, self._jenkins, self._chapters = github, jenkins, chapters
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader("bot.demo"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
        )
        self._templates.globals.update(prefix=PREFIX, split_post=split_post)
        self._templates.filters["markdown"] = self._html

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get(PREFIX, self._stories),
            web.get(f"{PREFIX}/", self._stories),
            web.get(f"{PREFIX}/style.css", self._style),
            web.get(_JENKINS + "/{path:.*}", self._jenkins_log),
            web.get(_REPO, self._stories),
            web.get(_REPO + r"/{kind:pull|issues}/{number:\d{1,9}}", self._thread),
            web.get(_REPO + r"/actions/runs/{run:\d{1,18}}{attempt:(/attempts/\d+)?}", self._run),
            web.get(_REPO + r"/actions/runs/{run}/job/{job:\d{1,18}}", self._job_log),
            web.get(_REPO + "/blob/{sha}/{path:.+}", self._file),
            web.get(_REPO + "/commit/{head}", self._changes),
            web.get(_REPO + r"/compare/{base:\w+}...{head:\w+}", self._changes),
        ]

    async def _stories(self, _request: web.Request) -> web.Response:
        return self._page("stories", title="Warpwatch at work", chapters=self._chapters)

    async def _style(self, _request: web.Request) -> web.Response:
        style = (files("bot.demo") / "templates" / "style.css").read_text("utf-8")
        return web.Response(text=style, content_type="text/css")

    async def _thread(self, request: web.Request) -> web.Response:
        thread = self._repo(request).threads.get(int(request.match_info["number"]))
        if thread is None:
            raise web.HTTPNotFound
        return self._page("thread", title=f"{thread.title} #{thread.number}", thread=thread)

    async def _run(self, request: web.Request) -> web.Response:
        wanted = int(request.match_info["run"])
        run: FakeRun | None = next((r for r in self._repo(request).runs if r.id == wanted), None)
        if run is None:
            raise web.HTTPNotFound
        return self._page("run", title=f"{run.workflow} on {run.branch}", run=run)

    async def _job_log(self, request: web.Request) -> web.Response:
        job = self._repo(request).jobs.get(int(request.match_info["job"]))
        if job is None:
            raise web.HTTPNotFound
        log = b"This job has no log."
        if job.result is not None and job.result.log is not None:
            log = b"".join(stored_log(job.result, job.started_at, job.run.tested))
        return self._listing(f"Log of {job.name}", log)

    async def _jenkins_log(self, request: web.Request) -> web.Response:
        """Show the log of the stage that the link selects, or else of the whole build."""
        path, node = request.match_info["path"], request.query.get("selected-node")
        for run in self._jenkins.runs:
            for build in run.builds:
                if path.startswith(f"{run.job_path}/{build.number}/"):
                    jobs = [job for job in build.executions if node in (None, str(job.id))]
                    log = b"".join(chunk for job in jobs for chunk in job.output(b"", b"\n"))
                    return self._listing(f"Log of {', '.join(job.name for job in jobs)}", log)
        raise web.HTTPNotFound

    async def _file(self, request: web.Request) -> web.Response:
        path = request.match_info["path"]
        content = self._commit(request, request.match_info["sha"]).files.get(path)
        if content is None:
            raise web.HTTPNotFound
        return self._listing(path, content)

    async def _changes(self, request: web.Request) -> web.Response:
        head = self._commit(request, request.match_info["head"])
        base = self._commit(request, request.match_info.get("base", (*head.parents, head.sha)[0]))
        lines: list[str] = []
        for path in sorted({*base.files, *head.files}):
            old, new = (each.files.get(path, b"").decode().splitlines() for each in (base, head))
            lines += unified_diff(old, new, f"a/{path}", f"b/{path}", lineterm="")
        return self._listing(f"From {base.sha[:7]} to {head.sha[:7]}", "\n".join(lines).encode())

    def _repo(self, request: web.Request) -> FakeRepo:
        name = "{owner}/{repo}".format_map(request.match_info)
        repo = next((repo for repo in self._github.repos if repo.name == name), None)
        if repo is None:
            raise web.HTTPNotFound
        return repo

    def _commit(self, request: web.Request, ref: str) -> Commit:
        if commit := self._repo(request).git.find(ref):
            return commit
        raise web.HTTPNotFound

    def _listing(self, title: str, content: bytes) -> web.Response:
        lines = content.decode("utf-8-sig", errors="replace").splitlines()
        return self._page("listing", title=title, lines=lines)

    def _page(self, template: str, **values: object) -> web.Response:
        html = self._templates.get_template(f"{template}.html.j2").render(values)
        return web.Response(text=html, content_type="text/html", headers=_HEADERS)

    def _html(self, markdown: str) -> Markup:
        """Render Markdown, and point its Jenkins links here, since that stand-in has no pages."""
        return Markup(_MARKDOWN.render(markdown.replace(f"]({self._jenkins.url}", f"]({_JENKINS}")))
