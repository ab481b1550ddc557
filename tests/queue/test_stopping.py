"""SIGTERM ends a real process well, whatever it is doing."""

import asyncio
import itertools
import re
import signal
import sys
from pathlib import Path

import pytest

from benchmarks.faults.disk import scratch_disk
from benchmarks.faults.postgres import own_postgres, programs
from bot.demo.github import failed
from tests.support.databases import POSTGRES
from tests.support.process import launch, serve, until

HOSTS_PATIENCE = 30  # seconds, after which they kill


async def stop(server):
    for _ in range(2):
        server.process.terminate()
        await asyncio.sleep(0)
    return await asyncio.wait_for(server.process.wait(), HOSTS_PATIENCE)


@pytest.mark.skipif(sys.platform != "linux", reason="it looks in /proc")
async def test_during_start_up(github, tmp_path):
    server = await launch(github, tmp_path)

    def catches_it():
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        return int(re.search(r"SigCgt:\s+(\w+)", status)[1], 16) >> (signal.SIGTERM - 1) & 1

    try:
        await until(catches_it)
        assert await stop(server) == 0
    finally:
        await server.kill()
    assert server.log == ""


@pytest.mark.skipif(not (POSTGRES and programs()), reason="it stops a PostgreSQL of its own")
async def test_with_the_database_down_and_an_endless_log_being_read(github, repo, tmp_path):
    with scratch_disk(mount=False) as disk:
        async with (
            own_postgres(disk.folder / "data") as postgres,
            serve(github, tmp_path, DATABASE_URL=postgres.url) as server,
        ):
            endless = failed(lambda: itertools.repeat(b"Building\n" * 10))
            await repo.run(await repo.open_pull(), {"test": endless})
            await until(lambda: github.storage.downloads)
            await postgres.stop()
            await repo.open_pull()
            assert github.webhooks.attempts[-1].status == 503
            assert await stop(server) == 0
