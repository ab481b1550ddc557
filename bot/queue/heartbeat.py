"""Who this worker is, how it shows that it lives, and which others are dead."""

import asyncio
import fcntl
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import structlog

from bot.history import workers
from bot.history.database import Database
from bot.queue.dbos_setup import new_id
from bot.queue.inflight import InFlight

BEAT_SECONDS = 2.0
DEAD_AFTER = 14  # beats; a live worker has reconnected by then, and takeover is due within 60 s
LEASE_SECONDS = (
    20.0  # under those beats: a worker that is cut off lets go before another takes over
)
FIRST_ON_SQLITE = "local"

log = structlog.get_logger()


@contextmanager
def identity(db: Database) -> Iterator[str]:
    """New for each process, except that the first on a SQLite file inherits its forerunner's.

    The file lock proves that one dead, so DBOS can resume its work at once.
    """
    own = f"{socket.gethostname()}-{new_id()[:12]}"
    if not db.is_sqlite:
        yield own
        return
    with Path(f"{Path(str(db.url.database)).resolve()}-lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            log.warning("another process serves from this SQLite file")
        else:
            own = FIRST_ON_SQLITE
        yield own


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
        self._beats += 1
        if self._db.is_sqlite:  # if we cannot write, nor can anyone who would take over
            return
        self._end_lease()
        self._lease = loop.call_at(began + LEASE_SECONDS, self._give_up_work)
        self._in_flight.accepting = True

    async def stop(self) -> None:
        """Tell the others, so that they take what is left without waiting."""
        self._end_lease()
        async with self._db.write() as session:
            await workers.beat(session, self._worker, self._beats, stopped=True)

    def _give_up_work(self) -> None:
        log.warning("no heartbeat could be stored, so the work in hand is dropped")
        self._in_flight.cancel_all()

    def _end_lease(self) -> None:
        if self._lease is not None:
            self._lease.cancel()


class FailureDetector:
    """Measures others' silence in our own stored beats, which stand still in any outage."""

    def __init__(self, worker: str) -> None:
        self._worker = worker
        self._last_heard: dict[str, tuple[int, int]] = {}
        """For each worker: its beats, and ours when we first saw that number."""

    def dead(self, beats: Mapping[str, int]) -> set[str]:
        ours, before = beats.get(self._worker), self._last_heard
        self._last_heard = {}
        if not ours:  # we were given up for dead ourselves
            return set()
        for worker, theirs in beats.items():
            silent = worker in before and before[worker][0] == theirs
            self._last_heard[worker] = before[worker] if silent else (theirs, ours)
        return {
            worker for worker, (_, then) in self._last_heard.items() if ours - then >= DEAD_AFTER
        }
