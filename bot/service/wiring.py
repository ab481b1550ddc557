"""Builds the context from the operator's settings."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import TYPE_CHECKING

import aiohttp
from pydantic import SecretStr

from bot.ci.actions import Actions
from bot.ci.buildkite.adapter import Buildkite
from bot.ci.jenkins.adapter import Jenkins
from bot.ci.protocol import CISystem
from bot.github.app import GitHubApp
from bot.history.database import Database
from bot.history.pacing import Pacer
from bot.history.schema import migrate
from bot.http import new_session
from bot.reading.child import Readers
from bot.service.context import Context
from bot.settings import Settings

if TYPE_CHECKING:
    from bot.slack.client import Slack


@asynccontextmanager
async def open_context(settings: Settings) -> AsyncIterator[Context]:
    """Its database is migrated."""
    async with (
        aclosing(Database(settings.database_url.get_secret_value())) as db,
        new_session() as session,
        Readers() as readers,
    ):
        await migrate(db)
        github = GitHubApp(
            session,
            app_id=settings.github_app_id,
            private_key=settings.private_key,
            api_url=settings.github_api_url,
            pace=Pacer(
                db, settings.warpwatch_writes_per_minute, settings.warpwatch_writes_per_hour
            ),
        )
        systems = {each.name: each for each in ci_systems(settings, session, github)}
        yield Context(
            db=db,
            github=github,
            systems=systems,
            readers=readers,
            slack=_slack(settings, session),
            url=settings.warpwatch_url,
        )


def ci_systems(
    settings: Settings, session: aiohttp.ClientSession, github: GitHubApp
) -> list[CISystem]:
    systems: list[CISystem] = [Actions(github)]
    if settings.jenkins_url:
        systems.append(
            Jenkins(
                session,
                url=settings.jenkins_url,
                user=settings.jenkins_user,
                token=_revealed(settings.jenkins_token),
                repos=settings.jenkins_repos,
            )
        )
    if settings.buildkite_token and settings.buildkite_org:
        systems.append(
            Buildkite(
                session,
                api_url=settings.buildkite_api_url,
                token=settings.buildkite_token.get_secret_value(),
                org=settings.buildkite_org,
                repos=settings.buildkite_repos,
            )
        )
    return systems


def _slack(settings: Settings, session: aiohttp.ClientSession) -> "Slack | None":
    if settings.slack_bot_token is None:
        return None
    from bot.slack.client import Slack  # its library is slow to load

    token = settings.slack_bot_token.get_secret_value()
    return Slack(session, token=token, api_url=settings.slack_api_url)


def _revealed(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
