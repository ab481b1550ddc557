"""A local Slack workspace: its Web API, response URLs and Socket Mode, and people who use them.

async with FakeSlack() as slack:
    slack.url = "http://127.0.0.1:8080/webhooks/slack"
    await slack.command("U1", "rerun acme/gpulib#1")
    await slack.press("U1", slack.messages[0])
"""

import asyncio
import json
import secrets
import time
from dataclasses import dataclass, field
from itertools import count
from typing import Self
from urllib.parse import urlencode

import aiohttp
from aiohttp import web
from slack_sdk.signature import SignatureVerifier

from bot.demo.github.faults import Faults, Handler
from bot.demo.github.webhooks import Json
from bot.demo.loopback import Loopback

TEAM = "T0WARPWATCH"
_MAX_BLOCKS = 50
_MAX_SECTION_CHARS = 3000


@dataclass(frozen=True, kw_only=True)
class FakeMessage:
    channel: str
    """The channel's id, or a person's id for a direct message or a reply that only they see."""
    ts: str
    thread_ts: str | None = None
    body: Json = field(repr=False)

    @property
    def text(self) -> str:
        """The mrkdwn that a person is shown."""
        sections = [b["text"]["text"] for b in self.body.get("blocks", ()) if "text" in b]
        return "\n".join(sections) or self.body.get("text", "")

    @property
    def button(self) -> Json | None:
        actions = [b for b in self.body.get("blocks", ()) if b["type"] == "actions"]
        return actions[0]["elements"][0] if actions else None


@dataclass(frozen=True)
class Acknowledgement:
    status: int
    text: str = ""


