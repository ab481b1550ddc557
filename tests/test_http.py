"""What all the HTTP clients share."""

import asyncio
import subprocess
import sys
import traceback

import aiohttp
import pytest

from bot import http
from bot.models.errors import (
    NotFoundError,
    RefusedError,
    ThrottledError,
    TooSlowError,
    UnavailableError,
)
from bot.proxies import ProxySettings
from bot.slack.client import Slack
from tests.support.canned import canned, read, reply

STATUSES = {
    400: RefusedError,
    403: RefusedError,
    404: NotFoundError,
    407: UnavailableError,
    408: UnavailableError,
    410: NotFoundError,
    422: RefusedError,
    500: UnavailableError,
    520: UnavailableError,
}


@pytest.mark.parametrize(("status", "error"), STATUSES.items())
def test_a_status_has_one_meaning(status, error):
    assert type(http.status_error(status, "text")) is error


@pytest.mark.parametrize(("status", "error"), (STATUSES | {429: ThrottledError}).items())
async def test_slack_gives_a_status_the_same_meaning(status, error):
    async with canned() as site, http.new_session(ProxySettings()) as session:
        site.answers["/auth.test"] = reply(status, "{}", "application/json")
        with pytest.raises(error):
            await Slack(session, token="xoxb-1", api_url=site.url).team()


@pytest.mark.parametrize("failure", [aiohttp.ClientPayloadError, TimeoutError, ValueError])
def test_a_failure_is_named_but_never_quoted(failure):
    secret = "sig=hunter-2"
    with pytest.raises(UnavailableError) as caught, http.network_errors(lambda e: e.__name__):
        raise failure(secret)
    assert str(caught.value) == failure.__name__
    assert secret not in "".join(traceback.format_exception(caught.value))


async def test_a_session_sends_no_cookie_back():
    async with canned() as site, http.new_session(ProxySettings()) as session:
        site.answers["/"] = reply(200, Set_Cookie="who=first")
        for _ in range(2):
            # aiohttp would ignore a cookie from a bare IP address anyway.
            await session.get(site.url.replace("127.0.0.1", "localhost"))
    assert [request.headers.get("Cookie") for request in site.requests] == [None, None]


def test_analyze_starts_without_aiohttp():
    check = "import sys, bot.cli.analyze; sys.exit('aiohttp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.parametrize(("size", "total"), [(1, 600), (10_000, 0.1)], ids=["trickle", "deadline"])
async def test_a_download_that_never_ends_is_stopped_and_closed(size, total):
    async def endless():
        yield b"x" * 10**7  # A fast start earns no patience.
        while True:
            await asyncio.sleep(0.01)
            yield b"x" * size

    chunks = endless()
    with pytest.raises(TooSlowError, match="too slow"):
        await read(
            http.paced(
                chunks, http.Pace(bytes_per_second=1000, lag_seconds=0.2, total_seconds=total)
            )
        )
    assert chunks.ag_frame is None
