"""What a run of 120 failing jobs costs, beside one of 12.

    python -m benchmarks.matrix [--one-by-one]

Each figure is the CPU time of a real `warpwatch serve` and its readers, less what it uses idle, and
the number of its writes to GitHub. Exits 1 if ten times the jobs cost over twelve times the CPU, or
over ten writes. The jobs fail together, or with `--one-by-one` each after the last was dealt with.
"""

import asyncio
import itertools
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.load.usage import cpu_seconds
from bot.demo.github import FakeGitHub, passed
from tests.support.process import serve
from tests.support.stories import assertion

SIZES = (12, 120)
MAX_RATIO = 12
MAX_WRITES = 10
IDLE_SECONDS = 3
PATIENCE = 1200


async def play(github, server, *, jobs, different, on_main, one_by_one):
    """Return the CPU seconds, the wall seconds and the writes of one run in a new repository."""
    repo = github.add_repo(f"acme/matrix-{len(github.repos)}")
    names = [f"test (cuda12.{number})" for number in range(jobs)]
    await repo.run("main", dict.fromkeys(names, passed()))
    target = "main" if on_main and repo.push() else await repo.open_pull()
    run = await repo.start_run(target, names)
    await server.settle(github, PATIENCE)
    writes, cpu, began = len(github.writes), cpu_seconds(server.process.pid), time.monotonic()
    for number, name in enumerate(names):
        await run.finish_job(name, assertion(f"Sort.Case{number * different}"))
        if one_by_one:
            await server.settle(github, PATIENCE)
    await run.finish()
    await server.settle(github, PATIENCE)
    used = cpu_seconds(server.process.pid) - cpu
    return used, time.monotonic() - began, len(github.writes) - writes


async def measure(*, one_by_one):
    missed = False
    print("| failing jobs | CPU for 12 | CPU for 120 | ratio | writes |\n" + "| --- " * 5 + "|")
    with TemporaryDirectory() as folder:
        database = f"sqlite:///{folder}/warpwatch.db"
        async with (
            FakeGitHub() as github,
            serve(github, Path(folder), DATABASE_URL=database) as bot,
        ):
            await play(github, bot, jobs=2, different=True, on_main=False, one_by_one=False)
            before = cpu_seconds(bot.process.pid)
            await asyncio.sleep(IDLE_SECONDS)
            idle = (cpu_seconds(bot.process.pid) - before) / IDLE_SECONDS
            for on_main, different in itertools.product((False, True), repeat=2):
                shape = {"different": different, "on_main": on_main, "one_by_one": one_by_one}
                costs = [await play(github, bot, jobs=size, **shape) for size in SIZES]
                small, large = (cpu - idle * seconds for cpu, seconds, _ in costs)
                writes = costs[-1][2]
                missed |= large > MAX_RATIO * small or writes > MAX_WRITES
                what = "a failure each" if different else "one failure"
                where = "main" if on_main else "a pull request"
                cells = f"{small:.1f} s | {large:.1f} s | {large / small:.1f} | {writes}"
                print(f"| {what}, on {where} | {cells} |", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(asyncio.run(measure(one_by_one="--one-by-one" in sys.argv)))
