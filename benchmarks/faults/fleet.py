"""The `serve` processes, and a courier that delivers to them late, twice and out of order."""

import asyncio
import math
import time
from contextlib import suppress

import aiohttp

from tests.support.process import launch

MAX_DELAY = 1.0  # seconds, so that a run's events overtake each other
REPEATED = 0.15
REDELIVERY_PAUSE = 3.0


class Fleet:
    def __init__(self, github, folder, environment, rng):
        self.github, self.folder, self.environment, self.rng = github, folder, environment, rng
        self.live, self.started = [], []
        self.killed_at = {}
        """By worker id."""

    async def start(self, count=1):
        """Several start together, and so race to migrate."""
        new = []
        for _ in range(count):
            new.append(await launch(self.github, self.folder, **self.environment))
            self.started.append(new[-1])
        for server in new:
            await server.wait_until_serving()
            self.live.append(server)
            self.github.webhooks.url = f"{server.url}/webhooks/github"

    async def kill_one(self):
        server = self.live.pop(self.rng.randrange(len(self.live)))
        await server.kill()
        worker = server.entries("working")[0]["worker"]
        self.killed_at[worker] = time.time()
        return worker

    async def metric(self, name):
        """NaN while nobody can say."""
        with suppress(IndexError, aiohttp.ClientError):
            return await self.live[0].metric(name)
        return math.nan

    async def aclose(self):
        for server in self.started:
            await server.kill()


class Courier:
    """Once an event is acknowledged it is never sent to mend anything: only as a repeat."""

    def __init__(self, fleet, rng):
        self.fleet, self.rng, self.webhooks = fleet, rng, fleet.github.webhooks
        self.webhooks.hold()
        self._under_way = set()

    @property
    def backlog(self):
        return len(self._under_way) + len(self.webhooks.held)

    async def run(self):
        async with asyncio.TaskGroup() as group:
            while True:
                events, self.webhooks.held = self.webhooks.held, []
                for event in events:
                    for _ in range(1 + (self.rng.random() < REPEATED)):
                        task = group.create_task(self._carry(event))
                        self._under_way.add(task)
                        task.add_done_callback(self._under_way.discard)
                await asyncio.sleep(0.05)

    async def send(self, event):
        if not self.fleet.live:
            return 0
        self.webhooks.url = f"{self.rng.choice(self.fleet.live).url}/webhooks/github"
        return await self.webhooks.deliver(event)

    async def _carry(self, event):
        await asyncio.sleep(self.rng.uniform(0, MAX_DELAY))
        await self.send(event)
        while not event.acknowledged:
            await asyncio.sleep(REDELIVERY_PAUSE)
            if not event.acknowledged:
                await self.send(event)
