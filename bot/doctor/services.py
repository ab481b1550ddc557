"""The optional services: each that is configured answers, and none is configured by half."""

import asyncio
from base64 import b64encode
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from urllib.parse import quote

import aiohttp
from pydantic import BaseModel, RootModel, SecretStr
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web.async_client import AsyncWebClient

from bot.ci.server import Server
from bot.doctor.results import CheckResult, failed, ok, warning
from bot.github.manifest import SIGN_IN_PATH
from bot.models.errors import NotFoundError, ServiceError
from bot.settings import Settings

SLACK_SECONDS = 10
SLACK_SCOPES = ("chat:write", "commands")
BUILDKITE_SCOPES = ("read_builds", "read_build_logs")
# Halves that start, and then do nothing. The settings themselves refuse the others.
_NEEDS = (
    ("Sign-in", "github_client_id", "warpwatch_url"),
    ("Sign-in", "github_client_secret", "github_client_id"),
    ("Jenkins", "jenkins_url", "jenkins_repos"),
    ("Jenkins", "jenkins_repos", "jenkins_url"),
    ("Jenkins", "jenkins_user", "jenkins_url"),
    ("Jenkins", "jenkins_user", "jenkins_token"),
    ("Buildkite", "buildkite_token", "buildkite_repos"),
    ("Buildkite", "buildkite_repos", "buildkite_token"),
    ("Buildkite", "buildkite_org", "buildkite_token"),
)


class _Anything(BaseModel):
    pass


class _Token(BaseModel):
    scopes: list[str]


async def check(settings: Settings, session: aiohttp.ClientSession) -> AsyncIterator[CheckResult]:
    for result in _check_pairs(settings):
        yield result
    if settings.github_client_id and settings.warpwatch_url:
        callback = settings.warpwatch_url + SIGN_IN_PATH
        yield ok("Sign-in", f"Set up. GitHub does not show whether its callback URL is {callback}")
    if settings.slack_bot_token:
        yield await _check_slack(settings, settings.slack_bot_token, session)
    if settings.jenkins_url:
        yield await _check_jenkins(settings, settings.jenkins_url, session)
    if settings.buildkite_token and settings.buildkite_org:
        yield await _check_buildkite(settings, settings.buildkite_token, session)


def _check_pairs(settings: Settings) -> Iterator[CheckResult]:
    for service, given, needed in _NEEDS:
        if getattr(settings, given) and not getattr(settings, needed):
            found = f"{given.upper()} does nothing without {needed.upper()}."
            yield failed(service, found, f"Set {needed.upper()}, or unset {given.upper()}.")
    if settings.slack_bot_token and not (settings.slack_signing_secret or settings.slack_app_token):
        fix = "Set SLACK_SIGNING_SECRET, or SLACK_APP_TOKEN for Socket Mode."
        yield warning("Slack", "It gets alerts, but its commands and buttons cannot work.", fix)


async def _check_slack(
    settings: Settings, token: SecretStr, session: aiohttp.ClientSession
) -> CheckResult:
    slack = AsyncWebClient(
        token.get_secret_value(), f"{settings.slack_api_url}/", SLACK_SECONDS, session=session
    )
    trying = "SLACK_BOT_TOKEN"
    try:
        async with asyncio.timeout(SLACK_SECONDS):
            who = await slack.auth_test()
            if settings.slack_app_token:
                trying = "SLACK_APP_TOKEN"
                app_token = settings.slack_app_token.get_secret_value()
                await slack.apps_connections_open(app_token=app_token)
    except SlackApiError as error:
        # With an answer that is not JSON, the error holds aiohttp's response.
        data = getattr(error.response, "data", None)
        said = data.get("error") if isinstance(data, dict) else "no reason given"
        fix = f"Copy {trying} again from the Slack app's settings."
        return failed("Slack", f"It refused {trying} ({said}).", fix)
    except (SlackClientError, aiohttp.ClientError, TimeoutError, ValueError):
        return failed("Slack", "It did not answer.", "Check SLACK_API_URL and the route to it.")
    granted = who.headers.get("x-oauth-scopes")
    if granted and (lacks := set(SLACK_SCOPES) - set(granted.replace(",", " ").split())):
        fix = "Add that scope to the Slack app, and install it again."
        return failed("Slack", f"The token lacks {', '.join(sorted(lacks))}.", fix)
    return ok("Slack", f"Connected to {who.get('team') or 'its workspace'}.")


async def _check_jenkins(
    settings: Settings, url: str, session: aiohttp.ClientSession
) -> CheckResult:
    basic = None
    if settings.jenkins_user and settings.jenkins_token:
        token = settings.jenkins_token.get_secret_value()
        basic = f"Basic {b64encode(f'{settings.jenkins_user}:{token}'.encode()).decode()}"
    try:
        await Server(session, name="Jenkins", url=url, authorization=basic).get(
            "queue/api/json", _Anything, {"tree": "items[id]"}
        )
    except ServiceError as error:
        fix = (
            "Check that JENKINS_URL is its root, and that JENKINS_TOKEN is an API token of "
            "JENKINS_USER, who needs Overall/Read."
        )
        return failed("Jenkins", str(error), fix)
    if basic is None:
        fix = "Set JENKINS_USER and JENKINS_TOKEN."
        return warning("Jenkins", "It is read anonymously, so reruns will be refused.", fix)
    return ok("Jenkins", "It accepts the token.")


async def _check_buildkite(
    settings: Settings, token: SecretStr, session: aiohttp.ClientSession
) -> CheckResult:
    server = Server(
        session,
        name="Buildkite",
        url=f"{settings.buildkite_api_url}/v2",
        authorization=f"Bearer {token.get_secret_value()}",
    )
    builds = f"organizations/{quote(settings.buildkite_org or '', safe='')}/builds"
    scopes = [*BUILDKITE_SCOPES, "write_builds"]
    fix = f"Give BUILDKITE_TOKEN access to BUILDKITE_ORG, with {', '.join(scopes)}."
    try:
        await server.get(builds, RootModel[list[_Anything]], {"per_page": 1})
        with suppress(NotFoundError):
            scopes = (await server.get("access-token", _Token)).scopes
    except ServiceError as error:
        return failed("Buildkite", str(error), fix)
    if lacks := [scope for scope in BUILDKITE_SCOPES if scope not in scopes]:
        return failed("Buildkite", f"The token lacks {', '.join(lacks)}.", fix)
    if "write_builds" not in scopes:
        return warning("Buildkite", "The token cannot rerun jobs.", fix)
    return ok("Buildkite", "It accepts the token.")
