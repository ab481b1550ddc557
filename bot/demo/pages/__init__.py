"""The demo's own pages: its stories, and whatever a link to GitHub or Jenkins leads to."""

from collections.abc import Sequence

from aiohttp import web

from bot.demo.chapters import Chapter
from bot.demo.github import FakeGitHub
from bot.demo.jenkins import FakeJenkins
from bot.demo.pages.github import GitHubPages
from bot.demo.pages.html import PREFIX, page, style_sheet
from bot.demo.pages.jenkins import JenkinsPages


def routes(
    github: FakeGitHub, jenkins: FakeJenkins, chapters: Sequence[Chapter]
) -> list[web.RouteDef]:
    async def stories(_request: web.Request) -> web.Response:
        return page("stories", title="Warpwatch at work", chapters=chapters)

    return [
        web.get(PREFIX, stories),
        web.get(f"{PREFIX}/", stories),
        web.get(f"{PREFIX}/style.css", style_sheet),
        *GitHubPages(github).routes(),
        *JenkinsPages(jenkins).routes(),
    ]
