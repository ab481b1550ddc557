"""Who decides on reruns: nobody, a rule of thumb, or Warpwatch's own use cases."""

from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncEngine

from benchmarks.simulation import stand_ins
from benchmarks.simulation.farm import REPO, SYSTEM, Farm, Policy
from bot.history.database import Database
from bot.history.schema import migrate
from bot.models.repos import Pull
from bot.models.runs import Outcome, Run
from bot.models.verdicts import Verdict
from bot.service.context import Context
from bot.service.dispatch import USE_CASES
from bot.service.reports import build_report
from bot.service.work import PullSeen, RunSeen, SyncRun, UpdateReport, Work

MEMORY = "/dev/shm" if Path("/dev/shm").is_dir() else None


class AlwaysRerunOnce(Policy):
    """The failed jobs of every red run, unless its branch has moved on."""

    def __init__(self, farm: Farm) -> None:
        self._farm = farm

    async def run_ended(self, run: Run) -> None:
        is_latest = self._farm.heads[run.pull] == run.sha
        if run.outcome is Outcome.FAILED and not run.is_rerun and is_latest:
            self._farm.rerun_failed_jobs(run.sha)


class Warpwatch(Policy):
    """The real use cases on a real database. Work takes no simulated time, and must not fail.

    A comment is made from stored facts and changes none, so instead of editing it at each event
    this builds its report when the author looks.
    """

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    async def pull_changed(self, pull: Pull) -> None:
        await self._do(PullSeen(repo=REPO, pull=pull))

    async def run_started(self, run: Run) -> None:
        await self._do(RunSeen(repo=REPO, run=run))

    async def run_ended(self, run: Run) -> None:
        await self._do(SyncRun(repo=REPO.id, ref=run.ref))

    async def verdicts(self, pull: Pull) -> Mapping[str, Verdict]:
        report = await build_report(await self._ctx.project(REPO.id), pull)
        return {entry.finding.fingerprint: entry.judgement.verdict for entry in report.entries}

    async def _do(self, first: Work) -> None:
        """In order, but debounced work last; and once where the same work is queued twice."""
        queue = [first]
        while queue:
            work = min(queue, key=lambda each: each.debounce)
            queue.remove(work)
            for following in await USE_CASES[type(work)](self._ctx, work):
                if following not in queue and not isinstance(following, UpdateReport):
                    queue.append(following)


@asynccontextmanager
async def open_warpwatch(farm: Farm, github: stand_ins.GitHub) -> AsyncIterator[Warpwatch]:
    edges: dict[str, Any] = {
        "github": github,
        "systems": {SYSTEM: stand_ins.System(farm)},
        "readers": stand_ins.Readers(farm),
    }
    with TemporaryDirectory(dir=MEMORY) as folder:
        async with aclosing(Database(f"sqlite:///{folder}/history.db")) as db:
            await migrate(db)
            await db.engine.dispose()
            db.engine = _without_threads(db.url)
            yield Warpwatch(Context(db=db, **edges))


def _without_threads(url: sa.URL) -> AsyncEngine:
    """SQLite called in line. Nothing else runs meanwhile, and its thread would double the time."""
    engine = sa.create_engine(url, connect_args={"isolation_level": None})
    engine.dialect.is_async = True
    return AsyncEngine(engine)
