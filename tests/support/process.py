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


async def until(condition, patience=PATIENCE):
    """Wait for a function, plain or async, to give something true."""
    async with asyncio.timeout(patience):
        while True:
            result = condition()
            if result := await result if asyncio.iscoroutine(result) else result:
                return result
            await asyncio.sleep(0.05)


class Server:
    def __init__(self, process, log_path):
        self.process, self.log_path, self.url = process, log_path, None

    @property
    def log(self):
        return self.log_path.read_text()

    def entries(self, event):
        lines = re.findall(rf'^\{{.*"event": "{event}".*\}}$', self.log, re.MULTILINE)
        return [json.loads(line) for line in lines]

    async def get(self, path):
        async with aiohttp.request("GET", self.url + path) as response:
            return response.status, await response.text()

    async def metric(self, name):
        _, metrics = await self.get("/metrics")
        return float(re.search(rf"^{re.escape(name)} (\S+)$", metrics, re.MULTILINE)[1])

    async def settle(self, github, patience=PATIENCE):
        """Wait until every accepted event has had its effect."""
        async with asyncio.timeout(patience):
            while True:
                await github.webhooks.drain()
                if await self.metric("warpwatch_pending_work") == 0:
                    return
                await asyncio.sleep(0.25)

    async def wait_until_serving(self):
        def announced():
            assert self.process.returncode is None, self.log
            return self.entries("serving")

        self.url = (await until(announced))[0]["url"]

    async def kill(self):
        if self.process.returncode is None:
            self.process.kill()
        await self.process.wait()


async def launch(github, folder, **environment):
    """Start one, and do not wait for it."""
    log_path = folder / f"serve-{len(list(folder.glob('serve-*')))}.log"
    variables = os.environ | github.environment | UNPACED | {"PORT": "0"} | environment
    with log_path.open("w") as log:
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "bot.cli", "serve", cwd=folder, env=variables, stderr=log
        )
    return Server(process, log_path)


@asynccontextmanager
async def serve(github, folder, **environment):
    server = await launch(github, folder, **environment)
    try:
        await server.wait_until_serving()
        github.webhooks.url = f"{server.url}/webhooks/github"
        yield server
    finally:
        await server.kill()
