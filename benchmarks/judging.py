"""Time judging a pull request with a million job results behind it, beside 100,000.

    python -m benchmarks.judging [--postgres URL] [--jobs N] [--plans]

Both histories span the same 30 days, so all of each is inside the rules' windows. The pull request
has a new cause, a flaky one, one from a broken base and a machine fault. The two databases take
turns, and each figure is a median. Exits 1 if judging takes over twice as long.
"""

import argparse
import asyncio
import statistics
import sys
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import psycopg
import sqlalchemy as sa

from benchmarks import bulk_history as bulk
from benchmarks.bulk_history import END, FLAKES, JOBS, LOST_RUNNER, REPO
from bot.history import commits, issues, pulls, readings
from bot.history.commits import Landed
from bot.history.database import Database
from bot.history.schema import migrate
from bot.history.tables import DecisionRow, JobRow, Placement
from bot.models.facts import LogState, PassedTests
from bot.models.findings import Finding, Reading
from bot.models.repos import Pull, PullState
from bot.models.runs import Job, Outcome, Run, RunRef, Trigger
from bot.models.verdicts import Verdict
from bot.service.comment.view import build_comment
from bot.service.context import Context, Project
from bot.service.ingest.jobs import ReadJob
from bot.service.ingest.results import ProcessResults
from bot.service.ingest.runs import record_run
from bot.service.issues.status import status_of_bug
from bot.service.issues.view import view_of
from bot.service.machines import CheckMachines
from bot.service.reruns.decide import DecideRerun

MAX_RATIO = 2
GROWTH = 10
ROUNDS = 21
JUDGING = "judge the pull request"

PULL = Pull(
    number=9_000_000,
    author="newcomer",
    head_sha=bulk.sha("head"),
    base="main",
    state=PullState.OPEN,
    updated_at=END,
)
FLAKY_JOB, FLAKE = next(iter(FLAKES.items()))
NEW, BROKEN = bulk.finding("New.Case"), bulk.finding("Broken.Case")
ON_MAIN = dict.fromkeys(JOBS[14:17], BROKEN)
ON_PULL = {JOBS[0]: LOST_RUNNER, FLAKY_JOB: FLAKE, **ON_MAIN, **dict.fromkeys(JOBS[18:20], NEW)}
VERDICTS = {
    NEW: Verdict.NEW,
    BROKEN: Verdict.BROKEN_BASE,
    FLAKE: Verdict.FLAKY,
    LOST_RUNNER: Verdict.INFRASTRUCTURE,
}


@dataclass(frozen=True)
class Stage:
    """A loaded history, and the rows of the runs that end it."""

    project: Project
    main_run: int
    pull_run: int


async def _judge(stage: Stage) -> None:
    report = await build_comment(stage.project, PULL)
    given = {entry.finding: entry.judgement.verdict for entry in report.entries}
    if given != VERDICTS:
        raise AssertionError(f"wrong verdicts: {given}")


async def _settle(stage: Stage) -> None:
    for run in (stage.pull_run, stage.main_run):
        await ProcessResults(repo=REPO.id, run=run).handle(stage.project.ctx)


async def _decide(stage: Stage) -> None:
    async with stage.project.db.write() as session:  # or it would find its last decision
        ours = (DecisionRow.subject == "rerun", DecisionRow.key == f"{stage.pull_run}:1")
        await session.execute(sa.delete(DecisionRow).where(DecisionRow.repo_id == REPO.id, *ours))
    await DecideRerun(repo=REPO.id, run=stage.pull_run).handle(stage.project.ctx)


async def _check_machines(stage: Stage) -> None:
    work = CheckMachines(installation=REPO.installation, run=stage.pull_run)
    await work.handle(stage.project.ctx)


async def _review(finding: Finding, stage: Stage) -> None:
    project = stage.project
    now = await project.now()
    async with project.db.read() as session:
        (bug,) = await issues.bugs(session, REPO.id, [finding.fingerprint])
    await view_of(project, [await status_of_bug(project, [bug], now=now)], (), now)


TASKS: dict[str, Callable[[Stage], Awaitable[None]]] = {
    JUDGING: _judge,
    "settle its run, and main's": _settle,
    "decide on its rerun": _decide,
    "check its machines": _check_machines,
    "review the flake's issue": partial(_review, FLAKE),
    "review the broken base's issue": partial(_review, BROKEN),
}


