"""What the stand-ins for Jenkins and Buildkite share: a server on loopback for one repository."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable, Mapping
from typing import Generic, Self, TypeVar

from aiohttp import web

from bot.demo.ci_runs import ScriptedRun
from bot.demo.github import FakePull, FakeRepo, Result
from bot.demo.github.faults import Call, Faults
from bot.demo.github.runs import Rerun
from bot.demo.loopback import Loopback

RunType = TypeVar("RunType", bound=ScriptedRun)

_LOGIN_PAGE = '<!DOCTYPE html><title>Sign in</title><form><input type="password"></form>'


class FakeCIServer(ABC, Generic[RunType]):
    """A local CI server, used with `async with`. It is scripted in the same way as a `FakeRepo`."""

    def __init__(self, repo: FakeRepo) -> None:
        self.repo = repo
        self.origin = ""
        self._loopback = Loopback()
        self.token = secrets.token_hex(16)
        self.runs: list[RunType] = []
        self.calls: list[Call] = []
        self.faults = Faults()
        self.behind_login = False
        """If true, a sign-on proxy answers every request with its login page and status 200."""

    async def __aenter__(self) -> Self:
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self.handle)
        self.origin = await self._loopback.serve(app)
        return self

    async def __aexit__(self, *_: object) -> None:
        self.faults.clear()
        await self._loopback.close()

    @property
    @abstractmethod
    def environment(self) -> dict[str, str]:
        """The variables that point Warpwatch here."""

    @property
    def reruns(self) -> list[Rerun]:
        return [rerun for run in self.runs for rerun in run.reruns]

    async def start_run(
        self,
        target: FakePull | str,
        jobs: Iterable[str],
        *,
        workflow: str = "CI",
        sha: str | None = None,
    ) -> RunType:
        """Start jobs on the head of a pull request or a branch, or on an earlier `sha` of it."""
        run = self._new_run(target, workflow, sha)
        self.runs.append(run)
        await run.start(jobs)
        return run

    async def run(
        self,
        target: FakePull | str,
        results: Mapping[str, Result],
        *,
        workflow: str = "CI",
        sha: str | None = None,
    ) -> RunType:
        """Play a whole build, with all its statuses."""
        run = await self.start_run(target, results, workflow=workflow, sha=sha)
        await run.play(results)
        return run

    @abstractmethod
    def _new_run(self, target: FakePull | str, workflow: str, sha: str | None) -> RunType: ...

    @abstractmethod
    async def _answer(self, request: web.Request) -> web.StreamResponse: ...

    async def handle(self, request: web.Request) -> web.StreamResponse:
        call = Call(method=request.method, path=request.path, query=dict(request.query), body=None)
        self.calls.append(call)
        response: web.StreamResponse = web.Response(text=_LOGIN_PAGE, content_type="text/html")
        if not self.behind_login:
            response = await self.faults.apply(request, self._answer)
        call.status = response.status
        return response


def text_response(chunks: Iterable[bytes]) -> web.Response:
    """Return a streamed text response, so that a log can be of any size."""

    async def body() -> AsyncIterator[bytes]:
        for chunk in filter(None, chunks):
            yield chunk

    return web.Response(body=body(), content_type="text/plain", charset="utf-8")
