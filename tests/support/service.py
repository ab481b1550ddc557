"""The real web app, use cases and database, with a queue that a test drives and never sleeps.

DBOS and the readers' child processes have tests of their own, in `tests/pipeline` and
`tests/reading`.
"""

import random
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from bot.demo.sandbox import own_settings
from bot.logs.reader import read_log
from bot.pipeline.envelopes import seal, unseal
from bot.service.dispatch import Done, Failed, perform
from bot.service.wiring import open_context
from bot.settings import Settings
from bot.web.app import create_app, listening

UNPACED = {"WARPWATCH_WRITES_PER_MINUTE": "1000000", "WARPWATCH_WRITES_PER_HOUR": "1000000"}
MOST_STEPS = 20_000
LONGEST_SKIPPED_WAIT = 1000  # seconds


class ManualQueue:
    """Holds work as JSON until `drain`, and then does it in a random order, as DBOS may."""

    def __init__(self, ctx):
        self.ctx = ctx
        self.ready, self.delayed, self.failures = [], [], []
        self.deliveries = set()
        self.random = random.Random(0)
        self.repeat = False
        """Do each piece twice, and keep only what follows from the second, as after a crash."""

    async def submit(self, work, *, delivery):
        if delivery not in self.deliveries:
            self.deliveries.add(delivery)
            self.put(work)

    async def pending(self):
        return len(self.ready) + len(self.delayed)

    def put(self, work, delay=0):
        envelope = seal(work, delivery="test", delay=delay)
        if envelope["debounce"]:
            same = (envelope["kind"], envelope["key"], True)
            self.delayed = [e for e in self.delayed if (e["kind"], e["key"], e["debounce"]) != same]
        (self.delayed if envelope["delay"] else self.ready).append(envelope)

    async def drain(self):
        for _ in range(MOST_STEPS):
            if not self.ready and self.delayed:
                soonest = min(envelope["delay"] for envelope in self.delayed)
                if soonest > LONGEST_SKIPPED_WAIT:
                    return
                self.ready = [e for e in self.delayed if e["delay"] == soonest]
                self.delayed = [e for e in self.delayed if e["delay"] != soonest]
            if not self.ready:
                return
            await self.step()
        raise AssertionError(f"the work never ends: {self.ready[:3]} {self.delayed[:3]}")

    async def step(self):
        work = unseal(self.ready.pop(self.random.randrange(len(self.ready))))
        if self.repeat:
            await perform(self.ctx, work)
        match await perform(self.ctx, work):
            case Done(following):
                for each in following:
                    self.put(each)
            case Failed(reason):
                self.failures.append(f"{work.kind}: {reason}")
            case later:
                self.put(later.work, later.seconds)


class InlineReaders:
    def __init__(self, real):
        self.read_report = real.read_report

    async def read(self, chunks, **options):
        return read_log([chunk async for chunk in chunks], **options)


@dataclass
class Bot:
    github: object
    settings: Settings
    ctx: object
    queue: ManualQueue
    url: str

    async def settle(self, *, failures=0):
        """Do all the work, that set off by our own writes too."""
        while True:
            await self.github.webhooks.drain()
            await self.queue.drain()
            await self.github.webhooks.drain()
            if not self.queue.ready:
                break
        assert len(self.queue.failures) == failures, self.queue.failures

    async def run(self, ci, target, results, **options):
        """Play a whole run on a repository or another CI system, and let the bot react."""
        run = await ci.run(target, results, **options)
        await self.settle()
        return run

    async def replay(self, run, results=None):
        """End the next attempt, which a person asks for unless the bot has."""
        if run.conclusion is not None:
            await run.rerun_by_person()
        await run.play(results)
        await self.settle()


@asynccontextmanager
async def open_bot(github, **environment):
    settings = own_settings(github.environment | UNPACED | environment)
    async with open_context(settings) as real:
        ctx = replace(real, readers=InlineReaders(real.readers))
        queue = ManualQueue(ctx)
        async with listening(create_app(settings, ctx, queue), "127.0.0.1", 0) as url:
            github.webhooks.url = f"{url}/webhooks/github"
            yield Bot(github, settings, ctx, queue, url)
