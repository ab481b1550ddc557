"""The one durable workflow: do a piece of work, then enqueue what follows from it.

Workflows in flight are replayed by later releases, so its name and its steps never change. All
that may change happens inside the one step.
"""

import asyncio
import time
from contextlib import suppress
from typing import TypedDict

import structlog
from dbos import DBOS, Debouncer, SetEnqueueOptions
from dbos import error as dbos_error
from prometheus_client import Counter, Histogram

from bot.pipeline.envelopes import Envelope, seal, unseal
from bot.service.context import Context
from bot.service.dispatch import Done, Failed, Later, perform

NAME = "work"
LONGEST_DEBOUNCE = 2.0  # seconds, or a steady stream of jobs would put the comment off for ever
WAKE_AFTER = 0.02  # seconds for a workflow to finish and free its key

WORK = Counter("warpwatch_work", "Pieces of work, by how they ended", ["kind", "outcome"])
SECONDS = Histogram("warpwatch_work_seconds", "Time spent on a piece of work", ["kind"])

_context: Context | None = None  # DBOS is one instance a process, and calls plain functions


class WorkFailedError(Exception):
    """Leaves the workflow in the state that `warpwatch retry` looks for."""


class _Outcome(TypedDict):
    following: list[Envelope]
    failure: str | None


def bind(ctx: Context | None) -> None:
    global _context
    _context = ctx


async def put(envelope: Envelope) -> None:
    """The one way to enqueue."""
    queue, key, delay = envelope["queue"], envelope["key"], envelope["delay"]
    if envelope["debounce"]:
        debouncer = Debouncer.create_async(
            _work, queue=queue, debounce_timeout_sec=LONGEST_DEBOUNCE
        )
        with SetEnqueueOptions(queue_partition_key=key):
            await debouncer.debounce_async(envelope["kind"], delay, envelope)
        return
    with SetEnqueueOptions(queue_partition_key=key, delay_seconds=delay or None):
        await DBOS.enqueue_workflow_async(queue, _work, envelope)
    _wake(queue)


@DBOS.workflow(name=NAME)
async def _work(envelope: Envelope) -> None:
    outcome = await _perform(envelope)
    for following in outcome["following"]:
        await put(following)
    # A queue is not woken by the end of a workflow that held one of its keys.
    asyncio.get_running_loop().call_later(WAKE_AFTER, _wake, envelope["queue"])
    if outcome["failure"]:
        raise WorkFailedError(outcome["failure"])


@DBOS.step(name="perform")
async def _perform(envelope: Envelope) -> _Outcome:
    if _context is None:
        raise asyncio.CancelledError  # we are stopping; it stays pending for the next start
    kind, delivery, began = envelope["kind"], envelope["delivery"], time.monotonic()
    with structlog.contextvars.bound_contextvars(delivery=delivery, work=kind, key=envelope["key"]):
        result = await perform(_context, unseal(envelope))
        structlog.get_logger().debug("work ended", outcome=type(result).__name__.lower())
    WORK.labels(kind, type(result).__name__.lower()).inc()
    SECONDS.labels(kind).observe(time.monotonic() - began)
    match result:
        case Done(following):
            return _Outcome(following=[seal(w, delivery=delivery) for w in following], failure=None)
        case Later(work, seconds):
            return _Outcome(following=[seal(work, delivery=delivery, delay=seconds)], failure=None)
        case Failed(reason):
            return _Outcome(following=[], failure=reason)


def _wake(queue: str) -> None:
    with suppress(dbos_error.DBOSException):  # it has stopped meanwhile
        DBOS.wake_queue(queue)
