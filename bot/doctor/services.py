"""Checks that each optional service is fully configured, and that it answers."""

from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from urllib.parse import quote

import aiohttp
from pydantic import BaseModel, RootModel, SecretStr

from bot.ci.server import Server
from bot.doctor.results import CheckResult, failed, ok, warning
from bot.github.manifest import SIGN_IN_PATH
from bot.models.errors import NotFoundError, ServiceError
from bot.service import wiring
from bot.settings import Settings
from bot.slack.client import Slack, SlackRefusedError

SLACK_SCOPES = ("chat:write", "commands")
BUILDKITE_SCOPES = ("read_builds", "read_build_logs")
_USEFUL_BUILDKITE_SCOPES = {"read_artifacts": "read test reports", "write_builds": "rerun jobs"}
# In each row, the first setting does nothing without the second. `Settings` checks other pairs.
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
    if slack := wiring.slack(settings, session):
        yield await _check_slack(slack, settings.slack_app_token)
    if jenkins := wiring.jenkins(settings, session):
        yield await _check_jenkins(jenkins.server, anonymous=not settings.jenkins_token)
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


async def _check_slack(slack: Slack, app_token: SecretStr | None) -> CheckResult:
    trying = "SLACK_BOT_TOKEN"
    try:
        who = await slack.call("auth.test")
        if app_token:
            trying = "SLACK_APP_TOKEN"
            params = {"token": app_token.get_secret_value()}
            await slack.call("apps.connections.open", params=params)
    except SlackRefusedError as error:
        fix = f"Copy {trying} again from the Slack app's settings."
        return failed("Slack", f"It refused {trying} ({error.reason or 'no reason given'}).", fix)
    except ServiceError as error:
        return failed("Slack", f"{error}.", "Check SLACK_API_URL and the route to it.")
    granted = who.headers.get("x-oauth-scopes")
    if granted and (lacks := set(SLACK_SCOPES) - set(granted.replace(",", " ").split())):
        fix = "Add that scope to the Slack app, and install it again."
        return failed("Slack", f"The token lacks {', '.join(sorted(lacks))}.", fix)
    return ok("Slack", f"Connected to {who.get('team') or 'its workspace'}.")


async def _check_jenkins(server: Server, *, anonymous: bool) -> CheckResult:
    try:
        await server.get("queue/api/json", _Anything, {"tree": "items[id]"})
    except ServiceError as error:
        fix = (
            "Check that JENKINS_URL is its root, and that JENKINS_TOKEN is an API token of "
            "JENKINS_USER, who needs Overall/Read."
        )
        return failed("Jenkins", str(error), fix)
    if anonymous:
        fix = "Set JENKINS_USER and JENKINS_TOKEN."
        return warning("Jenkins", "It is read anonymously, so reruns will be refused.", fix)
    return ok("Jenkins", "It accepts the token.")


async def _check_buildkite(
    settings: Settings, token: SecretStr, session: aiohttp.ClientSession
) -> CheckResult:
    # The adapter's client cannot reach `access-token`, which is outside the organisation's path.
    server = Server(
        session,
        name="Buildkite",
        url=f"{settings.buildkite_api_url}/v2",
        authorization=f"Bearer {token.get_secret_value()}",
    )
    builds = f"organizations/{quote(settings.buildkite_org or '', safe='')}/builds"
    scopes = [*BUILDKITE_SCOPES, *_USEFUL_BUILDKITE_SCOPES]
    fix = f"Give BUILDKITE_TOKEN access to BUILDKITE_ORG, with {', '.join(scopes)}."
    try:
        await server.get(builds, RootModel[list[_Anything]], {"per_page": 1})
        with suppress(NotFoundError):
            scopes = (await server.get("access-token", _Token)).scopes
    except ServiceError as error:
        return failed("Buildkite", str(error), fix)
    if lacks := [scope for scope in BUILDKITE_SCOPES if scope not in scopes]:
        return failed("Buildkite", f"The token lacks {', '.join(lacks)}.", fix)
    if lacks := [scope for scope in _USEFUL_BUILDKITE_SCOPES if scope not in scopes]:
        cannot = " or ".join(_USEFUL_BUILDKITE_SCOPES[scope] for scope in lacks)
        return warning("Buildkite", f"The token lacks {', '.join(lacks)}: it cannot {cannot}.", fix)
    return ok("Buildkite", "It accepts the token.")
