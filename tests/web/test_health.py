"""What the probes and the metrics say, with the database well and unwell."""

import asyncio
import re
from contextlib import asynccontextmanager

import aiohttp

from bot.queue.dead_letters import dead_letter
from bot.queue.envelopes import encode
from bot.service.ingest.results import ProcessResults
from bot.web import health


async def get(bot, path):
    async with aiohttp.request("GET", bot.url + path) as response:
        return response.status, await response.text()


async def gauges(bot):
    status, text = await get(bot, "/metrics")
    assert status == 200
    return dict(re.findall(r"^warpwatch_(pending|failed)_work (\S+)$", text, re.MULTILINE))


async def test_a_well_service_is_ready_and_counts_its_work(bot, repo):
    assert await get(bot, "/healthz") == await get(bot, "/readyz") == (200, "ok\n")
    assert await gauges(bot) == {"pending": "0.0", "failed": "0.0"}
    await repo.open_pull()
    for tries in (1, 2):  # the same piece twice is one
        await dead_letter(
            bot.ctx.db, encode(ProcessResults(repo=1, run=1, tries=tries), delivery="d"), "why"
        )
    assert await gauges(bot) == {"pending": "1.0", "failed": "1.0"}


async def test_a_database_that_hangs_is_not_ready_and_not_counted_as_idle(bot, monkeypatch):
    back, probes, write = asyncio.Event(), [], bot.ctx.db.write

    @asynccontextmanager
    async def slow_write():
        probes.append("begun")
        await back.wait()
        async with write() as session:
            yield session

    with monkeypatch.context() as patch:
        patch.setattr(health, "PROBE_SECONDS", 0.01)
        patch.setattr(bot.ctx.db, "write", slow_write)
        patch.setattr(bot.queue, "pending", back.wait)
        assert [(await get(bot, "/readyz"))[0] for _ in range(3)] == [503] * 3
        assert len(probes) == 1
        assert await gauges(bot) == {"pending": "NaN", "failed": "NaN"}
        assert (await get(bot, "/healthz"))[0] == 200
    back.set()
    assert (await get(bot, "/readyz"))[0] == 200
