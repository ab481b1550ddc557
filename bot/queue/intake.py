"""Stores arriving events. Those that arrive together share one commit, which is the slow part."""

import asyncio
from dataclasses import dataclass

from sqlalchemy.orm import Session

from bot.history import workers
from bot.queue import workflow
from bot.queue.dbos_setup import Client
from bot.queue.envelopes import Envelope

MAX_BATCH = 100  # A batch is kept small because SQLite's other writers wait for its commit.
FLOOD_SIZE = 10  # This many events arriving during one commit count as a flood.


@dataclass(frozen=True)
class _Arrival:
    envelope: Envelope
    stored: asyncio.Future[None]


class Intake:
    def __init__(self, client: Client, no_flood: asyncio.Event) -> None:
        self._client, self._no_flood = client, no_flood
        self._arrivals: asyncio.Queue[_Arrival] = asyncio.Queue()

    async def store(self, envelope: Envelope) -> None:
        """Return once the work is committed, by this call or an earlier one for its delivery."""
        arrival = _Arrival(envelope, asyncio.get_running_loop().create_future())
        self._arrivals.put_nowait(arrival)
        await arrival.stored

    async def run(self) -> None:
        while True:
            batch = [await self._arrivals.get()]
            while len(batch) < MAX_BATCH and not self._arrivals.empty():
                batch.append(self._arrivals.get_nowait())
            if len(batch) >= FLOOD_SIZE:
                self._no_flood.clear()
            if batch := _still_awaited(batch):
                await self._store_batch(batch)
            if self._arrivals.empty():
                self._no_flood.set()

    async def _store_batch(self, batch: list[_Arrival]) -> None:
        envelopes = {each.envelope["delivery"]: each.envelope for each in batch}
        try:
            await asyncio.to_thread(self._commit, envelopes)
        except Exception as error:
            for arrival in _still_awaited(batch):
                arrival.stored.set_exception(error)
            return
        for arrival in _still_awaited(batch):
            arrival.stored.set_result(None)
        for queue in {envelope["queue"] for envelope in envelopes.values()}:
            workflow.wake(queue)

    def _commit(self, envelopes: dict[str, Envelope]) -> None:
        with Session(self._client.engine) as session, session.begin():
            new = workers.add_deliveries(session, envelopes)
            for delivery, envelope in envelopes.items():
                if delivery in new:
                    self._client.enqueue(session, envelope)


def _still_awaited(batch: list[_Arrival]) -> list[_Arrival]:
    return [arrival for arrival in batch if not arrival.stored.cancelled()]
