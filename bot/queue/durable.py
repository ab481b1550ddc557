"""Starts and stops the durable queue, and gives the web layer a way to submit work."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial

import structlog
from dbos import DBOS
from sqlalchemy.exc import SQLAlchemyError

from bot.history.database import Database, is_outage
from bot.history.database.connections import HEARTBEAT
from bot.history.restore import gaps
from bot.history.workers import MAINTENANCE_PREFIX
from bot.queue import Queue, dbos_internals, dbos_setup, heartbeat, reaper, workflow
from bot.queue.envelopes import encode
from bot.queue.inflight import InFlight
from bot.queue.intake import Intake
from bot.service.context import Context
from bot.service.maintenance import Maintenance
from bot.service.maintenance.task import MAINTENANCE_SECONDS
from bot.service.restore.catch_up import ExamineGap
from bot.service.work import Work

TICK_SECONDS = 30  # This often, a worker checks whether maintenance is due.
CHECK_FILE_SECONDS = 3600  # Reading every page of a large SQLite file takes minutes.
# Hosts allow 30 seconds for a shutdown, and open HTTP requests take at most 8 of them.
FINISH_SECONDS = 6  # Running work gets this long to end before it is cancelled.
DESTROY_SECONDS = 4  # DBOS gets this much more, as it hangs if the database is down.
DEREGISTER_SECONDS = 2

log = structlog.get_logger()


@dataclass(frozen=True)
class DurableQueue:
    db: Database
    intake: Intake

    async def submit(self, work: Work, *, delivery: str) -> None:
        self.db.require_intact()
        await self.intake.store(encode(work, delivery=delivery))
        self.db.require_intact()  # The file may have been deleted during the commit.

    async def pending(self) -> int:
        return await dbos_internals.count_pending(self.db)


@asynccontextmanager
async def running(ctx: Context) -> AsyncIterator[DurableQueue]:
    """Run the queue's workers, beginning with whatever an earlier process left unfinished."""
    db, in_flight = ctx.db, InFlight(ctx)
    await dbos_setup.migrate_queue(db)
    async with AsyncExitStack() as stack:
        worker = stack.enter_context(heartbeat.identity(db))
        client = stack.enter_context(dbos_setup.open_client(db))
        await asyncio.to_thread(client.register_queues)
        await _note_start(db, client)
        # Heartbeats and the reaper have their own connections, or a busy worker could look dead.
        own_db = await stack.enter_async_context(aclosing(db.twin(HEARTBEAT)))
        beats = heartbeat.Heartbeat(own_db, worker, in_flight)
        await beats.beat()
        stack.push_async_callback(_deregister, beats)
        stack.callback(workflow.bind, None)
        workflow.bind(in_flight)
        stopping = threading.Event()
        DBOS(config=dbos_setup.config(db, worker, stopping))
        stack.push_async_callback(_destroy, in_flight)
        stack.callback(stopping.set)
        dbos_internals.release_delays_promptly()
        DBOS.launch()  # Launching inside the running event loop makes the workflows share it.
        queue = DurableQueue(db, Intake(client, in_flight.no_flood))
        work_reaper = reaper.Reaper(own_db, worker, in_flight)
        clock = MaintenanceClock(queue)
        tasks = [
            asyncio.create_task(queue.intake.run()),
            _every(heartbeat.BEAT_SECONDS, beats.beat),
            _every(reaper.REAP_SECONDS, work_reaper.reap),
            _every(reaper.PRUNE_SECONDS, reaper.prune),
            _every(CHECK_FILE_SECONDS, partial(db.check_file, whole=True)),
            _every(TICK_SECONDS, lambda: clock.tick(time.time())),
        ]
        for task in tasks:
            stack.callback(task.cancel)
        log.info("working", worker=worker)
        yield queue


async def _note_start(db: Database, client: dbos_setup.Client) -> None:
    """Record the gap before this start, before any work runs, in case the database is a backup."""
    async with db.write(lock="start") as session:
        if await gaps.note_start(session):
            await session.run_sync(client.enqueue, encode(ExamineGap(), delivery="start"))


class MaintenanceClock:
    """Submits maintenance. Machines share a delivery id for each period, so it runs only once."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._period: int | None = None

    async def tick(self, now: float) -> None:
        period = int(now // MAINTENANCE_SECONDS)
        if period != self._period:
            name = f"start-{dbos_setup.new_id()}" if self._period is None else period
            await self._queue.submit(Maintenance(), delivery=f"{MAINTENANCE_PREFIX}{name}")
            self._period = period


def _every(seconds: float, action: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
    async def repeat() -> None:
        while True:
            due = time.monotonic() + seconds
            try:
                await action()
            except Exception as error:
                if is_outage(error):
                    log.warning("database unavailable", reason=type(error).__name__)
                else:
                    log.exception("unexpected error")
            await asyncio.sleep(due - time.monotonic())

    return asyncio.create_task(repeat())


async def _destroy(in_flight: InFlight) -> None:
    loop = asyncio.get_running_loop()
    loop.call_later(FINISH_SECONDS, in_flight.cancel_all)
    destroy = partial(DBOS.destroy, workflow_completion_timeout_sec=FINISH_SECONDS + 2)
    pool = ThreadPoolExecutor(1)  # DBOS replaced the loop's executor, and shuts it down.
    with suppress(TimeoutError):
        await asyncio.wait_for(
            loop.run_in_executor(pool, destroy), FINISH_SECONDS + DESTROY_SECONDS
        )
    pool.shutdown(wait=False)
    in_flight.cancel_all()
    loop.set_default_executor(ThreadPoolExecutor())


async def _deregister(beats: heartbeat.Heartbeat) -> None:
    with suppress(TimeoutError, SQLAlchemyError):  # On failure, others take over after a timeout.
        await asyncio.wait_for(beats.stop(), DEREGISTER_SECONDS)
