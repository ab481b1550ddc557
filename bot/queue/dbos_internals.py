"""Questions about DBOS's status table, each answered from one of its partial indexes.

Its own API would load every row to count them, and waits without end for a database that is down.
The statuses are spelled as in the indexes, or SQLite would not use them.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Row, text

from bot.history.database import Database
from bot.service.work import QueueName

_BROKEN = "status IN ('ERROR', 'CANCELLED', 'MAX_RECOVERY_ATTEMPTS_EXCEEDED')"
_UNFINISHED = ("status IN ('ENQUEUED', 'PENDING')", "status = 'DELAYED'", _BROKEN)


async def count_pending(db: Database) -> int:
    """In one statement, so that work which changes state meanwhile is still counted."""
    counts = [
        f"(SELECT count(*) FROM {{table}} WHERE {state} AND queue_name <> :periodic)"
        for state in _UNFINISHED
    ]
    [(count,)] = await _ask(db, "SELECT " + " + ".join(counts), periodic=QueueName.PERIODIC.value)
    return int(count)


async def claims(db: Database) -> dict[str, str]:
    """Which worker has claimed each workflow."""
    query = "SELECT workflow_uuid, executor_id FROM {table} WHERE status = 'PENDING'"
    return {row.workflow_uuid: row.executor_id for row in await _ask(db, query)}


async def broken(db: Database, *, most: int) -> dict[str, str]:
    """The status of each workflow that did not reach its end."""
    query = f"SELECT workflow_uuid, status FROM {{table}} WHERE {_BROKEN} LIMIT :most"
    return {row.workflow_uuid: row.status for row in await _ask(db, query, most=most)}


async def finished(db: Database, *, before: datetime, most: int) -> list[str]:
    query = (
        "SELECT workflow_uuid FROM {table}"
        " WHERE completed_at < :before AND status = 'SUCCESS' LIMIT :most"
    )
    rows = await _ask(db, query, before=int(before.timestamp() * 1000), most=most)
    return [row.workflow_uuid for row in rows]


async def _ask(db: Database, query: str, **values: object) -> Sequence[Row[Any]]:
    table = "workflow_status" if db.is_sqlite else "dbos.workflow_status"
    async with db.engine.connect() as connection:
        return (await connection.execute(text(query.format(table=table)), values)).all()
