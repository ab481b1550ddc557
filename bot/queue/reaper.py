"""Puts stuck work back in its queue, and forgets what is finished. Every worker does both."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

import structlog
from dbos import DBOS
from dbos import error as dbos_error
from prometheus_client import Counter

from bot.history import workers
from bot.history.database import Database
from bot.queue import dbos_internals
from bot.queue.envelopes import dead_letter
from bot.queue.heartbeat import FailureDetector
from bot.queue.inflight import InFlight

REAP_SECONDS = 2.0
STRANDED_AFTER = 5  # rounds; a workflow is also claimed but not in hand as it starts and ends
PRUNE_SECONDS = 60.0
KEEP_FINISHED = timedelta(minutes=10)  # nothing needs them; delivery ids are kept apart
BATCH = 500

RESCUES = Counter("warpwatch_rescued_work", "Work put back in its queue, by why", ["reason"])

log = structlog.get_logger()


class Reaper:
    def __init__(self, db: Database, worker: str, in_flight: InFlight) -> None:
        self._db, self._worker, self._in_flight = db, worker, in_flight
        self._detector = FailureDetector(worker)
        self._idle_rounds: dict[str, int] = {}

    async def reap(self) -> None:
        claims = await dbos_internals.claims(self._db)
        await self._take_over(set(claims.values()))
        await self._resume_stranded({key for key, by in claims.items() if by == self._worker})
        await self._restart_broken()

    async def _take_over(self, claimants: set[str]) -> None:
        async with self._db.read() as session:
            rows = await workers.all_workers(session)
        beats = dict.fromkeys(claimants, 0) | {row.id: row.beats for row in rows}
        gone = self._detector.dead(beats) | {row.id for row in rows if row.stopped}
        if not gone:
            return
        if taken := await DBOS.recover_workflows_async(sorted(gone)):
            _count("takeover", len(taken), workers=sorted(gone))
        async with self._db.write() as session:
            await workers.delete_workers(session, gone)

    async def _resume_stranded(self, ours: set[str]) -> None:
        """On a full disk DBOS can fail to record a workflow's end, and then forgets it."""
        idle = ours - self._in_flight.workflows
        self._idle_rounds = {key: self._idle_rounds.get(key, 0) + 1 for key in idle}
        stranded = [key for key, rounds in self._idle_rounds.items() if rounds >= STRANDED_AFTER]
        if stranded:
            await DBOS.resume_workflows_async(stranded)
            self._idle_rounds.clear()
            _count("stranded", len(stranded))

    async def _restart_broken(self) -> None:
        for key, status in (await dbos_internals.broken(self._db, most=BATCH)).items():
            if status == "MAX_RECOVERY_ATTEMPTS_EXCEEDED":
                await self._give_up(key)
                continue
            with suppress(dbos_error.DBOSException):  # another worker was quicker
                await DBOS.rewind_workflow_async(key)
                _count("broken", 1)

    async def _give_up(self, key: str) -> None:
        found = await DBOS.get_workflow_status_async(key)
        if found is not None and found.input is not None:
            reason = "Each process that took it died"
            await dead_letter(self._db, found.input["args"][0], reason)
            log.error("failed for good", reason=reason)
        await DBOS.delete_workflows_async([key])


async def prune(db: Database) -> None:
    now = datetime.now(UTC)
    while old := await dbos_internals.finished(db, before=now - KEEP_FINISHED, most=BATCH):
        await DBOS.delete_workflows_async(old)
    async with db.write(lock="prune-queue") as session:
        await workers.delete_old(session, now)


def _count(reason: str, pieces: int, **details: object) -> None:
    log.warning("work put back in its queue", reason=reason, pieces=pieces, **details)
    RESCUES.labels(reason).inc(pieces)
