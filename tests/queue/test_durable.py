"""Storing, counting, sharing out and stopping, on the real queue."""

import asyncio
import threading
from collections import Counter
from datetime import UTC, datetime, timedelta
from unittest.mock import AsyncMock

import pytest

from bot.history import workers
from bot.models.errors import ThrottledError
from bot.models.runs import Job, Outcome, RunRef
from bot.queue import durable, inflight, intake, reaper
from bot.reading.child import MAX_READS
from bot.service.comment.sync import SyncComment
from bot.service.ingest.jobs import ReadJob
from bot.service.ingest.late_logs import READS_PER_REPO
from bot.service.ingest.results import ProcessResults
from bot.service.ingest.runs import SyncRun
from bot.service.maintenance import Maintenance
from bot.service.work import WORKERS_PER_OWNER
from tests.support.process import until


def ask_jenkins(repo, build):
    return SyncRun(repo=repo, ref=RunRef(system="jenkins", locator=f"job/{build}"))


def read(repo, row):
    job = Job(id=str(row), name="test", attempt=1, outcome=Outcome.FAILED, url="")
    return ReadJob(repo=repo, run=1, row=row, ref=RunRef(system="actions", locator="1"), job=job)


async def test_a_delivery_is_done_once_even_after_its_workflow_is_pruned(rig, monkeypatch):
    work = ProcessResults(repo=1, run=1)
    await rig.submit(work, work, work)
    await rig.settle()
    monkeypatch.setattr(reaper, "KEEP_FINISHED", timedelta(seconds=-2))
    await reaper.prune()
    assert await rig.sql("SELECT * FROM {workflows}") == []
    for days, times in [(7, 1), (9, 2)]:
        async with rig.db.write() as session:
            await workers.delete_old(session, datetime.now(UTC) + timedelta(days=days))
        await rig.submit(work)
        await rig.settle()
        assert rig.done == [work] * times


async def test_debouncing_keeps_one_piece_for_each_key(rig):
    """More keys than an owner has partitions, so some share one."""
    reports = [SyncComment(repo=1, pull=n) for n in range(WORKERS_PER_OWNER + 1)]

    async def script(work):
        return (
            [each for each in reports for _ in range(3)] if isinstance(work, ProcessResults) else []
        )

    rig.script = script
    await rig.submit(ProcessResults(repo=1, run=1))
    await rig.settle()
    assert set(rig.done[1:]) == set(reports)
    assert len(rig.done[1:]) < 3 * len(reports)


@pytest.mark.parametrize(("longest_wait", "goes_ahead"), [(600, False), (0.01, True)])
async def test_work_gives_way_to_a_flood_but_not_for_ever(
    rig, monkeypatch, longest_wait, goes_ahead
):
    first, second = ProcessResults(repo=1, run=1), ProcessResults(repo=1, run=2)
    flooded, ebbed, commit = threading.Event(), threading.Event(), intake.Intake._commit

    async def script(work):
        await until(flooded.is_set)
        return [second] if work == first else []

    def slow_commit(*arguments):
        flooded.set()
        ebbed.wait()
        commit(*arguments)

    async def taken_up():
        return first in rig.done and await rig.sql(
            "SELECT 1 FROM {workflows} WHERE status = 'PENDING' AND parent_workflow_id <> ''"
        )

    begun = AsyncMock(side_effect=script)
    rig.script = begun
    await rig.submit(first)
    await until(lambda: begun.called)
    monkeypatch.setattr(inflight, "MAX_WAIT", longest_wait)
    monkeypatch.setattr(intake.Intake, "_commit", slow_commit)
    flood = asyncio.create_task(rig.submit(*(ProcessResults(repo=2, run=n) for n in range(20))))
    try:
        await until((lambda: second in rig.done) if goes_ahead else taken_up)
        await asyncio.sleep(0.2)
        assert (second in rig.done) == goes_ahead
    finally:
        ebbed.set()
    await flood
    await rig.settle()
    assert len(rig.done) == 22


async def test_one_repository_cannot_hold_up_another(rig):
    """It has a flood, huge logs and a hanging CI server, and a second has met its rate limit."""
    release, in_hand = asyncio.Event(), Counter()

    async def script(work):
        if isinstance(work, Maintenance) or work.repo == 1:
            in_hand[work.kind] += 1
            await release.wait()
        elif work.repo == 2:
            raise ThrottledError("limit", seconds=3600)

    rig.script = script
    stuck = [ProcessResults(repo=1, run=n) for n in range(40)]
    stuck += [ask_jenkins(1, n) for n in range(40)]
    stuck += [read(1, row) for row in range(2 * MAX_READS)]
    throttled = [ProcessResults(repo=2, run=100 + n) for n in range(8)]
    await rig.submit(*stuck, *throttled, Maintenance())
    shares = {
        "settle-run": WORKERS_PER_OWNER,
        "sync-run": WORKERS_PER_OWNER,
        "read-job": READS_PER_REPO,
    }
    await until(lambda: in_hand == shares | {"upkeep": 1})
    others = [ProcessResults(repo=3, run=200), read(3, 1), ask_jenkins(3, 1)]
    await rig.submit(*others)
    await until(lambda: set(rig.done) == set(others))

    async def all_but_upkeep_is_counted():
        return await rig.queue.pending() == len(stuck) + len(throttled)

    await until(all_but_upkeep_is_counted)
    assert in_hand == shares | {"upkeep": 1}
    await rig.sql("DELETE FROM {workflows} WHERE status = 'ENQUEUED'")
    release.set()


async def test_work_that_outlasts_a_stop_is_done_after_the_next_start(idle_rig, monkeypatch):
    rig, begun = idle_rig, asyncio.Event()
    monkeypatch.setattr(durable, "FINISH_SECONDS", 0)

    async def script(work):
        if isinstance(work, ReadJob) and not begun.is_set():
            begun.set()
            await asyncio.Event().wait()

    rig.script = script
    async with rig.running() as rig.queue:
        await rig.submit(read(1, 1))
        await begun.wait()
    assert read(1, 1) not in rig.done
    monkeypatch.setattr(durable.heartbeat, "DEAD_AFTER", 10**9)  # so it must not wait for silence
    async with rig.running() as rig.queue:
        await until(lambda: read(1, 1) in rig.done and rig.done.count(Maintenance()) >= 2)


async def test_machines_ask_for_each_periods_upkeep_under_one_name(monkeypatch):
    names = []

    class Recorder:
        async def submit(self, _work, *, delivery):
            names.append(delivery)

    clocks = [durable.MaintenanceClock(Recorder()) for _ in range(2)]
    for now in (0, 1, durable.MAINTENANCE_SECONDS, durable.MAINTENANCE_SECONDS + 1):
        for clock in clocks:
            await clock.tick(now)
    assert len(names) == 4
    assert len(set(names)) == 3  # one for each start, and one for the period
