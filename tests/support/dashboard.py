"""A visitor to the dashboard, and a short history that fills each of its pages."""

import re
from contextlib import asynccontextmanager
from dataclasses import dataclass
from html import unescape

import aiohttp
from yarl import URL

from bot.demo.github import failed, lost, passed
from tests.support.stories import RACE, WRITE, gtest, on_main, on_pull

HOME = "/repos/acme/gpulib"
PAGES = ["", "/fingerprints", "/tests", "/tests/history?name=Sort.Stable", "/pools", "/decisions"]
ARM, X86 = "test (12.2, arm64)", "test (12.2, amd64)"


@dataclass
class Answer:
    status: int
    headers: object
    text: str
    url: URL

    @property
    def words(self):
        """What a reader sees."""
        return " ".join(unescape(re.sub(r"<[^>]*>", "", self.text)).split())


@dataclass
class Visitor:
    url: str
    session: aiohttp.ClientSession

    async def get(self, path, *, method="GET", **options):
        url = URL(self.url + path, encoded=True)
        async with self.session.request(method, url, **options) as response:
            return Answer(response.status, response.headers, await response.text(), response.url)

    async def page(self, path=""):
        answer = await self.get(HOME + path)
        assert answer.status == 200, answer.text
        return answer

    async def json(self, path="", **query):
        async with self.session.get(f"{self.url}/api{HOME}{path}", params=query) as response:
            assert response.status == 200, await response.text()
            return await response.json()


@asynccontextmanager
async def visiting(url):
    """Its cookie jar is `unsafe` only in that it takes cookies from a numeric address."""
    async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as session:
        yield Visitor(url, session)


def failing(test="Sort.Stable", **options):
    return failed(gtest(fails=[test]), **options)


async def play_history(bot, repo):
    """A flake, a lost runner, a race in a green job, and a write that still breaks main."""
    await bot.replay(await on_main(bot, repo, {ARM: failing(minutes=90), X86: passed()}))
    bot.github.clock.advance(days=1)
    _, run = await on_pull(bot, repo, {ARM: lost(minutes=30, runner="gpu-1"), X86: passed()})
    await bot.replay(run)
    jobs = {ARM: failed(WRITE, minutes=15), X86: passed(), "racecheck": passed(RACE)}
    await on_main(bot, repo, jobs)


def titles(page):
    return [each["finding"]["title"] for each in page["items"]]
