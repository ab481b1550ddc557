"""Who decides on reruns: nobody, a rule of thumb, or Warpwatch itself."""

import re
import sqlite3
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncEngine

from benchmarks.simulation import logs, stand_ins
from benchmarks.simulation.farm import REPO, SYSTEM, Farm, Policy
from bot.config import Config
from bot.history import flips, repos, verdicts
from bot.history.config import save_state
from bot.history.database import Database
from bot.history.schema import migrate
from bot.history.verdicts import CommitKey
from bot.models.config import ConfigState
from bot.models.repos import Pull
from bot.models.runs import Outcome, Run
from bot.models.verdicts import Verdict
from bot.queue.inline import InlineRunner
from bot.service.context import Context, Project
from bot.service.ingest.events import PullSeen, RunSeen
from bot.service.work import Work

FINDING_MARKER = re.compile(r"<!-- warpwatch:finding (\S+) (\S+) -->")
MEMORY = "/dev/shm" if Path("/dev/shm").is_dir() else None


class AlwaysRerunOnce(Policy):
    """The failed jobs of every red run, unless its branch has moved on."""

    def __init__(self, farm: Farm) -> None:
        self._farm = farm

    async def run_ended(self, run: Run) -> None:
        if run.outcome is Outcome.FAILED and not run.is_rerun and self._farm.is_latest(run):
            self._farm.rerun_failed_jobs(run)


class Warpwatch(Policy):
    """The real service on a real database. Work takes no simulated time, and must not fail.

    Every event goes through the inline runner, as a webhook would. Only the dashboard's daily
    counts are left out, which no decision reads.
    """

    def __init__(self, ctx: Context, comments: stand_ins.Comments) -> None:
        self._runner = InlineRunner(ctx, wait=_nothing)
        self._comments = comments

    async def pull_changed(self, pull: Pull) -> None:
        await self._receive(PullSeen(repo=REPO, pull=pull))

    async def run_started(self, run: Run) -> None:
        await self._receive(RunSeen(repo=REPO, run=replace(run, jobs=())))

    async def run_ended(self, run: Run) -> None:
        await self._receive(RunSeen(repo=REPO, run=replace(run, jobs=())))

    async def verdicts(self, pull: Pull) -> Mapping[str, Verdict]:
        """Give the stored verdict on each cause that the comment names. Nothing is judged here."""
        async with self._runner.ctx.db.read() as session:
            stored = await verdicts.of_commit(
                session, CommitKey(REPO.id, pull.head_sha, pull.number)
            )
        named = dict(FINDING_MARKER.findall(self._comments.bodies.get(pull.number, "")))
        told = {key: each.judgement.verdict for key, each in stored.items() if key in named}
        if told != named:
            raise AssertionError(f"#{pull.number} says {named}, but {told} is stored")
        return told

    def headline(self, pull: Pull) -> str:
        return self._comments.bodies.get(pull.number, "").partition("\n")[0]

    async def _receive(self, event: Work) -> None:
        self._runner.put(event)
        await self._runner.drain()
        if self._runner.failures:
            raise AssertionError(self._runner.failures)


@dataclass(frozen=True, kw_only=True)
class _OneProject(Context):
    """Its config never changes, so it need not be looked up each time."""

    config: Config

    async def project(self, repo_id: int, *, refresh: bool = False, urgent: bool = True) -> Project:
        return Project(ctx=self, repo=REPO, config=self.config)


@asynccontextmanager
async def open_service(
    farm: Farm, github: stand_ins.GitHub, readers: logs.Readers, config: Config
) -> AsyncIterator[Context]:
    edges: dict[str, Any] = {
        "github": github,
        "systems": {SYSTEM: stand_ins.System(farm)},
        "readers": readers,
    }
    with TemporaryDirectory(dir=MEMORY) as folder, patch.object(flips, "recount", _nothing):
        async with aclosing(Database(f"sqlite:///{folder}/history.db")) as db:
            await migrate(db)
            async with db.write() as session:
                await repos.save_repo(session, REPO)
                await save_state(session, REPO.id, ConfigState(last_good=b""))
            await db.engine.dispose()
            db.engine = _without_threads(db.url)
            yield _OneProject(db=db, config=config, **edges)


async def _nothing(*_: object) -> None: ...


class _Cursor(sqlite3.Cursor):
    async def _async_soft_close(self) -> None:
        """SQLAlchemy calls this on an async driver's cursor, after a query of plain columns."""


class _Connection(sqlite3.Connection):
    def cursor(self, factory: Any = None) -> Any:
        return super().cursor(_Cursor)


def _without_threads(url: sa.URL) -> AsyncEngine:
    """SQLite called in line. Nothing else runs meanwhile, and its thread would only add time."""
    engine = sa.create_engine(url, connect_args={"isolation_level": None, "factory": _Connection})
    engine.dialect.is_async = True
    return AsyncEngine(engine)
