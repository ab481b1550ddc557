"""The judging benchmark runs, on a small history. It checks the verdicts that it times."""

from contextlib import aclosing

import pytest
import sqlalchemy as sa

from benchmarks import judging
from benchmarks.bulk_history import JOBS, load_history
from bot.history.database import Database
from bot.history.schema import migrate
from bot.history.tables import JobRow, SightingRow
from tests.support.databases import POSTGRES

SERVERS = {"sqlite": None} | ({"postgresql": POSTGRES} if POSTGRES else {})
on_each_database = pytest.mark.parametrize("server", SERVERS.values(), ids=SERVERS)


@on_each_database
async def test_every_task_is_timed_at_both_sizes(server):
    seconds = await judging.measure(server, jobs=30_000, rounds=1)
    assert list(seconds) == list(judging.TASKS)
    assert all(small > 0 and large > 0 for small, large in seconds.values())


@on_each_database
async def test_each_loaded_run_has_every_job_and_each_failure_a_sighting(server):
    with judging.empty_database(server) as url:
        async with aclosing(Database(url)) as db:
            await migrate(db)
            await load_history(db, jobs=100 * len(JOBS))
            async with db.read() as session:
                first = await session.scalar(sa.select(sa.func.count()).where(JobRow.attempt == 1))
                failed = set(await session.scalars(sa.select(JobRow.id).where(~JobRow.clean)))
                seen = set(await session.scalars(sa.select(SightingRow.job_id)))
    assert first == 100 * len(JOBS)
    assert failed == seen != set()
