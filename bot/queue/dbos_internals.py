"""The two things that we need of DBOS and that its public API lacks.

`tests/queue/test_dbos_internals.py` checks both, so run it whenever DBOS's pin moves.
"""

from dbos import _workflow_commands
from sqlalchemy import text

from bot.history.database import Database
from bot.service.work import QueueName

RELEASE_SECONDS = 0.25
# These are spelled as in DBOS's partial indexes, or SQLite would not use the indexes.
_UNFINISHED = (
    "status IN ('ENQUEUED', 'PENDING')",
    "status = 'DELAYED'",
    "status IN ('ERROR', 'CANCELLED', 'MAX_RECOVERY_ATTEMPTS_EXCEEDED')",
)


def release_delays_promptly() -> None:
    """Make DBOS look for expired delays more than once a second. Call this before it launches.

    A comment waits out two debounces, so that default would add up to 1.5 s to it.
    """
    _workflow_commands._BACKGROUND_JOBS_INTERVAL_SEC = RELEASE_SECONDS


async def count_pending(db: Database) -> int:
    """Count the unfinished work other than maintenance. DBOS can only list it, row by row.

    This is one statement, so that work which changes state meanwhile is still counted.
    """
    table = "workflow_status" if db.is_sqlite else "dbos.workflow_status"
    counts = " + ".join(
        f"(SELECT count(*) FROM {table} WHERE {state} AND queue_name <> :periodic)"
        for state in _UNFINISHED
    )
    async with db.read() as session:
        periodic = {"periodic": QueueName.PERIODIC.value}
        return int(await session.scalar(text(f"SELECT {counts}"), periodic))
