"""The pages that stand in for github.com."""

from collections.abc import Iterator
from difflib import unified_diff

from aiohttp import web

from bot.demo.github import FakeGitHub, FakePull, FakeRepo
from bot.demo.github.git import Commit
from bot.demo.github.logs import stored_log
from bot.demo.pages.html import PREFIX, found, log_lines, page

_REPO = PREFIX + "/{owner}/{repo}"
_RUN = _REPO + r"/actions/runs/{run:\d{1,18}}"


class GitHubPages:
    def __init__(self, github: FakeGitHub) -> None:
        self._github = github

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get(_REPO, self._repository),
            web.get(_REPO + r"/{kind:pull|issues}/{number:\d{1,9}}", self._thread),
            web.get(_REPO + r"/pull/{number:\d{1,9}}/{tab:checks}", self._thread),
            web.get(_REPO + "/actions/workflows/{file}", self._workflow),
            web.get(_RUN + r"{attempt:(/attempts/\d+)?}", self._run),
            web.get(_RUN + r"/job/{job:\d{1,18}}", self._job),
            web.get(_REPO + "/blob/{sha}/{path:.+}", self._file),
            web.get(_REPO + "/commit/{sha}", self._commit),
            web.get(_REPO + r"/compare/{base:\w+}...{head:\w+}", self._comparison),
        ]

    async def _repository(self, request: web.Request) -> web.Response:
        repo = self._repo(request)
        workflows = {run.file: run.workflow for run in repo.runs}
        return page("repository", title=repo.name, repo=repo, workflows=workflows)

    async def _thread(self, request: web.Request) -> web.Response:
        repo = self._repo(request)
        thread = found(repo.threads.get(int(request.match_info["number"])))
        title = f"{thread.title} #{thread.number}"
        if not isinstance(thread, FakePull):
            return page("issue", title=title, repo=repo, thread=thread)
        return page(
            "pull",
            title=title,
            repo=repo,
            thread=thread,
            runs=[run for run in repo.runs if run.pull is thread],
            statuses=repo.statuses.get(thread.sha, []),
            check=repo.check(thread.sha),
            only_checks="tab" in request.match_info,
        )

    async def _workflow(self, request: web.Request) -> web.Response:
        repo, file = self._repo(request), request.match_info["file"]
        runs = found([run for run in repo.runs if run.file == file] or None)
        return page("workflow", title=f"Runs of {runs[0].workflow}", repo=repo, runs=runs)

    async def _run(self, request: web.Request) -> web.Response:
        repo, wanted = self._repo(request), int(request.match_info["run"])
        run = found(next((run for run in repo.runs if run.id == wanted), None))
        return page("run", title=f"{run.workflow} on {run.branch}", repo=repo, run=run)

    async def _job(self, request: web.Request) -> web.Response:
        repo = self._repo(request)
        job = found(repo.jobs.get(int(request.match_info["job"])))
        lines = []
        if job.result is not None and job.result.log is not None:
            lines = log_lines(stored_log(job.result, job.started_at, job.run.tested))
        return page("job", title=job.name, repo=repo, job=job, lines=lines)

    async def _file(self, request: web.Request) -> web.Response:
        repo, path = self._repo(request), request.match_info["path"]
        commit = found(repo.git.find(request.match_info["sha"]))
        lines = found(commit.files.get(path)).decode().splitlines()
        return page("file", title=path, repo=repo, commit=commit, lines=lines)

    async def _commit(self, request: web.Request) -> web.Response:
        repo = self._repo(request)
        commit = found(repo.git.find(request.match_info["sha"]))
        parent = repo.git.commits[commit.parents[0]] if commit.parents else None
        diff = list(_diff(parent, commit))
        return page(
            "changes", title=f"Commit {commit.sha[:7]}", repo=repo, commits=[commit], diff=diff
        )

    async def _comparison(self, request: web.Request) -> web.Response:
        repo = self._repo(request)
        base, head = (found(repo.git.find(request.match_info[end])) for end in ("base", "head"))
        added = repo.git.history(head.sha) - repo.git.history(base.sha)
        return page(
            "changes",
            title=f"From {base.sha[:7]} to {head.sha[:7]}",
            repo=repo,
            commits=[commit for commit in repo.git.commits.values() if commit.sha in added],
            diff=list(_diff(base, head)),
        )

    def _repo(self, request: web.Request) -> FakeRepo:
        name = "{owner}/{repo}".format_map(request.match_info)
        return found(next((repo for repo in self._github.repos if repo.name == name), None))


def _diff(base: Commit | None, head: Commit) -> Iterator[str]:
    before = base.files if base else {}
    for path in sorted({*before, *head.files}):
        old, new = (files.get(path, b"").decode().splitlines() for files in (before, head.files))
        yield from unified_diff(old, new, f"a/{path}", f"b/{path}", lineterm="")
