"""Starting and stopping DBOS, and what the web layer may ask of it."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Protocol

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer, SetWorkflowID

from bot.pipeline import workflow
from bot.pipeline.envelopes import seal
from bot.reading.child import MAX_READS
from bot.service.context import Context
from bot.service.work import Lane, Work

# By default DBOS hashes the workflows' source, and strands all pending work when that changes.
APPLICATION_VERSION = "v1"
WORKERS = {Lane.QUICK: 16, Lane.READS: MAX_READS, Lane.PERIODIC: 2}
POLL_SECONDS = 0.2  # how soon delayed work, or another machine's, is noticed
STOP_SECONDS = 10  # for work in hand, out of the 30 that hosts allow
UNFINISHED = ["ENQUEUED", "DELAYED", "PENDING"]


class Queue(Protocol):
    async def submit(self, work: Work, *, delivery: str) -> None:
        """Return once it is stored. A second submission of one delivery changes nothing."""

    async def pending(self) -> int: ...


class DurableQueue:
    async def submit(self, work: Work, *, delivery: str) -> None:
        with SetWorkflowID(f"delivery:{delivery}"):
            await workflow.put(seal(work, delivery=delivery))

    async def pending(self) -> int:
        unfinished = await DBOS.list_workflows_async(
            name=workflow.NAME, status=UNFINISHED, load_input=False, load_output=False
        )
        return len(unfinished)


@asynccontextmanager
async def running(ctx: Context) -> AsyncIterator[DurableQueue]:
    """Work the queue, beginning with whatever an earlier process left unfinished."""
    workflow.bind(ctx)
    DBOS(config=_config(ctx))
    try:
        DBOS.launch()  # inside the running loop, so that workflows share it
        for lane, workers in WORKERS.items():
            await DBOS.register_queue_async(
                lane.value,
                worker_concurrency=workers,
                partition_concurrency=1,
                polling_interval_sec=POLL_SECONDS,
                on_conflict="always_update",
            )
        yield DurableQueue()
    finally:
        loop = asyncio.get_running_loop()
        with ThreadPoolExecutor(1) as own:  # DBOS has replaced the loop's, and now shuts it down
            await loop.run_in_executor(
                own, lambda: DBOS.destroy(workflow_completion_timeout_sec=STOP_SECONDS)
            )
        loop.set_default_executor(ThreadPoolExecutor())
        workflow.bind(None)


def _config(ctx: Context) -> DBOSConfig:
    config = DBOSConfig(
        name="warpwatch",
        system_database_url=ctx.db.url.render_as_string(hide_password=False),
        application_version=APPLICATION_VERSION,
        serializer=DBOSPortableJSONSerializer(),
        log_level="WARNING",
    )
    if ctx.db.is_sqlite:
        config["sys_db_pool_size"] = 2  # more connections only fight over the one write lock
    return config
