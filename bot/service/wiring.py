"""Builds the clients and the service's context from the operator's settings."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING

from aiohttp import ClientSession

from bot.ci.actions import Actions
from bot.ci.buildkite.adapter import Buildkite
from bot.ci.jenkins.adapter import Jenkins
from bot.ci.jenkins.visibility import Visitor
from bot.github.app import GitHub, GitHubApp, GitHubToken
from bot.github.transport import TIMEOUT_SECONDS
from bot.history.database import Database
from bot.history.health.counting import count_migrated_runs
from bot.history.pacing import Pacer
from bot.history.schema import migrate
from bot.http import new_session
from bot.models.repos import BeforeWrite, Repo, refuse_write
from bot.reading.child import Readers
from bot.service.config.mode import refuse_if_observing
from bot.service.context import Context
from bot.settings import ServiceSettings, Settings, TokenSettings

if TYPE_CHECKING:
    from bot.slack.client import Slack


@asynccontextmanager
async def open_context(
    settings: Settings | TokenSettings, *, is_live: bool = True
) -> AsyncIterator[Context]:
    """Migrate the database, open the clients, and yield the context that holds them.

    A context that is not live only learns, and its clients refuse every write.
    """
    async with (
        aclosing(Database.of(settings)) as db,
        new_session(settings) as session,
        Readers() as readers,
    ):
        await migrate(db)
        await count_migrated_runs(db)
        pace = Pacer(db, settings.warpwatch_writes_per_minute, settings.warpwatch_writes_per_hour)
        guard: BeforeWrite = refuse_write
        if is_live:
            guard = partial(refuse_if_observing, db, settings.warpwatch_mode)

        async def guard_and_pace(repo: Repo) -> None:
            await guard(repo)
            await pace(repo.installation)

        github = _github(settings, session, guard_and_pace)
        systems = (
            Actions(github),
            jenkins(settings, session, guard),
            _buildkite(settings, session, guard),
        )
        yield Context(
            db=db,
            github=github,
            systems={each.name: each for each in systems if each},
            readers=readers,
            slack=slack(settings, session, guard),
            url=settings.warpwatch_url,
            mode=settings.warpwatch_mode,
            is_live=is_live,
            unpublished=settings.unpublished,
            unstored=_unstored(settings),
            visitors={
                each.name: Visitor(session, each.server, github_url=settings.github_api_url)
                for each in systems
                if isinstance(each, Jenkins)
            },
        )


def _unstored(settings: ServiceSettings) -> frozenset[str]:
    """Return the CI systems whose private text a workflow may not keep in its public history."""
    in_a_workflow = isinstance(settings, TokenSettings) and settings.github_actions
    return settings.unpublished if in_a_workflow else frozenset()


def _github(
    settings: Settings | TokenSettings, session: ClientSession, before_write: BeforeWrite
) -> GitHub:
    if isinstance(settings, Settings):
        return github_app(settings, session, before_write)
    token, api_url = settings.github_token.get_secret_value(), settings.github_api_url
    return GitHubToken(session, token=token, api_url=api_url, before_write=before_write)


def github_app(
    settings: Settings,
    session: ClientSession,
    before_write: BeforeWrite = refuse_write,
    timeout: float = TIMEOUT_SECONDS,
) -> GitHubApp:
    return GitHubApp(
        session,
        app_id=settings.github_app_id,
        private_key=settings.private_key,
        api_url=settings.github_api_url,
        before_write=before_write,
        timeout=timeout,
    )


def jenkins(
    settings: ServiceSettings, session: ClientSession, before_write: BeforeWrite = refuse_write
) -> Jenkins | None:
    if not settings.jenkins_url:
        return None
    return Jenkins(
        session,
        url=settings.jenkins_url,
        user=settings.jenkins_user,
        token=settings.jenkins_token.get_secret_value() if settings.jenkins_token else None,
        repos=settings.jenkins_repos,
        withholds=Jenkins.name in _unstored(settings),
        before_write=before_write,
    )


def _buildkite(
    settings: ServiceSettings, session: ClientSession, before_write: BeforeWrite = refuse_write
) -> Buildkite | None:
    if not (settings.buildkite_token and settings.buildkite_org):
        return None
    return Buildkite(
        session,
        api_url=settings.buildkite_api_url,
        token=settings.buildkite_token.get_secret_value(),
        org=settings.buildkite_org,
        repos=settings.buildkite_repos,
        withholds=Buildkite.name in _unstored(settings),
        before_write=before_write,
    )


def slack(
    settings: ServiceSettings, session: ClientSession, before_write: BeforeWrite = refuse_write
) -> "Slack | None":
    if settings.slack_bot_token is None:
        return None
    from bot.slack.client import Slack  # Imported here because its library is slow to load.

    token = settings.slack_bot_token.get_secret_value()
    return Slack(session, token=token, api_url=settings.slack_api_url, before_write=before_write)
