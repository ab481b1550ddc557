"""The one durable workflow: do a piece of work, then enqueue what follows from it.

Later releases replay unfinished workflows, so the workflow's name and steps must never change.
Anything that may change belongs inside the one step. Failed work is an ordinary result, so a
workflow ends in an error only after a database fault, and then the reaper restarts it.
"""

import asyncio
import time
from contextlib import suppress
from typing import TypedDict

import structlog
from dbos import DBOS, Debouncer, SetEnqueueOptions, SetWorkflowID
from dbos import error as dbos_error
from prometheus_client import Counter, Histogram

from bot.queue.dbos_setup import WORKFLOW, new_id
from bot.queue.dead_letters import dead_letter
from bot.queue.envelopes import Envelope, decode, encode
from bot.queue.inflight import InFlight
from bot.service.context import Context
from bot.service.dispatch import Done, Failed, Later, perform

MAX_DEBOUNCE = 1.0  # Without this cap in seconds, a stream of jobs would delay a comment for ever.
WAKE_AFTER = 0.02  # A workflow needs this many seconds to finish and free its key.
MAX_CRASHES = 20  # Work is given up once this many processes have died while running it.
_UNREADABLE = "It was stored by a newer release"

WORK = Counter("warpwatch_work", "Pieces of work, by how they ended", ["kind", "outcome"])
SECONDS = Histogram(
    "warpwatch_work_seconds", "Time spent on a piece of work", ["kind"], buckets=(0.1, 1, 10, 100)
)

log = structlog.get_logger()

_in_flight: InFlight | None = None  # This is global because DBOS is a singleton.


class _FollowUp(TypedDict):
    id: str
    envelope: Envelope


def bind(in_flight: InFlight | None) -> None:
    global _in_flight
    _in_flight = in_flight


def wake(queue: str) -> None:
    with suppress(dbos_error.DBOSException):  # DBOS may have shut down already.
        DBOS.wake_queue(queue)


@DBOS.workflow(name=WORKFLOW, max_recovery_attempts=MAX_CRASHES)
async def _work(envelope: Envelope) -> None:
    if _in_flight is None:
        raise asyncio.CancelledError  # We have stopped, so the work waits for the next start.
    with _in_flight.tracking(str(DBOS.workflow_id)):
        await _in_flight.wait_for_intake()
        for follow_up in await _perform(_in_flight.ctx, envelope):
            with SetWorkflowID(follow_up["id"]):
                await _enqueue(follow_up["envelope"])
    # A queue is not woken by the end of a workflow that held one of its keys.
    asyncio.get_running_loop().call_later(WAKE_AFTER, wake, envelope["queue"])


@DBOS.step(name="perform")
async def _perform(ctx: Context, envelope: Envelope) -> list[_FollowUp]:
    kind, delivery, began = envelope["kind"], envelope["delivery"], time.monotonic()
    with structlog.contextvars.bound_contextvars(delivery=delivery, work=kind, key=envelope["key"]):
        result = await _decode_and_perform(ctx, envelope)
        log.debug("work ended", outcome=type(result).__name__.lower())
    WORK.labels(kind, type(result).__name__.lower()).inc()
    SECONDS.labels(kind).observe(time.monotonic() - began)
    match result:
        case Done(works):
            following = [encode(work, delivery=delivery) for work in works]
        case Later(work, seconds):
            following = [encode(work, delivery=delivery, delay=seconds)]
        case Failed(reason):
            await dead_letter(ctx.db, envelope, reason)
            following = []
    return [_FollowUp(id=new_id(), envelope=each) for each in following]


async def _decode_and_perform(ctx: Context, envelope: Envelope) -> Done | Later | Failed:
    try:
        work = decode(envelope)
    except ValueError:
        log.error("failed for good", reason=_UNREADABLE)
        return Failed(_UNREADABLE)
    return await perform(ctx, work)


async def _enqueue(envelope: Envelope) -> None:
    queue, partition, delay = envelope["queue"], envelope["partition"], envelope["delay"]
    if envelope["debounce"]:
        debouncer = Debouncer.create_async(
            _work, queue=queue, debounce_timeout_sec=max(delay, MAX_DEBOUNCE)
        )
        with SetEnqueueOptions(queue_partition_key=partition):
            await debouncer.debounce_async(f"{envelope['kind']}:{envelope['key']}", delay, envelope)
        return
    with SetEnqueueOptions(queue_partition_key=partition, delay_seconds=delay or None):
        await DBOS.enqueue_workflow_async(queue, _work, envelope)
    if not delay:
        wake(queue)
