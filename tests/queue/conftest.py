"""The real queue in this process, with quick clocks and work that a test scripts."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass, field
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
from sqlalchemy import text

from bot.history.database import Database
from bot.history.schema import migrate
from bot.queue import durable, heartbeat, reaper
from bot.service.work import KINDS
from tests.support.process import until


@dataclass
class Rig:
    db: Database
    done: list = field(default_factory=list)
    script: object = None
    """An async function in place of every handler."""
    queue: object = None

    def running(self):
        return durable.running(SimpleNamespace(db=self.db))

    async def perform(self, work):
        following = await self.script(work) if self.script else None
        self.done.append(work)
        return following or []

    async def submit(self, *works):
        await asyncio.gather(*(self.queue.submit(work, delivery=str(hash(work))) for work in works))

    async def settle(self):
        async def idle():
            return await self.queue.pending() == 0

        await until(idle)

    async def sql(self, statement):
        table = "workflow_status" if self.db.is_sqlite else "dbos.workflow_status"
        async with self.db.write() as session:
            result = await session.execute(text(statement.format(workflows=table)))
            return result.all() if result.returns_rows else None


@pytest.fixture
async def idle_rig(database_url, monkeypatch):
    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 0.05)
    monkeypatch.setattr(reaper, "REAP_SECONDS", 0.2)
    async with aclosing(Database(database_url)) as db:
        await migrate(db)
        rig = Rig(db)
        for kind in KINDS.values():
            monkeypatch.setattr(kind, "handle", lambda work, _ctx: rig.perform(work))
        yield rig


@pytest.fixture
async def rig(idle_rig, monkeypatch):
    monkeypatch.setattr(durable.MaintenanceClock, "tick", AsyncMock())
    async with idle_rig.running() as idle_rig.queue:
        yield idle_rig
