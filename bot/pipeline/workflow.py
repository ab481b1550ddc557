"""The one durable workflow: do a piece of work, then enqueue what follows from it.

Workflows in flight are replayed by later releases, so its name and its steps never change. All
that may change happens inside the one step. Work that fails is an outcome like any other, so a
workflow that ends in an error has met a fault of the database, and the patrol starts it again.
"""

import asyncio
import time
from contextlib import suppress
from typing import TypedDict

import structlog
from dbos import DBOS, Debouncer, SetEnqueueOptions, SetWorkflowID
from dbos import error as dbos_error
from prometheus_client import Counter, Histogram

from bot.pipeline.envelopes import Envelope, seal, shelve, unseal
from bot.pipeline.hands import Hands
from bot.pipeline.system import WORKFLOW, new_id
from bot.service.context import Context
from bot.service.dispatch import Done, Failed, Later, perform

LONGEST_DEBOUNCE = 1.0  # seconds, or a steady stream of jobs would put the comment off for ever
WAKE_AFTER = 0.02  # seconds for a workflow to finish and free its key
MOST_CRASHES = 20  # of processes that had one piece in hand, before the piece takes the blame

WORK = Counter("warpwatch_work", "Pieces of work, by how they ended", ["kind", "outcome"])
SECONDS = Histogram(
    "warpwatch_work_seconds", "Time spent on a piece of work", ["kind"], buckets=(0.1, 1, 10, 100)
)

log = structlog.get_logger()

_hands: Hands | None = None  # DBOS is one instance a process, and calls plain functions


class _FollowUp(TypedDict):
    id: str
    envelope: Envelope


def bind(hands: Hands | None) -> None:
    global _hands
    _hands = hands


def wake(queue: str) -> None:
    with suppress(dbos_error.DBOSException):  # it has stopped meanwhile
        DBOS.wake_queue(queue)


@DBOS.workflow(name=WORKFLOW, max_recovery_attempts=MOST_CRASHES)
async def _work(envelope: Envelope) -> None:
    if _hands is None:
        raise asyncio.CancelledError  # we have stopped; it stays pending for the next start
    with _hands.holding(str(DBOS.workflow_id)):
        await _hands.give_way()
        for follow_up in await _perform(_hands.ctx, envelope):
            with SetWorkflowID(follow_up["id"]):
                await _put(follow_up["envelope"])
    # A queue is not woken by the end of a workflow that held one of its keys.
    asyncio.get_running_loop().call_later(WAKE_AFTER, wake, envelope["queue"])


@DBOS.step(name="perform")
async def _perform(ctx: Context, envelope: Envelope) -> list[_FollowUp]:
    kind, delivery, began = envelope["kind"], envelope["delivery"], time.monotonic()
    with structlog.contextvars.bound_contextvars(delivery=delivery, work=kind, key=envelope["key"]):
        result = await _open_and_perform(ctx, envelope)
        log.debug("work ended", outcome=type(result).__name__.lower())
    WORK.labels(kind, type(result).__name__.lower()).inc()
    SECONDS.labels(kind).observe(time.monotonic() - began)
    match result:
        case Done(works):
            following = [seal(work, delivery=delivery) for work in works]
        case Later(work, seconds):
            following = [seal(work, delivery=delivery, delay=seconds)]
        case Failed(reason):
            await shelve(ctx.db, envelope, reason)
            following = []
    return [_FollowUp(id=new_id(), envelope=each) for each in following]


async def _open_and_perform(ctx: Context, envelope: Envelope) -> Done | Later | Failed:
    try:
        work = unseal(envelope)
    except ValueError:
        log.error("failed for good", reason=_UNREADABLE)
        return Failed(_UNREADABLE)
    return await perform(ctx, work)


_UNREADABLE = "It was stored by a newer release"


async def _put(envelope: Envelope) -> None:
    queue, partition, delay = envelope["queue"], envelope["partition"], envelope["delay"]
    if envelope["debounce"]:
        debouncer = Debouncer.create_async(
            _work, queue=queue, debounce_timeout_sec=max(delay, LONGEST_DEBOUNCE)
        )
        with SetEnqueueOptions(queue_partition_key=partition):
            await debouncer.debounce_async(f"{envelope['kind']}:{envelope['key']}", delay, envelope)
        return
    with SetEnqueueOptions(queue_partition_key=partition, delay_seconds=delay or None):
        await DBOS.enqueue_workflow_async(queue, _work, envelope)
    if not delay:
        wake(queue)
