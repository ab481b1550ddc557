"""What we rely on in DBOS beyond its public API. A new release of DBOS may change either."""

import asyncio

from dbos import DBOS, _workflow_commands

from bot.queue import dbos_internals
from bot.service.comment.sync import SyncComment
from bot.service.ingest.results import ProcessResults
from bot.service.maintenance import Maintenance
from tests.support.process import until


async def test_dbos_runs_its_background_jobs_at_our_interval(idle_rig, monkeypatch):
    intervals, run = [], _workflow_commands._run_background_jobs

    def watched(stop, dbos, lock, interval, *rest):
        intervals.append(interval)
        run(stop, dbos, lock, interval, *rest)

    monkeypatch.setattr(_workflow_commands, "_run_background_jobs", watched)
    async with idle_rig.running():
        await until(lambda: intervals)
    assert intervals == [dbos_internals.RELEASE_SECONDS]


async def test_the_count_agrees_with_the_public_list_and_leaves_out_maintenance(rig):
    started, release = [], asyncio.Event()

    async def script(work):
        started.append(work)
        await release.wait()

    rig.script = script
    same_key = [ProcessResults(repo=1, run=1, waits=number) for number in range(3)]
    await rig.submit(*same_key, SyncComment(repo=2, pull=1), Maintenance())
    await until(lambda: len(started) == 3)
    listed = await DBOS.list_workflows_async(status=["ENQUEUED", "PENDING", "DELAYED"])
    assert (len(listed), await dbos_internals.count_pending(rig.db)) == (5, 4)
    release.set()
    await rig.settle()
