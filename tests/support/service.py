"""The real web app, handlers and database, with a queue that a test drives and never sleeps.

DBOS and the readers' child processes have tests of their own, in `tests/queue` and
`tests/reading`.
"""

import asyncio
import random
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from bot.cli import with_token
from bot.demo.sandbox import own_settings
from bot.github.budget import counting_calls
from bot.logs.reader import read_log
from bot.queue.envelopes import decode, encode
from bot.queue.inline import InlineRunner
from bot.queue.passes import run_pass
from bot.service.dispatch import perform
from bot.service.wiring import open_context
from bot.settings import Settings, TokenSettings
from bot.web.app import create_app, listening

UNPACED = {"WARPWATCH_WRITES_PER_MINUTE": "1000000", "WARPWATCH_WRITES_PER_HOUR": "1000000"}
WAYS_IN = ("webhook", "person", "workflow")
MAX_PASSES = 2  # The second finds the reruns that the first has started.
MAX_STEPS = 20_000
MAX_SKIPPED_WAIT = 1000  # seconds


class ShufflingRunner(InlineRunner):
    """Never sleeps, and as DBOS may, takes work in a random order and from its stored JSON."""

    def __init__(self, ctx):
        super().__init__(ctx, wait=lambda *_: asyncio.sleep(0), max_wait=MAX_SKIPPED_WAIT)
        self.random, self.steps = random.Random(0), 0
        self.repeat = False
        """Do each piece twice, and keep only what follows from the second, as after a crash."""

    async def drain(self):
        self.steps = 0
        await super().drain()

    async def step(self, work):
        self.steps += 1
        assert self.steps < MAX_STEPS, f"the work never ends: {work} {self.delayed[:3]}"
        self.ready.append(work)
        chosen = self.ready.pop(self.random.randrange(len(self.ready)))
        stored = decode(encode(chosen, delivery="test"))
        if self.repeat:
            await perform(self.ctx, stored)
        await super().step(stored)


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
    queue: ShufflingRunner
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
        queue = ShufflingRunner(ctx)
        async with listening(create_app(settings, ctx, queue), "127.0.0.1", 0) as url:
            github.webhooks.url = f"{url}/webhooks/github"
            yield Bot(github, settings, ctx, queue, url)


@dataclass
class PollingBot(Bot):
    """The bot with no webhooks. It learns of everything in passes of `sync`."""

    async def settle(self, *, failures=0):
        self.failures = getattr(self, "failures", [])
        for repo in self.github.repos:
            for _ in range(MAX_PASSES):
                result = await self.one_pass(repo)
                self.failures += result.failures
                assert result.problem is None
                if not result.events:
                    break
        assert len(self.failures) == failures, self.failures

    async def one_pass(self, repo):
        with counting_calls():
            found = await with_token.find_repo(self.ctx, repo.name)
            return await run_pass(self.ctx, found, wait=_no_wait)


async def _no_wait(work, seconds):
    pass


@asynccontextmanager
async def open_polling_bot(github, token, **environment):
    variables = {"GITHUB_API_URL": github.api_url, "GITHUB_TOKEN": token} | UNPACED | environment
    settings = TokenSettings(**{name.lower(): value for name, value in variables.items()})
    async with open_context(settings) as real:
        ctx = replace(real, readers=InlineReaders(real.readers))
        yield PollingBot(github, settings, ctx, queue=None, url=None)
