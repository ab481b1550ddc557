"""`warpwatch scan` against the stand-in, and a busy repository for it to read."""

import asyncio
import json
import re
import sys
from contextlib import asynccontextmanager

from bot.demo.github import passed
from tests.support.environment import in_background
from tests.support.process import PATIENCE
from tests.support.stories import assertion


async def scanned(repo, *args):
    """The JSON report of a scan that exits 0."""
    done = await in_background("scan", repo.name, "--format", "json", *args)
    assert done.status == 0, done.err
    return json.loads(done.out)


def lists(report):
    return {key: [each["test"] for each in report[key]] for key in ("broken", "flaky", "hidden")}


@asynccontextmanager
async def scan_process(*args):
    """A real process, which can be sent a signal."""
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    command = (sys.executable, "-m", "bot.cli", "scan", *args)
    process = await asyncio.create_subprocess_exec(*command, **pipes)
    try:
        async with asyncio.timeout(PATIENCE):
            yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


async def dashboard_of(process):
    """Wait for `--serve`, and return its address without a path."""
    seen = ""
    while not (found := re.search(r"dashboard is at (http://[^/]+)", seen)):
        line = await process.stderr.readline()
        assert line, seen
        seen += line.decode()
    return found[1]


async def play_busy_history(repo, runs, *, failing_runs, failing_jobs):
    """Runs of 50 jobs, in which every `failing_runs`th has that many failed jobs.

    A fifth are on main. The rest are the costliest kind: each is a new author's from a fork.
    """
    for number in range(runs):
        failures = failing_jobs if number % failing_runs == failing_runs - 1 else 0
        jobs = {
            f"test ({job})": assertion(f"Sort.Case{job}") if job < failures else passed()
            for job in range(50)
        }
        if number % 5 == 0:
            repo.push()
            await repo.run("main", jobs)
        else:
            pull = await repo.open_pull(author=f"author-{number}", fork=True)
            await repo.run(pull, jobs)
            await pull.close()
        repo.world.clock.advance(minutes=30)
