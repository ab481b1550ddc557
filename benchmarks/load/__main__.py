"""Load a real `serve` process, and compare it with bare baselines in the same run.

    python -m benchmarks.load sqlite|postgresql [--only PART ...] [--scale N]

Everything runs on loopback, PostgreSQL too. Needs Linux. Exits 1 if a goal is missed.
"""

import argparse
import asyncio
import os
import sys
import tempfile
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from benchmarks.faults.postgres import own_postgres
from benchmarks.load.parts import PARTS, Bench
from bot.demo.github import FakeGitHub
from tests.support.process import serve


@asynccontextmanager
async def bare_server(database_url):
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "benchmarks.load.bare", database_url, stdout=asyncio.subprocess.PIPE
    )
    try:
        yield (await process.stdout.readline()).decode().strip()
    finally:
        process.kill()
        await process.wait()


async def measure(options, folder):
    async with AsyncExitStack() as stack:
        ours, theirs = (f"sqlite:///{folder}/{name}.db" for name in ("warpwatch", "bare"))
        if options.database == "postgresql":
            ours = theirs = (await stack.enter_async_context(own_postgres(folder / "data"))).url
        github = await stack.enter_async_context(FakeGitHub(rate_limit=10**9))
        server = await stack.enter_async_context(serve(github, folder, DATABASE_URL=ours))
        bare = await stack.enter_async_context(bare_server(theirs))
        bench = Bench(github, server, bare, options.scale)
        stack.callback(asyncio.create_task(bench.watch_memory()).cancel)
        missed = []
        for name in options.only:
            missed += await PARTS[name](bench)
        if await server.metric("warpwatch_failed_work"):
            missed.append("work failed for good")
        return missed


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("database", choices=["sqlite", "postgresql"])
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="warpwatch-load-") as name:
        Path(name).chmod(0o755)
        missed = asyncio.run(measure(options, Path(name)))
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[1]:.1f} over five minutes")
    print("missed:", "; ".join(missed) or "nothing")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
