"""Every way in which work can get stuck ends with it done, or counted as failed."""

import asyncio
import re
import sqlite3
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from bot.history import workers
from bot.queue import heartbeat, workflow
from bot.queue.dead_letters import retry_dead_letters
from bot.queue.envelopes import encode
from bot.queue.heartbeat import DEAD_AFTER, FailureDetector
from bot.service.ingest.results import ProcessResults
from bot.service.reruns.decide import DecideRerun
from tests.support.process import until

FIRST, SECOND = ProcessResults(repo=1, run=1), DecideRerun(repo=1, run=1)


async def first_leads_to_second(work):
    return [SECOND] if work == FIRST else []


@contextmanager
def refusing(*statements):
    """The next statement that begins like each of these fails, in turn, as on a full disk."""
    left = list(statements)

    def refuse(_connection, _cursor, statement, *_):
        if left and re.match(left[0], statement):
            left.pop(0)
            raise sa.exc.OperationalError(statement, None, sqlite3.OperationalError("disk is full"))

    sa.event.listen(sa.Engine, "before_cursor_execute", refuse, insert=True)
    try:
        yield left
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", refuse)


async def test_a_refused_write_at_any_point_of_a_workflow_loses_nothing(rig):
    async def script(work):
        await go.wait()
        return await first_leads_to_second(work)

    step, follow_up = r"INSERT INTO \S*operation_outputs", r"INSERT INTO \S*workflow_status"
    # DBOS's periodic sweep for deadlines sets that column too.
    end = r"(?s)UPDATE \S*workflow_status (?!.*deadline_epoch_ms <).*completed_at"
    rig.script = script
    if not rig.db.is_sqlite:
        pytest.skip("DBOS itself waits out a full PostgreSQL")
    # A workflow that did all but record its end is started again, and work may be done twice.
    cases = [([step], {1}), ([follow_up], {1}), ([end], {1, 2}), ([step, end], {1})]
    for number, (statements, times) in enumerate(cases):
        go = asyncio.Event()
        rig.done.clear()
        await rig.queue.submit(FIRST, delivery=str(number))
        with refusing(*statements) as left:
            go.set()
            await rig.settle()
        assert left == [] and rig.done.count(SECOND) in times, statements


async def test_a_dead_workers_work_is_taken_over_and_a_live_ones_is_not(rig):
    async def script(work):
        await go.wait()

    async def beat():
        for beats in range(1, 2 * DEAD_AFTER):
            async with rig.db.write() as session:
                await workers.beat(session, "other", beats)
            await asyncio.sleep(heartbeat.BEAT_SECONDS)

    await rig.submit(FIRST)
    await rig.settle()
    go, rig.script = asyncio.Event(), script
    await rig.sql("DELETE FROM " + ("" if rig.db.is_sqlite else "dbos.") + "operation_outputs")
    await rig.sql("UPDATE {workflows} SET status = 'PENDING', executor_id = 'other'")
    await beat()
    assert await rig.sql("SELECT executor_id FROM {workflows}") == [("other",)]
    go.set()
    await rig.settle()
    assert rig.done == [FIRST, FIRST]


async def test_a_worker_that_is_cut_off_lets_go_and_later_resumes(rig, monkeypatch):
    if rig.db.is_sqlite:
        pytest.skip("only another machine could take over meanwhile")
    begun, dropped = asyncio.Event(), asyncio.Event()

    async def script(_work):
        if not begun.is_set():
            begun.set()
            try:
                await asyncio.Event().wait()
            finally:
                dropped.set()

    async def stalled(*_):
        await dropped.wait()

    rig.script = script
    await rig.submit(FIRST)
    await begun.wait()
    with monkeypatch.context() as patch:
        patch.setattr(heartbeat, "LEASE_SECONDS", 0.5)
        [(before,)] = await rig.sql("SELECT beats FROM workers")
        await until(lambda: rig.sql(f"SELECT 1 FROM workers WHERE beats > {before + 1}"))
        patch.setattr(workers, "beat", stalled)
        await until(dropped.is_set)
    await rig.settle()
    assert rig.done == [FIRST]


async def test_work_that_kills_processes_or_is_from_a_newer_release_is_shelved(rig):
    await rig.submit(FIRST)
    await rig.settle()
    crashes = workflow.MAX_CRASHES + 1
    await rig.sql(f"UPDATE {{workflows}} SET status = 'ENQUEUED', recovery_attempts = {crashes}")
    await rig.queue.intake.store(encode(SECOND, delivery="new") | {"kind": "not-yet-invented"})
    await rig.settle()
    assert rig.done == [FIRST]
    assert await retry_dead_letters(rig.db) == {
        ("settle-run", "Each process that took it died"): 1,
        ("not-yet-invented", "It was stored by a newer release"): 1,
    }
    await rig.settle()
    assert rig.done == [FIRST, FIRST]


@pytest.mark.parametrize(
    ("rounds", "dead"),
    [
        pytest.param([(1, 5), (1 + DEAD_AFTER, 5)], {"other"}, id="silent while we beat"),
        pytest.param([(1, 5), (DEAD_AFTER, 5)], set(), id="not for long enough"),
        pytest.param([(1, 5), (100, 6)], set(), id="slow, but alive"),
        pytest.param([(1, 5)] * 1000 + [(3, 5)], set(), id="back later than we after an outage"),
        pytest.param([(500, 5)], set(), id="first seen"),
        pytest.param([(1, 5), (0, 5), (100, 5)], set(), id="we were away ourselves"),
    ],
)
def test_who_counts_as_dead(rounds, dead):
    watch = FailureDetector("we")
    assert [watch.dead({"we": ours, "other": theirs}) for ours, theirs in rounds][-1] == dead