async def measure(
    postgres: str | None, *, jobs: int, rounds: int = ROUNDS, plans: bool = False
) -> dict[str, tuple[float, float]]:
    """The seconds that each task takes with a tenth of `jobs`, and with all. SQLite if no URL."""
    async with AsyncExitStack() as stack:
        stages = []
        for size in (jobs // GROWTH, jobs):
            url = stack.enter_context(empty_database(postgres))
            stages.append(await stack.enter_async_context(_staged(url, size)))
        seconds = {}
        for name, task in TASKS.items():
            turns = [[await _timed(task(stage)) for stage in stages] for _ in range(rounds + 1)]
            small, large = map(statistics.median, zip(*turns[1:], strict=True))  # after a warm-up
            seconds[name] = (small, large)
        if plans:
            await _print_plans(stages[-1])
        return seconds


@contextmanager
def empty_database(postgres: str | None) -> Iterator[str]:
    if postgres is None:
        with TemporaryDirectory() as folder:
            yield f"sqlite:///{folder}/history.db"
        return
    name = f"benchmark_{uuid.uuid4().hex}"
    with psycopg.connect(postgres, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            yield sa.make_url(postgres).set(database=name).render_as_string(hide_password=False)
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


@asynccontextmanager
async def _staged(url: str, jobs: int) -> AsyncIterator[Stage]:
    """Whatever a task would ask another service for is stored beforehand, so there are none."""
    async with aclosing(Database(url)) as db:
        await migrate(db)
        await bulk.load_history(db, jobs=jobs)
        async with db.write() as session:
            await pulls.save_pull(session, REPO.id, PULL, fresh=True)
            files = {"changed_files": frozenset(), "changed_files_of": f"{PULL.head_sha} main"}
            await pulls.update_pull(session, REPO.id, PULL.number, **files)
            tip = Landed(bulk.sha("main"), END)
            await commits.save(session, REPO.id, PULL.base, tip, Placement.COMPARED)
        edges: dict[str, Any] = {"github": None, "readers": None, "systems": {bulk.SYSTEM: None}}
        project = await Context(db=db, **edges).project(REPO.id)
        main_run = await _record(project, None, ON_MAIN)
        pull_run = await _record(project, PULL, ON_PULL)
        async with db.write() as session:
            passes = sa.update(JobRow).where(JobRow.branch.is_not(None), JobRow.clean)
            await session.execute(passes.values(log=LogState.READ))
        yield Stage(project, main_run, pull_run)


async def _record(project: Project, pull: Pull | None, causes: Mapping[str, Finding]) -> int:
    key, began = ("pull", END + timedelta(minutes=1)) if pull else ("main", END)
    url = f"{REPO.url}/actions/runs/{key}"
    run = Run(
        ref=RunRef(system=bulk.SYSTEM, locator=key),
        id=key,
        workflow=bulk.WORKFLOW,
        url=url,
        trigger=Trigger.PULL if pull else Trigger.BRANCH,
        sha=pull.head_sha if pull else bulk.sha(key),
        branch="change" if pull else REPO.default_branch,
        pull=pull.number if pull else None,
        outcome=Outcome.FAILED,
        created_at=began,
        started_at=began,
        jobs=tuple(
            Job(
                id=str(slot),
                name=name,
                outcome=Outcome.FAILED if name in causes else Outcome.PASSED,
                url=f"{url}/job/{slot}",
                started_at=began,
                ended_at=began + bulk.JOB_TIME,
                runner=f"runner-{slot}",
                pool=bulk.POOL,
            )
            for slot, name in enumerate(JOBS)
        ),
    )
    reads = [work for work in await record_run(project, run) if isinstance(work, ReadJob)]
    async with project.db.write() as session:
        for read in reads:
            reading = Reading(findings=(causes[read.job.name],), did_work=True)
            await readings.save_reading(
                session, read.row, reading, log=LogState.READ, failed=True, passed=PassedTests()
            )
    return reads[0].run


async def _timed(work: Awaitable[None]) -> float:
    began = time.perf_counter()
    await work
    return time.perf_counter() - began


async def _print_plans(stage: Stage) -> None:
    db, asked = stage.project.db, {}

    def note(_connection: object, _cursor: object, sql: str, values: Any, *_: object) -> None:
        if sql.startswith(("SELECT", "UPDATE")):
            asked[sql] = values

    sa.event.listen(db.engine.sync_engine, "before_cursor_execute", note)
    for task in TASKS.values():
        await task(stage)
    explain = "EXPLAIN QUERY PLAN" if db.is_sqlite else "EXPLAIN"
    async with db.engine.connect() as connection:
        for sql, values in list(asked.items()):
            plan = await connection.exec_driver_sql(f"{explain} {sql}", values)
            print(" ".join(sql.split()), *(f"    {row[-1]}" for row in plan), sep="\n")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--postgres", metavar="URL", help="a role that may create databases")
    parser.add_argument("--jobs", type=int, default=1_000_000, help="the larger history's size")
    parser.add_argument("--plans", action="store_true", help="print each query's plan")
    args = parser.parse_args()
    seconds = asyncio.run(measure(args.postgres, jobs=args.jobs, plans=args.plans))
    database = "PostgreSQL" if args.postgres else "SQLite"
    print(f"| {database} | {args.jobs // GROWTH:,} jobs | {args.jobs:,} jobs | ratio |")
    print("| --- | --- | --- | --- |")
    for name, (small, large) in seconds.items():
        print(f"| {name} | {small * 1000:.1f} ms | {large * 1000:.1f} ms | {large / small:.2f} |")
    small, large = seconds[JUDGING]
    return 0 if large <= MAX_RATIO * small else 1


if __name__ == "__main__":
    sys.exit(main())
