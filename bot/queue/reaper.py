"""Puts stuck work back in its queue, and deletes finished work. Every worker does both."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

import structlog
from dbos import DBOS
from dbos import error as dbos_error
from prometheus_client import Counter

from bot.history import workers
from bot.history.database import Database
from bot.queue.dead_letters import dead_letter
from bot.queue.heartbeat import FailureDetector
from bot.queue.inflight import InFlight

REAP_SECONDS = 2.0
MAX_IDLE_ROUNDS = 5  # It takes several rounds, as a workflow also looks idle as it starts and ends.
PRUNE_SECONDS = 60.0
KEEP_FINISHED = timedelta(minutes=10)  # Nothing reads these, as delivery ids are stored apart.
BATCH = 500
CRASHED_TOO_OFTEN = "MAX_RECOVERY_ATTEMPTS_EXCEEDED"

RESCUES = Counter("warpwatch_rescued_work", "Work put back in its queue, by why", ["reason"])

log = structlog.get_logger()
_list = partial(DBOS.list_workflows_async, load_input=False, load_output=False)


class Reaper:
    def __init__(self, db: Database, worker: str, in_flight: InFlight) -> None:
        self._db, self._worker, self._in_flight = db, worker, in_flight
        self._detector = FailureDetector(worker)
        self._idle_rounds: dict[str, int] = {}

    async def reap(self) -> None:
        claimed = await _list(status="PENDING")
        await self._take_over({str(each.executor_id) for each in claimed})
        ours = {each.workflow_id for each in claimed if each.executor_id == self._worker}
        await self._resume_stranded(ours)
        await self._restart_broken()

    async def _take_over(self, claimants: set[str]) -> None:
        async with self._db.read() as session:
            rows = await workers.all_workers(session)
        beats = dict.fromkeys(claimants, 0) | {row.id: row.beats for row in rows}
        gone = self._detector.dead(beats) | {row.id for row in rows if row.stopped}
        if not gone:
            return
        if taken := await DBOS.recover_workflows_async(sorted(gone)):
            _report_rescue("takeover", len(taken), workers=sorted(gone))
        async with self._db.write() as session:
            await workers.delete_workers(session, gone)

    async def _resume_stranded(self, ours: set[str]) -> None:
        """Resume work that we claimed but are not running. A full disk can make DBOS lose it."""
        idle = ours - self._in_flight.workflows
        self._idle_rounds = {key: self._idle_rounds.get(key, 0) + 1 for key in idle}
        stranded = [key for key, rounds in self._idle_rounds.items() if rounds >= MAX_IDLE_ROUNDS]
        if stranded:
            await DBOS.resume_workflows_async(stranded)
            self._idle_rounds.clear()
            _report_rescue("stranded", len(stranded))

    async def _restart_broken(self) -> None:
        for each in await _list(status=["ERROR", "CANCELLED", CRASHED_TOO_OFTEN], limit=BATCH):
            if each.status == CRASHED_TOO_OFTEN:
                await self._give_up(each.workflow_id)
                continue
            with suppress(dbos_error.DBOSException):  # Another worker has restarted it first.
                await DBOS.rewind_workflow_async(each.workflow_id)
                _report_rescue("broken", 1)

    async def _give_up(self, key: str) -> None:
        found = await DBOS.get_workflow_status_async(key)
        if found is not None and found.input is not None:
            reason = "Each process that took it died"
            await dead_letter(self._db, found.input["args"][0], reason)
            log.error("failed for good", reason=reason)
        await DBOS.delete_workflows_async([key])


async def prune() -> None:
    before = (datetime.now(UTC) - KEEP_FINISHED).isoformat()
    while old := await _list(status="SUCCESS", completed_before=before, limit=BATCH):
        await DBOS.delete_workflows_async([each.workflow_id for each in old])


def _report_rescue(reason: str, pieces: int, **details: object) -> None:
    log.warning("work put back in its queue", reason=reason, pieces=pieces, **details)
    RESCUES.labels(reason).inc(pieces)
