"""A local server that gives set answers and remembers what it was asked."""

from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime

from aiohttp import web
from aiohttp.test_utils import RawTestServer

from bot.models.repos import Repo
from bot.models.runs import Outcome, Status

SHA = "a1" * 20
OTHER_SHA = "b2" * 20
REPO = Repo(
    id=1,
    installation=1,
    name="Acme/Kernels",
    default_branch="main",
    private=False,
    url="https://github.com/Acme/Kernels",
)


def status(url, outcome=Outcome.FAILED):
    at = datetime(2026, 10, 2, tzinfo=UTC)
    return Status(sha=SHA, context="ci", outcome=outcome, target_url=url, at=at)


def posted(run):
    """The statuses that a stand-in has posted on a run's commit, oldest first."""
    states = {"pending": Outcome.PENDING, "success": Outcome.PASSED}
    return [
        replace(status(each["target_url"], states.get(each["state"], Outcome.FAILED)), sha=run.sha)
        for each in reversed(run.repo.statuses[run.sha])
    ]


def reply(code=200, text="", content_type="text/plain", **headers):
    async def answer(request):
        names = {name.replace("_", "-"): str(value) for name, value in headers.items()}
        return web.Response(status=code, text=text, content_type=content_type, headers=names)

    return answer


async def read(chunks):
    return b"".join([chunk async for chunk in chunks])


class Canned:
    """`answers` maps an encoded path to JSON, text or a handler. All else is a 404 page."""

    def __init__(self):
        self.url = ""
        self.answers = {}
        self.requests = []

    @property
    def writes(self):
        return [request.path for request in self.requests if request.method != "GET"]

    async def handle(self, request):
        self.requests.append(request)
        answer = self.answers.get(request.rel_url.raw_path, reply(404, "<html>", "text/html"))
        if callable(answer):
            return await answer(request)
        return web.Response(text=answer) if isinstance(answer, str) else web.json_response(answer)


@asynccontextmanager
async def canned():
    site = Canned()
    async with RawTestServer(site.handle) as server:
        site.url = f"http://127.0.0.1:{server.port}"
        yield site
