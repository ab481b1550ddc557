"""Runs the real service with a temporary database, connected to the stand-ins."""

import asyncio
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta
from tempfile import TemporaryDirectory

from aiohttp import web
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource
from yarl import URL

from bot.demo import pages, project
from bot.demo.chapters import Chapter, StoryError
from bot.demo.github import FakeGitHub, FakeRepo
from bot.demo.jenkins import FakeJenkins
from bot.demo.pages.html import PREFIX
from bot.demo.past import play_past
from bot.demo.slack import FakeSlack
from bot.settings import Settings
from bot.web.app import local_host, serving
from bot.web.keys import QUEUE

POLL_SECONDS = 0.2
TIMEOUT_SECONDS = 600  # This only ends a demo that is stuck.
_WRITES_PER_MINUTE = "400"  # The stories play half a day of events within one minute.


class _OwnSettings(Settings):
    """Settings that ignore the environment and `.env`, which may name a real App and database."""

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return (init_settings,)


def own_settings(variables: Mapping[str, str]) -> Settings:
    """Build settings from these variables alone."""
    return _OwnSettings.model_validate({name.lower(): value for name, value in variables.items()})


@dataclass(frozen=True, kw_only=True)
class Sandbox:
    url: str
    app: web.Application
    github: FakeGitHub
    jenkins: FakeJenkins
    slack: FakeSlack
    repo: FakeRepo
    observed: FakeRepo
    chapters: list[Chapter]
    """The chapters played so far, which the demo's page shows."""

    async def settle(self) -> None:
        """Wait until every event has been handled, including those that our own writes cause."""
        webhooks = self.github.webhooks
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                while True:
                    await webhooks.drain()
                    sent = len(webhooks.events)
                    if not await self.app[QUEUE].pending() and sent == len(webhooks.events):
                        return
                    await asyncio.sleep(POLL_SECONDS)
        except TimeoutError:
            raise StoryError(f"Its work had not ended after {TIMEOUT_SECONDS} s.") from None


def free_port(host: str, port: int) -> int:
    """Return `port`, or any free one for 0, and raise `OSError` if it is taken.

    The stand-ins' links need the port before the service starts.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family) as probe:
        return int(probe.getsockname()[1])


@asynccontextmanager
async def open_sandbox(host: str, port: int) -> AsyncIterator[Sandbox]:
    url = str(URL.build(scheme="http", host=local_host(host), port=port))
    async with AsyncExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory(prefix="warpwatch-demo-"))
        github = await stack.enter_async_context(FakeGitHub(web_url=url + PREFIX))
        github.clock.now -= timedelta(days=project.HISTORY_DAYS)
        repo, observed = project.add_gpulib(github), project.add_observed(github)
        jenkins = FakeJenkins(repo)
        # Jenkins shares the demo's address, so that any browser that got here can follow its links.
        jenkins_api = jenkins.serve_from(url)
        slack = await stack.enter_async_context(FakeSlack())
        await play_past(repo, observed)
        variables = {
            **github.environment,
            **jenkins.environment,
            **slack.environment,
            "DATABASE_URL": f"sqlite:///{folder}/warpwatch.db",
            "HOST": host,
            "PORT": str(port),
            "WARPWATCH_URL": url,
            "WARPWATCH_WRITES_PER_MINUTE": _WRITES_PER_MINUTE,
        }
        settings = own_settings(variables)
        chapters: list[Chapter] = []
        routes = [*pages.routes(github, jenkins, chapters), jenkins_api]
        _, app = await stack.enter_async_context(serving(settings, demo=True, routes=routes))
        github.webhooks.url, slack.url = f"{url}/webhooks/github", f"{url}/webhooks/slack"
        yield Sandbox(
            url=url,
            app=app,
            github=github,
            jenkins=jenkins,
            slack=slack,
            repo=repo,
            observed=observed,
            chapters=chapters,
        )