class FakeSlack:
    """A local Slack, used with `async with`. With `socket_mode`, requests go over a WebSocket."""

    def __init__(self, *, socket_mode: bool = False) -> None:
        self.url = ""
        """The address of the service's `/webhooks/slack`."""
        self.socket_mode = socket_mode
        self.bot_token = f"xoxb-{secrets.token_hex(16)}"
        self.app_token = f"xapp-{secrets.token_hex(16)}"
        self.signing_secret = secrets.token_hex(16)
        self.messages: list[FakeMessage] = []
        """The messages posted to channels and to people, in order."""
        self.responses: list[FakeMessage] = []
        """The messages sent to response URLs."""
        self.response_urls: dict[str, str] = {}
        """Maps the secret of each response URL that still works to the person whom it answers."""
        self.closed_channels: set[str] = set()
        self.faults = Faults()
        self.origin = ""
        self._loopback = Loopback()
        self._serial = count(1)
        self._connected = asyncio.Event()
        self._sockets: list[web.WebSocketResponse] = []
        self._acks: dict[str, asyncio.Future[Json]] = {}

    async def __aenter__(self) -> Self:
        app = web.Application(middlewares=[self._inject_faults])
        app.router.add_route("*", "/api/{method}", self._api)
        app.router.add_post("/responses/{secret}", self._respond)
        app.router.add_get("/socket", self._socket)
        self.origin = await self._loopback.serve(app)
        return self

    async def __aexit__(self, *_: object) -> None:
        self.faults.clear()
        await self._loopback.close()

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point Warpwatch here."""
        inbound = {"SLACK_SIGNING_SECRET": self.signing_secret}
        if self.socket_mode:
            inbound = {"SLACK_APP_TOKEN": self.app_token}
        return {"SLACK_API_URL": f"{self.origin}/api/", "SLACK_BOT_TOKEN": self.bot_token} | inbound

    async def command(self, user: str, text: str, **fields: str) -> Acknowledgement:
        """Type `/warpwatch TEXT`. `fields` replace those that Slack would send."""
        payload = {
            "command": "/warpwatch",
            "text": text,
            "user_id": user,
            "team_id": TEAM,
            "channel_id": "C0GENERAL",
            **self._one_time(user),
            **fields,
        }
        if self.socket_mode:
            return await self._envelope("slash_commands", payload)
        return await self.send(urlencode(payload))

    async def press(self, user: str, message: FakeMessage) -> Acknowledgement:
        """Press a message's button."""
        if message.button is None:
            raise AssertionError(f"{message} has no button")
        thread = {"thread_ts": message.thread_ts} if message.thread_ts else {}
        payload = {
            "type": "block_actions",
            "user": {"id": user, "team_id": TEAM},
            "team": {"id": TEAM},
            "channel": {"id": message.channel},
            "message": {"ts": message.ts, "blocks": message.body["blocks"], **thread},
            "actions": [{**message.button, "block_id": "b1", "action_ts": self._stamp()}],
            **self._one_time(user),
        }
        if self.socket_mode:
            return await self._envelope("interactive", payload)
        return await self.send(urlencode({"payload": json.dumps(payload)}))

    async def send(self, form: str, *, secret: str | None = None, age: int = 0) -> Acknowledgement:
        """Post a signed form to the service."""
        stamp = str(int(time.time()) - age)
        signer = SignatureVerifier(secret or self.signing_secret)
        headers = {
            "Content-Type": "application/x-www-form-urlencoded",
            "X-Slack-Request-Timestamp": stamp,
            "X-Slack-Signature": signer.generate_signature(timestamp=stamp, body=form) or "",
        }
        async with aiohttp.request("POST", self.url, data=form, headers=headers) as answer:
            is_json = answer.content_type == "application/json"
            return Acknowledgement(answer.status, _shown(await answer.json() if is_json else {}))

    async def _envelope(self, kind: str, payload: Json) -> Acknowledgement:
        await self._connected.wait()
        key = secrets.token_hex(8)
        self._acks[key] = asyncio.get_running_loop().create_future()
        envelope = {"envelope_id": key, "type": kind, "accepts_response_payload": True}
        await self._sockets[-1].send_json(envelope | {"payload": payload})
        return Acknowledgement(200, _shown((await self._acks[key]).get("payload", {})))

    def _one_time(self, user: str) -> dict[str, str]:
        secret = secrets.token_hex(16)
        self.response_urls[secret] = user
        return {"response_url": f"{self.origin}/responses/{secret}", "trigger_id": self._stamp()}

    def _stamp(self) -> str:
        return f"{int(time.time())}.{next(self._serial):06}"

    @web.middleware
    async def _inject_faults(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        return await self.faults.apply(request, handler)

    async def _api(self, request: web.Request) -> web.Response:
        """Answer a Web API call. Like Slack, it reports a failure with status 200."""
        method = request.match_info["method"]
        token = self.app_token if method == "apps.connections.open" else self.bot_token
        is_json = request.content_type == "application/json" and request.body_exists
        given = {**request.query, **(await request.json() if is_json else await request.post())}
        authorised = request.headers.get("Authorization") == f"Bearer {token}"
        answer = self._answer(method, given) if authorised else {"error": "invalid_auth"}
        return web.json_response({"ok": "error" not in answer} | answer)

    def _answer(self, method: str, given: Json) -> Json:
        match method:
            case "auth.test":
                return {"team_id": TEAM, "user_id": "U0WARPWATCH", "bot_id": "B0WARPWATCH"}
            case "apps.connections.open":
                return {"url": f"{self.origin.replace('http', 'ws')}/socket"}
            case "chat.postMessage":
                return self._post(given)
            case "conversations.open":
                return {"channel": {"id": f"D{given['users']}"}}
            case "conversations.history" | "conversations.replies":
                place = (given["channel"].removeprefix("D"), given.get("ts"))
                found = [each for each in self.messages if (each.channel, each.thread_ts) == place]
                return {"messages": [each.body | {"ts": each.ts} for each in found]}
        return {"error": "unknown_method"}

    def _post(self, body: Json) -> Json:
        if body["channel"] in self.closed_channels:
            return {"error": "not_in_channel"}
        if not _is_valid(body):
            return {"error": "invalid_blocks"}
        message = FakeMessage(
            channel=body["channel"], ts=self._stamp(), thread_ts=body.get("thread_ts"), body=body
        )
        self.messages.append(message)
        return {"channel": message.channel, "ts": message.ts}

    async def _respond(self, request: web.Request) -> web.Response:
        user, body = self.response_urls.get(request.match_info["secret"]), await request.json()
        if user is None:
            return web.Response(status=404, text="expired_url")
        if not _is_valid(body):
            return web.Response(status=400, text="invalid_blocks")
        self.responses.append(FakeMessage(channel=user, ts=self._stamp(), body=body))
        return web.Response(text="ok")

    async def _socket(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello"})
        self._sockets.append(socket)
        self._connected.set()
        async for frame in socket:
            ack = json.loads(frame.data)
            self._acks.pop(ack["envelope_id"]).set_result(ack)
        return socket


def _shown(body: Json) -> str:
    return FakeMessage(channel="", ts="", body=body).text


def _is_valid(body: Json) -> bool:
    blocks = body.get("blocks", ())
    sections = [block["text"]["text"] for block in blocks if block["type"] == "section"]
    fits = all(0 < len(text) <= _MAX_SECTION_CHARS for text in sections)
    return bool(body.get("text")) and fits and len(blocks) <= _MAX_BLOCKS
