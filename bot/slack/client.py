"""Posts to one Slack workspace. Calls fail only with the errors of `models.errors`."""

import asyncio
import base64
import hmac
from collections.abc import Mapping
from datetime import datetime, timedelta
from http import HTTPStatus
from typing import Any

import aiohttp
import structlog
from cryptography.fernet import Fernet, InvalidToken
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse
from yarl import URL

from bot import http
from bot.models.errors import RefusedError, ServiceError, ThrottledError, UnavailableError
from bot.models.repos import BeforeWrite, Repo, refuse_write

TIMEOUT = aiohttp.ClientTimeout(total=15)
RESPONSE_HOSTS = (".slack.com", ".slack-gov.com")
CLOCK_SKEW = timedelta(minutes=5)
POST_EVENT = "warpwatch_post"

# Slack reports these with status 200, but they are its own faults and a retry may succeed.
_TRANSIENT_ERRORS = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}

log = structlog.get_logger()


class SlackRefusedError(RefusedError):
    """Slack answered 200, with an error such as `invalid_auth`."""

    def __init__(self, message: str, *, status: int, reason: str | None) -> None:
        super().__init__(message, status=status)
        self.reason = reason


class Slack:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        *,
        token: str,
        api_url: str,
        before_write: BeforeWrite = refuse_write,
    ) -> None:
        self._before_write = before_write
        self._session = session
        self._api_url = URL(api_url)
        # The library's own retry would post twice if only the response was lost.
        self._api = AsyncWebClient(
            token=token, base_url=f"{api_url}/", session=session, retry_handlers=[]
        )
        key = hmac.digest(token.encode(), b"warpwatch response_url", "sha256")
        self._cipher = Fernet(base64.urlsafe_b64encode(key))
        self._team: str | None = None

    async def team(self) -> str:
        """Return the id of the token's workspace."""
        if self._team is None:
            self._team = str((await self.call("auth.test")).get("team_id", ""))
        return self._team

    async def post(
        self,
        channel: str,
        content: Mapping[str, Any],
        *,
        thread: str | None,
        key: str,
        alert_of: Repo | None,
    ) -> str | None:
        """Post a message and return its `ts`. After an `UnavailableError`, `find` it first."""
        if alert_of is not None:
            await self._before_write(alert_of)
        response = await self.call(
            "chat.postMessage",
            json={
                "channel": channel,
                **content,
                **({"thread_ts": thread} if thread else {}),
                "metadata": {"event_type": POST_EVENT, "event_payload": {"key": key}},
                "unfurl_links": False,
                "unfurl_media": False,
            },
        )
        return response.get("ts")

    async def find(
        self, channel: str, *, thread: str | None, key: str, since: datetime
    ) -> str | None:
        """Return the `ts` of our post with that key, or None if it is absent or we may not look."""
        query = {
            "oldest": f"{(since - CLOCK_SKEW).timestamp():.6f}",
            "include_all_metadata": "true",
            "limit": "999",
            **({"ts": thread} if thread else {}),
        }
        method = "conversations.replies" if thread else "conversations.history"
        try:
            if channel.startswith(("U", "W")):
                opened = await self.call("conversations.open", json={"users": channel})
                channel = (opened.get("channel") or {}).get("id", channel)
            response = await self.call(method, params={"channel": channel, **query})
        except RefusedError as error:
            log.warning("cannot tell whether a Slack message arrived", reason=str(error))
            return None
        for message in response.get("messages") or ():
            if message.get("metadata", {}).get("event_payload", {}).get("key") == key:
                return str(message["ts"])
        return None

    def seal(self, response_url: str) -> str | None:
        """Encrypt a response URL, which is a credential. Return None if it is not Slack's."""
        try:
            url = URL(response_url)
            is_slack = url.scheme == "https" and f".{url.host}".endswith(RESPONSE_HOSTS)
            if not (is_slack or url.origin() == self._api_url.origin()):
                return None
        except ValueError:
            return None
        return self._cipher.encrypt(str(url).encode()).decode()

    async def respond(self, sealed_url: str, content: Mapping[str, Any]) -> None:
        """Send a reply that only the person who gave the command can see.

        Such a reply cannot be looked up, so it counts as sent even if Slack's response is lost.
        """
        try:
            url = URL(self._cipher.decrypt(sealed_url).decode(), encoded=True)
        except InvalidToken:
            raise RefusedError("SLACK_BOT_TOKEN has changed since the command came") from None
        body = {**content, "response_type": "ephemeral", "replace_original": False}
        try:
            async with self._session.post(
                url, json=body, allow_redirects=False, timeout=TIMEOUT
            ) as response:
                if response.status != HTTPStatus.OK:
                    raise _error("a response_url", response.status, response.headers, None)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, *http.PROXY_ERRORS):
            raise UnavailableError("Slack cannot be reached") from None
        # The error's text would quote the URL.
        except (aiohttp.ClientError, TimeoutError) as error:
            log.warning("Slack did not confirm an answer", reason=type(error).__name__)

    async def call(self, method: str, **request: Any) -> AsyncSlackResponse:
        """Call a method of the Web API."""
        try:
            with http.network_errors(lambda e: f"Slack did not answer {method}: {e.__name__}"):
                async with asyncio.timeout(TIMEOUT.total):
                    return await self._api.api_call(method, **request)
        except SlackApiError as error:
            failed = error.response
            if isinstance(failed, aiohttp.ClientResponse):  # The body was not JSON.
                raise UnavailableError(f"Slack's answer to {method} cannot be read") from None
            reason = failed.data.get("error") if isinstance(failed.data, dict) else None
            raise _error(method, failed.status_code, failed.headers, reason) from None


def _error(call: str, status: int, headers: Mapping[str, str], reason: str | None) -> ServiceError:
    message = f"Slack answered {call} with {reason or status}"
    if status == HTTPStatus.TOO_MANY_REQUESTS or reason in ("ratelimited", "rate_limited"):
        return ThrottledError(message, seconds=http.header_number(headers, "Retry-After") or 1)
    if reason in _TRANSIENT_ERRORS:
        return UnavailableError(message)
    if status >= HTTPStatus.BAD_REQUEST:
        return http.status_error(status, message)
    return SlackRefusedError(message, status=status, reason=reason)
