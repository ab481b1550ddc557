"""The real client, connected to the stand-in."""

from contextlib import asynccontextmanager

import aiohttp

from bot.demo.github import FakeGitHub
from bot.github.app import GitHubApp


class Harness:
    def __init__(self, github, session):
        self.github = github
        self.session = session
        self.repo = github.add_repo("acme/gpulib")
        self.paced = []
        self.app = self.new_app()

    def new_app(self, **overrides):
        settings = {
            "app_id": self.github.app.id,
            "private_key": self.github.private_key,
            "api_url": self.github.api_url,
            "before_write": self._pace,
        }
        return GitHubApp(self.session, **settings | overrides)

    @property
    def client(self):
        return self.app.repo(self.repo.model)

    def calls(self, ending):
        return [call for call in self.github.calls if call.path.endswith(ending)]

    async def _pace(self, repo):
        self.paced.append(repo.installation)


@asynccontextmanager
async def connected(**options):
    async with FakeGitHub(**options) as github, aiohttp.ClientSession() as session:
        yield Harness(github, session)
