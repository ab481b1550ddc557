"""Tries a build's log as a visitor with no credentials would."""

from contextlib import aclosing
from dataclasses import replace

import aiohttp

from bot.ci.jenkins.links import parse_locator
from bot.ci.reach import reaches_as_far
from bot.ci.server import Server
from bot.models.errors import ServiceError
from bot.models.runs import RunRef

COMPARED_BYTES = 1024  # No login page or error begins as the log does for this long.


class Visitor:
    def __init__(self, session: aiohttp.ClientSession, ours: Server, *, github_url: str) -> None:
        self._ours, self._github_url = ours, github_url
        self._anonymous = Server(session, name="Jenkins", url=ours.url, authorization=None)

    async def can_read(self, ref: RunRef, build: int) -> bool:
        """Say whether a visitor to GitHub gets the console that we get. It has every stage's log.

        Each build is tried, since permissions can differ by job. Any failure counts as no.
        """
        address, _ = parse_locator(ref.locator)
        if address is None or not await reaches_as_far(self._ours.url, as_url=self._github_url):
            return False
        path = f"{replace(address, number=build).path}/consoleText"
        try:
            theirs = await _start(self._anonymous, path)
            return bool(theirs.strip()) and (await _start(self._ours, path)).startswith(theirs)
        except ServiceError:
            return False


async def _start(server: Server, path: str) -> bytes:
    start = b""
    async with aclosing(server.stream(path)) as chunks:
        async for chunk in chunks:
            if len(start := start + chunk) >= COMPARED_BYTES:
                break
    return start[:COMPARED_BYTES]
