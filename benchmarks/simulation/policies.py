"""Who decides on reruns: nobody, a rule of thumb, or Warpwatch's own use cases."""

from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncEngine

from benchmarks.simulation import stand_ins
from benchmarks.simulation.farm import REPO, SYSTEM, Farm, Policy
from benchmarks.simulation.world import HOUR, START
from bot.config import Config
from bot.history import readings, repos
from bot.history.database import Database
from bot.history.schema import migrate
from bot.models.repos import Pull, PullState
from bot.models.runs import Outcome, Run
from bot.models.verdicts import Verdict
from bot.service.comment.sync import SyncComment
from bot.service.comment.view import build_comment
from bot.service.context import Context, Project
from bot.service.ingest.events import PullSeen, RunSeen
from bot.service.ingest.runs import record_run
from bot.service.pulls import remember
from bot.service.work import Work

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

    To play a season in minutes it leaves out work that changes no decision. A comment is made from
    stored facts, so its report is built when the author looks rather than at each event. A run
    that is green at once is recorded, but settled only if no run has been for an hour: that only
    looks for issues to close and pools that have recovered. The dashboard's counts are not kept.
    """

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._been_red: set[int | None] = set()
        self._settled_at = START
        self._newest_on_main: Run | None = None

    async def pull_changed(self, pull: Pull) -> None:
        if pull.state is PullState.MERGED and pull.number in self._been_red:
            await self._do(PullSeen(repo=REPO, pull=pull))
        else:
            await remember(await self._ctx.project(REPO.id), pull)

    async def run_started(self, run: Run) -> None:
        if run.pull is None:
            self._newest_on_main = run

    async def run_ended(self, run: Run) -> None:
        if run.outcome is Outcome.FAILED:
            self._been_red.add(run.pull)
            newest = self._newest_on_main
            if run.pull is None and newest and newest.sha != run.sha:  # only now does it matter
                await self._do(RunSeen(repo=REPO, run=newest))
        following = await record_run(await self._ctx.project(REPO.id), run)
        was_red = run.is_rerun or run.outcome is Outcome.FAILED
        if was_red or run.created_at > self._settled_at + HOUR:
            self._settled_at = max(self._settled_at, run.started_at)
            await self._do(*following)

    async def verdicts(self, pull: Pull) -> Mapping[str, Verdict]:
        report = await build_comment(await self._ctx.project(REPO.id), pull)
        return {entry.finding.fingerprint: entry.judgement.verdict for entry in report.entries}

    async def _do(self, *first: Work) -> None:
        """In order, but debounced work last; and once where the same work is queued twice."""
        queue = list(first)
        while queue:
            work = min(queue, key=lambda each: each.debounce)
            queue.remove(work)
            for following in await work.handle(self._ctx):
                if following not in queue and not isinstance(following, SyncComment):
                    queue.append(following)


class _OneProject(Context):
    """Its config is the default and never changes, so it need not be looked up each time."""

    _CONFIG = Config()

    async def project(self, repo_id: int, *, refresh: bool = False) -> Project:
        return Project(ctx=self, repo=REPO, config=self._CONFIG)


@asynccontextmanager
async def open_warpwatch(farm: Farm, github: stand_ins.GitHub) -> AsyncIterator[Warpwatch]:
    edges: dict[str, Any] = {
        "github": github,
        "systems": {SYSTEM: stand_ins.System(farm)},
        "readers": stand_ins.Readers(farm),
    }
    with TemporaryDirectory(dir=MEMORY) as folder, patch.object(readings, "recount", _nothing):
        async with aclosing(Database(f"sqlite:///{folder}/history.db")) as db:
            await migrate(db)
            async with db.write() as session:
                await repos.save_repo(session, REPO)
                await repos.save_config(session, REPO.id, config=b"", error=None)
            await db.engine.dispose()
            db.engine = _without_threads(db.url)
            yield Warpwatch(_OneProject(db=db, **edges))


async def _nothing(*_: object) -> None: ...


def _without_threads(url: sa.URL) -> AsyncEngine:
    """SQLite called in line. Nothing else runs meanwhile, and its thread would double the time."""
    engine = sa.create_engine(url, connect_args={"isolation_level": None})
    engine.dialect.is_async = True
    return AsyncEngine(engine)
