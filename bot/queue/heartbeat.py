"""Names this worker, stores its heartbeats, and detects the workers that have died."""

import asyncio
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import structlog

from bot.history import workers
from bot.history.database import Database
from bot.queue.dbos_setup import new_id
from bot.queue.inflight import InFlight

BEAT_SECONDS = 2.0
# After this many missed beats a worker is dead. A live one would have reconnected by then,
# and its work must be taken over within 60 seconds.
DEAD_AFTER = 14
# This is shorter than those beats, so a disconnected worker stops before another takes over.
LEASE_SECONDS = 20.0
FIRST_ON_SQLITE = "local"

log = structlog.get_logger()


@contextmanager
def identity(db: Database) -> Iterator[str]:
    """Yield this worker's id, which is new unless it is the first process on a SQLite file.

    That process reuses one id. The file lock proves its last user dead, so DBOS resumes at once.
    """
    own = f"{socket.gethostname()}-{new_id()[:12]}"
    if db.file is None:
        yield own
        return
    with db.file.serving() as is_first:
        if not is_first:
            log.warning("another process serves from this SQLite file")
        yield FIRST_ON_SQLITE if is_first else own


class Heartbeat:
    def __init__(self, db: Database, worker: str, in_flight: InFlight) -> None:
        self._db, self._worker, self._in_flight = db, worker, in_flight
        self._beats = 0
        self._lease: asyncio.TimerHandle | None = None

    async def beat(self) -> None:
        loop = asyncio.get_running_loop()
        began = loop.time()
        async with self._db.write() as session:
            await workers.beat(session, self._worker, self._beats + 1)
            await workers.write_health_check(session)  # A later start learns when we last ran.
        self._beats += 1
        if self._db.is_sqlite:  # No lease is needed: if we cannot write, no other worker can.
            return
        self._end_lease()
        self._lease = loop.call_at(began + LEASE_SECONDS, self._give_up_work)
        self._in_flight.accepting = True

    async def stop(self) -> None:
        """Record that this worker has stopped, so that others take over its work at once."""
        self._end_lease()
        async with self._db.write() as session:
            await workers.beat(session, self._worker, self._beats, stopped=True)
            await workers.write_health_check(session)

    def _give_up_work(self) -> None:
        log.warning("no heartbeat could be stored, so the work in hand is dropped")
        self._in_flight.cancel_all()

    def _end_lease(self) -> None:
        if self._lease is not None:
            self._lease.cancel()


class FailureDetector:
    """Finds dead workers. It counts time in our own stored beats, so an outage does not count."""

    def __init__(self, worker: str) -> None:
        self._worker = worker
        self._last_heard: dict[str, tuple[int, int]] = {}
        """Each worker's count of beats, and our own count when we first saw that number."""

    def dead(self, beats: Mapping[str, int]) -> set[str]:
        ours, before = beats.get(self._worker), self._last_heard
        self._last_heard = {}
        if not ours:  # Another worker has declared this one dead.
            return set()
        for worker, theirs in beats.items():
            silent = worker in before and before[worker][0] == theirs
            self._last_heard[worker] = before[worker] if silent else (theirs, ours)
        return {
            worker for worker, (_, then) in self._last_heard.items() if ours - then >= DEAD_AFTER
        }
