"""Counts the calls of `warpwatch scan` on 500 runs of 50 jobs, and times it.

python -m benchmarks.scan runs|jobs [--latency SECONDS]

`runs` fails five jobs in a tenth of the runs, and `jobs` fails five in every run.
"""

import argparse
import asyncio
import json
import os
import resource
import sys
import tempfile
import time
from collections import Counter

from aiohttp import web

from bot.demo.github import FakeGitHub
from tests.support.scans import play_busy_history

RUNS = 500


async def measure(failing_runs: int, latency: float) -> None:
    @web.middleware
    async def slowly(request, handler):
        await asyncio.sleep(latency)
        return await handler(request)

    github = FakeGitHub()
    github.application.middlewares.append(slowly)
    async with github:
        github.clock.advance(days=-12)
        repo = github.add_repo()
        await play_busy_history(repo, RUNS, failing_runs=failing_runs, failing_jobs=5)
        github.faults.add("GET", "/permission$", status=403, times=None)
        with tempfile.TemporaryDirectory() as folder:
            variables = {
                "GITHUB_API_URL": github.api_url,
                "GITHUB_TOKEN": github.auth.personal_token,
                "DATABASE_URL": f"sqlite:///{folder}/history.db",
                "NO_PROXY": "127.0.0.1",
            }
            for name in ("first scan", "second scan"):
                github.calls.clear()
                print(f"{name}: {await scan(repo.name, variables)}, {len(github.calls):,} calls")
                kinds = (
                    call.path.split("/")[4:5] + call.path.split("/")[7:][-1:]
                    for call in github.calls
                )
                print("  ", dict(Counter(map("/".join, kinds))))


async def scan(name: str, variables: dict[str, str]) -> str:
    began, cpu = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "bot.cli", "scan", name, "--format", "json"),
        env=os.environ | variables,
        stdout=asyncio.subprocess.PIPE,
    )
    report = json.loads((await process.communicate())[0])
    assert report["complete"] and report["runs"] == RUNS, report["stopped"]
    cpu = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - cpu
    took = f"{time.monotonic() - began:.0f} s ({cpu:.0f} s of CPU)"
    return f"{report['failed_jobs']:,} failed jobs, {took}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("failing", choices=["runs", "jobs"])
    parser.add_argument("--latency", type=float, default=0.3)
    arguments = parser.parse_args()
    asyncio.run(measure(10 if arguments.failing == "runs" else 1, arguments.latency))
