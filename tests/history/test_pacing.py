"""The pace of writes to GitHub, which all machines share."""

import asyncio
from contextlib import aclosing
from itertools import pairwise
from types import SimpleNamespace

import pytest
from sqlalchemy import select

from bot.history import pacing
from bot.history.database import Database
from bot.history.pacing import Pacer
from bot.history.schema import migrate
from bot.history.tables import GitHubWriteRow
from bot.models.errors import ThrottledError


@pytest.fixture
async def machines(database_url, monkeypatch):
    monkeypatch.setattr(pacing, "asyncio", SimpleNamespace(sleep=lambda _: asyncio.sleep(0)))
    async with aclosing(Database(database_url)) as one, aclosing(one.twin()) as other:
        await migrate(one)
        yield one, other


async def test_machines_get_turns_that_are_evenly_spaced(machines):
    await asyncio.gather(*(Pacer(db, 60, 450)(1) for db in machines * 2))
    async with machines[0].read() as session:
        turns = list(await session.scalars(select(GitHubWriteRow.at).order_by(GitHubWriteRow.at)))
    assert len(turns) == 4
    assert all((b - a).total_seconds() >= 1 for a, b in pairwise(turns))


async def test_a_far_turn_is_left_to_the_queue(machines):
    one, other = (Pacer(db, 1, 450) for db in machines)
    await one(1)
    with pytest.raises(ThrottledError) as throttled:
        await other(1)
    assert 30 < throttled.value.seconds <= 60


async def test_the_hour_is_shared_by_machines_but_not_by_installations(machines):
    one, other = (Pacer(db, 1000, 2) for db in machines)
    await one(1)
    await other(1)
    with pytest.raises(ThrottledError) as throttled:
        await one(1)
    assert 3500 < throttled.value.seconds <= 3600
    await one(2)
    async with machines[0].write() as session:
        for row in await session.scalars(select(GitHubWriteRow)):
            row.at -= pacing.HOUR
    await other(1)
