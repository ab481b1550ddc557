"""How the dashboard's time grows with a repository's history: ten times the jobs, in one run.

    python -m benchmarks.pages [--jobs 100000]

The larger history is tried both ways: ten times as long, and ten times as busy over the same days.
Each has tracking issues, and a main that has been broken for its last two days.
Requests go over HTTP to the real app, to each size in turn. Exits 1 if a page takes over twice as
long. It uses SQLite, or the PostgreSQL server that `WARPWATCH_TEST_POSTGRES` names.
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from pathlib import Path

import aiohttp
import sqlalchemy as sa

from benchmarks.bulk_history import (
    BROKEN_BUILD,
    FLAKES,
    LOST_RUNNER,
    REPO,
    first_fault,
    load_history,
)
from bot.demo.github import FakeGitHub
from bot.history.database import Database
from bot.history.health.counting import recount
from bot.history.tables import FingerprintRow, PullRow, RunRow
from bot.service.issues.create import new_issue
from tests.support import databases
from tests.support.service import open_bot

DAYS, GROWTH, MAX_RATIO = 30, 10, 2
ROUNDS = 31
BROKEN_FOR = timedelta(days=2)
RUNS_AT_ONCE = 500

_FLAKE = next(iter(FLAKES.values()))
_HOME = f"/repos/{REPO.name}"
PAGES = {
    "repositories": "/",
    "overview": _HOME,
    "overview, JSON": f"/api{_HOME}",
    "overview's plot": f"{_HOME}/plots/pull-runs.svg",
    "failures": f"{_HOME}/fingerprints",
    "flaky failures": f"{_HOME}/fingerprints?show=flaky",
    "fingerprint": f"{_HOME}/fingerprints/{_FLAKE.fingerprint}",
    "broken build": f"{_HOME}/fingerprints/{BROKEN_BUILD.fingerprint}",
    "lost runner": f"{_HOME}/fingerprints/{LOST_RUNNER.fingerprint}",
    "pull request": f"{_HOME}/pulls/{{pull}}",
    "tests": f"{_HOME}/tests",
    "test search": f"{_HOME}/tests?q=case",
    "test": f"{_HOME}/tests/history?name={_FLAKE.test}",
    "pools": f"{_HOME}/pools",
    "a pool's faults": f"{_HOME}/pools/pool-of/{first_fault()}",
    "record": f"{_HOME}/record",
    "record, one list": f"{_HOME}/record/helped",
    "decisions": f"{_HOME}/decisions",
    "decisions, filtered": f"{_HOME}/decisions?subject=rerun&choice=withheld",
}


@asynccontextmanager
async def dashboard(github: FakeGitHub, *, jobs: int, days: int) -> AsyncIterator[tuple[str, int]]:
    """Give the dashboard's address, and the number of its latest pull request."""
    with (
        tempfile.TemporaryDirectory() as folder,
        databases.fresh_database(databases.KINDS[-1], Path(folder)) as url,
    ):
        async with open_bot(github, DATABASE_URL=url) as bot:
            await load_history(bot.ctx.db, jobs=jobs, days=days, broken_for=BROKEN_FOR)
            await count_runs(bot.ctx.db)
            await file_issues(bot.ctx.db)
            async with bot.ctx.db.read() as session:
                pulls = sa.select(sa.func.max(PullRow.number))
                # The very last one may not have had both of its pushes.
                pull = (await session.scalar(pulls) or 0) - 1
            yield bot.url, pull


async def file_issues(db: Database) -> None:
    """Give an issue to each flake and to the broken build, and to every tenth other failure.

    None has been reviewed yet, so a page must work out its rate, which is the slower way.
    """
    async with db.write() as session:
        bugs = await session.scalars(sa.select(FingerprintRow).order_by(FingerprintRow.last_at))
        for number, bug in enumerate(list(bugs), 1):
            if bug.ever_flipped or bug.kind.is_build or number % 10 == 0:
                issue = new_issue(bug, bug.first.at)
                issue.number = number
                session.add(issue)
                await session.flush()
                bug.issue_id = issue.id


async def count_runs(db: Database) -> None:
    """As the service does when each run settles."""
    async with db.write() as session:
        runs = list(await session.scalars(sa.select(RunRow.id).order_by(RunRow.id)))
        for start in range(0, len(runs), RUNS_AT_ONCE):
            await recount(session, runs[start : start + RUNS_AT_ONCE])
        if not db.is_sqlite:  # as autovacuum soon would
            await session.execute(sa.text("ANALYZE"))


async def milliseconds(session: aiohttp.ClientSession, url: str) -> float:
    start = time.perf_counter()
    async with session.get(url, raise_for_status=True) as response:
        await response.read()
    return (time.perf_counter() - start) * 1000


async def measure(jobs: int) -> float:
    """Prints the medians, and gives the worst ratio."""
    sizes = [(jobs, DAYS), (jobs * GROWTH, DAYS * GROWTH), (jobs * GROWTH, DAYS)]
    async with AsyncExitStack() as stack:
        github = await stack.enter_async_context(FakeGitHub())
        session = await stack.enter_async_context(aiohttp.ClientSession())
        sites = [
            await stack.enter_async_context(dashboard(github, jobs=count, days=days))
            for count, days in sizes
        ]
        print(f"| page | {jobs:,} jobs | {GROWTH} times as long | {GROWTH} times as busy |")
        print("| --- | --- | --- | --- |")
        worst = 0.0
        for name, path in PAGES.items():
            rounds = [
                [await milliseconds(session, url + path.format(pull=pull)) for url, pull in sites]
                for _ in range(ROUNDS)
            ]
            base, *larger = map(statistics.median, zip(*rounds, strict=True))
            ratios = " | ".join(f"{each / base:.2f}" for each in larger)
            print(f"| {name} | {base:.1f} ms | {ratios} |", flush=True)
            worst = max(worst, max(larger) / base)
    return worst


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=100_000, help="in the smaller history")
    worst = asyncio.run(measure(parser.parse_args().jobs))
    print(f"\nWorst ratio on {databases.KINDS[-1]}: {worst:.2f}")
    raise SystemExit(worst > MAX_RATIO)


if __name__ == "__main__":
    main()
