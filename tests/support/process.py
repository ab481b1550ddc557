"""A real `warpwatch serve`, as an operator would start it."""

import asyncio
import json
import os
import re
import sys
from contextlib import asynccontextmanager

import aiohttp

from tests.support.service import UNPACED

PATIENCE = 90  # seconds; it only bounds a failure


class Server:
    def __init__(self, process, log_path):
        self.process, self.log_path, self.url = process, log_path, None

    @property
    def log(self):
        return self.log_path.read_text()

    async def get(self, path):
        async with aiohttp.request("GET", self.url + path) as response:
            return response.status, await response.text()

    async def settle(self, github):
        """Wait until every accepted event has had its effect."""
        async with asyncio.timeout(PATIENCE):
            while True:
                await github.webhooks.drain()
                _, metrics = await self.get("/metrics")
                if re.search(r"^warpwatch_pending_work 0\.0$", metrics, re.MULTILINE):
                    return
                await asyncio.sleep(0.1)


@asynccontextmanager
async def serve(github, folder, **environment):
    log_path = folder / f"serve-{len(list(folder.glob('serve-*')))}.log"
    variables = os.environ | github.environment | UNPACED | {"PORT": "0"} | environment
    with log_path.open("w") as log:
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "bot.cli", "serve", cwd=folder, env=variables, stderr=log
        )
    server = Server(process, log_path)
    try:
        async with asyncio.timeout(PATIENCE):
            while not (ready := re.search(r'^.*"serving".*\n', server.log, re.MULTILINE)):
                assert process.returncode is None, server.log
                await asyncio.sleep(0.05)
        server.url = json.loads(ready[0])["url"]
        github.webhooks.url = f"{server.url}/webhooks/github"
        yield server
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()
