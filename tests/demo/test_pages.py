"""The demo's pages: what was posted, and where its links lead."""

import html
import re

import aiohttp
import pytest
from aiohttp import web
from yarl import URL

from bot.demo import project
from bot.demo.chapters import Chapter
from bot.demo.github import failed, passed
from bot.demo.jenkins import FakeJenkins
from bot.demo.pages import PREFIX, Pages
from bot.web.app import listening
from tests.support.service import open_bot
from tests.support.stories import CLEAN, STICKY, WRITE, on_main


@pytest.fixture
def repo(github):
    return project.add_gpulib(github)


async def test_every_link_leads_to_a_page(github, repo, tmp_path):
    chapter, app = Chapter("<script>"), web.Application()
    async with FakeJenkins(repo) as jenkins:
        app.add_routes(Pages(github, jenkins, [chapter]).routes())
        async with (
            listening(app, "127.0.0.1", 0) as url,
            open_bot(github, DATABASE_URL=f"sqlite:///{tmp_path}/db", **jenkins.environment) as bot,
            aiohttp.ClientSession(raise_for_status=True) as session,
        ):
            github.world.web_url = url + PREFIX
            for result in (passed(CLEAN), failed(WRITE)):
                await on_main(bot, repo, {"memcheck": result})
            pull = await repo.open_pull()
            await bot.run(jenkins, pull, {"CUDA": failed(STICKY)})
            chapter.issue(repo.issues[0], saying=())
            chapter.comment(pull, saying=())

            async def get(link):
                async with session.get(URL(url).join(URL(html.unescape(link)))) as response:
                    return await response.text()

            page = await get(f"{PREFIX}/")
            links = set(re.findall(r'href="((?:http|/demo)[^"]+)"', page))
            linked = "".join([await get(link) for link in links])

    assert "<b>Demo.</b>" in page and "<details><summary>Wrong verdict?" in page
    assert "<script>" not in page and "warpwatch:report" not in page
    for text in ("Log of memcheck", "Log of CUDA", '<li id="L14">', "<h1>From "):
        assert text in linked
