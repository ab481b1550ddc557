"""The measurements. Each prints its figures and gives the goals that it missed."""

import asyncio
import time
from dataclasses import dataclass, field
from itertools import repeat
from statistics import median

from benchmarks.load import usage
from benchmarks.load.client import blast, sign
from bot.demo.github import failed, passed
from tests.support.process import until
from tests.support.stories import WRITE, assertion

ROUNDS = 5
PATIENCE = 1200
GOALS = {"ignored": 0.5, "stored": 0.7}  # of the baseline's rate
SLOWEST_ANSWER = 2.0  # seconds; a fifth of GitHub's ten
SLOWEST_COMMENT = 5.0
MAX_MEGABYTES = 400
MAX_GROWTH = 1.05
JOBS_A_RUN = 20
RUNS_A_FAILURE = 3


@dataclass
class Bench:
    github: object
    server: object
    bare: str
    scale: float
    peaks: dict = field(default_factory=lambda: {"PSS": 0, "RSS": 0})

    @property
    def pid(self):
        return self.server.process.pid

    def some(self, count):
        return max(1, round(count * self.scale))

    async def watch_memory(self):
        while True:
            now = {"PSS": usage.megabytes(self.pid), "RSS": usage.resident_megabytes(self.pid)}
            self.peaks = {name: max(self.peaks[name], now[name]) for name in now}
            await asyncio.sleep(1)


async def comment_delay(bench):
    repo = bench.github.add_repo("acme/quiet")
    delays = [await _time_a_comment(bench, repo) for _ in range(bench.some(15))]
    print(f"failed job to comment: median {median(delays):.1f} s, slowest {max(delays):.1f} s")
    return ["a comment came late"] * (max(delays) >= SLOWEST_COMMENT)


async def rates(bench):
    """Baseline and service take turns. The service also works on the events that it stores."""
    github, missed = bench.github, []
    github.webhooks.hold()
    run = await github.add_repo("acme/busy").start_run("main", ["test"])
    await run.finish_job("test", passed())
    started, ended = github.webhooks.held[-2:]
    await github.webhooks.release(lambda events: [])

    def jobs(event, count):
        payload, job = event.payload, event.payload["workflow_job"]
        variants = [payload | {"workflow_job": job | {"id": job["id"] + n}} for n in range(count)]
        return [sign(event.name, each, github.webhooks.secret) for each in variants]

    cases = {
        "ignored": ("read", jobs(started, 100) * bench.some(100)),
        "stored": ("enqueue", jobs(ended, bench.some(600))),
    }
    for name, (baseline, webhooks) in cases.items():
        theirs, ours, slowest = [], [], 0
        for _ in range(ROUNDS):
            theirs.append((await blast(f"{bench.bare}/{baseline}", webhooks))[0])
            rate, seconds = await blast(f"{bench.server.url}/webhooks/github", webhooks)
            ours.append(rate)
            slowest = max(slowest, seconds)
            await bench.server.settle(github, PATIENCE)
        ratios = sorted(a / b for a, b in zip(ours, theirs, strict=True))
        print(
            f"{name} events: {median(ours):,.0f}/s, baseline {median(theirs):,.0f}/s,"
            f" ratio {median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f});"
            f" slowest answer {slowest:.2f} s"
        )
        missed += [f"{name} events are slow"] * (median(ratios) < GOALS[name])
    return missed


async def huge_logs(bench):
    """One repository's four huge logs, while others' pull requests come and go."""
    github = bench.github
    line = b"2026-10-02T16:13:02.0000000Z [12/900] Building CUDA object src/copying.cu.o\n"
    megabyte, megabytes = line * (2**20 // len(line) + 1), bench.some(1024)

    def log():
        yield from repeat(megabyte, megabytes)
        yield WRITE.read_bytes()

    repo, neighbour, chatty = map(github.add_repo, ["acme/huge", "acme/neighbour", "acme/chatty"])
    pull = await repo.open_pull()
    began, first = time.monotonic(), len(github.webhooks.attempts)
    await repo.run(pull, {f"memcheck ({n})": failed(log, raw=True) for n in range(4)})
    delays = []

    async def keep_busy():
        while True:
            await chatty.open_pull()
            await asyncio.sleep(0.5)

    busy = asyncio.create_task(keep_busy())
    async with asyncio.timeout(PATIENCE):
        while "all 4 " not in (pull.report or ""):
            delays.append(await _time_a_comment(bench, neighbour, settle=False))
    busy.cancel()
    seconds = time.monotonic() - began
    answers = github.webhooks.attempts[first:]
    slowest = max(each.seconds for each in answers)
    print(
        f"four logs of {megabytes:,} MB: reported within {seconds:.0f} s; meanwhile"
        f" {len(answers)} answers, median {median(each.seconds for each in answers):.3f} s,"
        f" slowest {slowest:.2f} s; another repository's slowest comment {max(delays):.1f} s"
    )
    await bench.server.settle(github, PATIENCE)
    refused = not all(each.succeeded for each in answers)
    return ["an answer was slow or refused"] * (slowest > SLOWEST_ANSWER or refused)


async def day(bench):
    """A slice of a busy day in ten parts, as fast as the service takes it."""
    github, memory = bench.github, []
    repos = [github.add_repo(f"acme/lib-{n}") for n in range(10)]
    began, cpu, calls = time.monotonic(), usage.cpu_seconds(bench.pid), len(github.calls)
    writes, runs = len(github.writes), bench.some(25)

    async def play(number):
        repo = repos[number % len(repos)]
        results = {f"test ({n})": passed() for n in range(JOBS_A_RUN)}
        if number % RUNS_A_FAILURE == 0:
            results["test (0)"] = assertion(f"Sort.Case{number}")
        await repo.run(await repo.open_pull(author=f"author-{number % 7}"), results)

    for part in range(10):
        await asyncio.gather(*map(play, range(part * runs, (part + 1) * runs)))
        await bench.server.settle(github, PATIENCE)
        memory.append(usage.megabytes(bench.pid, children=False))
    jobs, seconds = 10 * runs * JOBS_A_RUN, time.monotonic() - began
    print(
        f"{jobs:,} jobs in {10 * runs} runs: {jobs / seconds:.0f} jobs/s,"
        f" {(usage.cpu_seconds(bench.pid) - cpu) / jobs * 1000:.0f} ms of CPU a job;"
        f" a run takes {(len(github.calls) - calls) / (10 * runs):.1f} GitHub calls,"
        f" {(len(github.writes) - writes) / (10 * runs):.2f} of them writes"
    )
    print("main process after each tenth, MB:", *(f"{each:.0f}" for each in memory))
    return ["memory grows"] * (median(memory[-3:]) > MAX_GROWTH * median(memory[2:5]))


async def memory(bench):
    peaks = bench.peaks
    print(f"peak memory, readers included: {peaks['PSS']:.0f} MB PSS, {peaks['RSS']:.0f} MB RSS")
    return ["memory is over its goal"] * (peaks["RSS"] >= MAX_MEGABYTES)


async def _time_a_comment(bench, repo, *, settle=True):
    pull = await repo.open_pull()
    run = await repo.start_run(pull, ["test", "build"])
    began = time.monotonic()
    await run.finish_job("test", assertion(f"Sort.Case{pull.number}"))
    await until(lambda: pull.report, PATIENCE)
    seconds = time.monotonic() - began
    if settle:
        await run.finish()
        await bench.server.settle(bench.github)
    return seconds


PARTS = {"delay": comment_delay, "rates": rates, "logs": huge_logs, "day": day, "memory": memory}
