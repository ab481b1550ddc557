"""Slack's slash command and button, over HTTP or Socket Mode: store, and only then acknowledge."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import structlog
from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.signature import SignatureVerifier
from slack_sdk.web.async_client import AsyncWebClient

from bot.history.workers import SLACK_PREFIX
from bot.http import new_session
from bot.models.commands import Command, ExperimentCommand, Help, Medium, Mistake, Rerun
from bot.models.messages import Message, ToChannel, ToRequester
from bot.proxies import ProxySettings
from bot.render import answers, slack
from bot.service.commands.dispatch import redacted
from bot.service.commands.from_slack import SlackCommandSeen, known_head
from bot.service.digests import digest
from bot.triage.commands.from_slack import parse_slack
from bot.web.keys import CONTEXT, QUEUE, SETTINGS

MAX_BYTES = 1024 * 1024  # The largest payload is a button's, and it is far smaller than this.
STORE_SECONDS = 2.5  # Slack waits three seconds for an answer.

log = structlog.get_logger()


def setup(app: web.Application) -> None:
    """Add Slack's webhook route, its Socket Mode connection, or both."""
    settings = app[SETTINGS]
    bolt = _bolt(app)
    if settings.slack_signing_secret:
        verifier = SignatureVerifier(settings.slack_signing_secret.get_secret_value())
        app.router.add_post("/webhooks/slack", partial(_receive, bolt, verifier))
    if settings.slack_app_token:
        token = settings.slack_app_token.get_secret_value()
        app.cleanup_ctx.append(lambda _: _socket_mode(bolt, token, settings))


def _bolt(app: web.Application) -> AsyncApp:
    logger = logging.getLogger("slack_bolt")
    logger.setLevel(logging.ERROR)  # Lower levels log payloads, which hold a `response_url`.
    bolt = AsyncApp(
        name="warpwatch",
        logger=logger,
        client=AsyncWebClient(base_url=f"{app[SETTINGS].slack_api_url}/", logger=logger),
        authorize=_any_workspace,
        request_verification_enabled=False,  # `_receive` verifies it before parsing the body.
    )

    # Match any name, since each workspace chooses what to call the command.
    @bolt.command(re.compile(".*"))
    async def command(ack: AsyncAck, body: dict[str, Any]) -> None:
        content = slack.render(await _slash_command(app, body))
        await ack(**content, response_type="ephemeral")

    @bolt.action(slack.RERUN_ACTION)
    async def button(ack: AsyncAck, body: dict[str, Any]) -> None:
        if await _button(app, body):  # Without an ack, Slack shows that the press failed.
            await ack()

    return bolt


async def _any_workspace(enterprise_id: str | None, team_id: str | None) -> AuthorizeResult:
    """Accept any workspace, which the handler checks later. Bolt's check would call Slack now."""
    return AuthorizeResult(enterprise_id=enterprise_id, team_id=team_id)


async def _receive(
    bolt: AsyncApp, verifier: SignatureVerifier, request: web.Request
) -> web.Response:
    request = request.clone(client_max_size=MAX_BYTES)
    body = await request.read()
    if b"ssl_check=1" in body.split(b"&"):  # Slack does not sign its certificate check.
        return web.Response()
    signed = False
    with suppress(ValueError, TypeError):  # The body may not even be text.
        signed = verifier.is_valid_request(body, dict(request.headers))
    if not signed:
        return web.Response(status=401, text="X-Slack-Signature is missing, wrong or stale.\n")
    try:
        parsed = await to_bolt_request(request)
    except (ValueError, TypeError, AttributeError, RecursionError):
        return web.Response(status=400, text="The body is not a request from Slack.\n")
    return await to_aiohttp_response(await bolt.async_dispatch(parsed))


async def _socket_mode(bolt: AsyncApp, token: str, proxies: ProxySettings) -> AsyncIterator[None]:
    handler = AsyncSocketModeHandler(bolt, token)
    # The library's own sessions ignore NO_PROXY. The handler closes the one that replaces them.
    await handler.client.aiohttp_client_session.close()
    handler.client.aiohttp_client_session = bolt.client.session = new_session(proxies)
    # Connect in the background: the client retries for ever, and GitHub's events must not wait.
    connecting = asyncio.create_task(handler.client.connect())  # type: ignore[no-untyped-call]
    yield
    connecting.cancel()
    await handler.close_async()  # type: ignore[no-untyped-call]


async def _slash_command(app: web.Application, body: Mapping[str, Any]) -> Message:
    parsed = parse_slack(body.get("text", ""))
    if isinstance(parsed.command, Help | Mistake):
        return Message(answers.guidance(parsed.command, Medium.SLACK))
    asked = _command_work(app, body, parsed.command, user=body["user_id"], team=body["team_id"])
    if await _store(app, replace(asked, target=parsed.target)):
        return Message((("On it.",),))
    return Message((("The command could not be stored. Try again in a minute.",),))


async def _button(app: web.Application, body: Mapping[str, Any]) -> bool:
    """Store a button press. Its result goes to the thread, whose readers have seen the failure."""
    action, user = body["actions"][0], body["user"]
    button = slack.read_button(action.get("value", ""))
    if button is None:
        return False
    # In a channel shared with another workspace, only the user's own team says who they are.
    team = user.get("team_id") or body["team"]["id"]
    asked = replace(_command_work(app, body, Rerun(), user=user["id"], team=team), button=button)
    message, channel = body.get("message", {}), body.get("channel", {}).get("id")
    if channel and (thread := message.get("thread_ts") or message.get("ts")):
        asked = replace(
            asked, news_to=ToChannel(channel=channel, thread=thread, mention=user["id"])
        )
    return await _store(app, asked)


def _command_work(
    app: web.Application, body: Mapping[str, Any], command: Command, *, user: str, team: str
) -> SlackCommandSeen:
    """Build a command's work. Results go by direct message, as the repository may be private."""
    client = app[CONTEXT].slack
    sealed = client.seal(body.get("response_url", "")) if client else None
    return SlackCommandSeen(
        request=SLACK_PREFIX + digest(body),  # A repeated request has the same `trigger_id`.
        team=team,
        at=datetime.now(UTC),
        command=redacted(command),
        answer_to=ToRequester(user=user, sealed_url=sealed),
        news_to=ToChannel(channel=user),
    )


async def _store(app: web.Application, asked: SlackCommandSeen) -> bool:
    try:
        async with asyncio.timeout(STORE_SECONDS):
            if asked.target and isinstance(asked.command, ExperimentCommand):
                asked = replace(asked, head=await known_head(app[CONTEXT], asked.target))
            await app[QUEUE].submit(asked, delivery=asked.request)
    except Exception as error:
        log.error("Slack request not stored", delivery=asked.request, reason=type(error).__name__)
        return False
    log.info("Slack request stored", delivery=asked.request, command=asked.command.name)
    return True
