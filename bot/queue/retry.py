"""Puts the work that failed for good back in its queue, for any server to take."""

import json
from collections import Counter
from datetime import UTC, datetime

from bot.history import workers
from bot.history.database import Database
from bot.queue.dbos_setup import open_client

BATCH = 200


async def retry_dead_letters(db: Database) -> Counter[tuple[str, str]]:
    """Requeue every dead letter, and return how many there were of each kind and reason."""
    # Work that fails again after this moment is left, or the loop might never end.
    began = datetime.now(UTC)
    retried: Counter[tuple[str, str]] = Counter()
    with open_client(db) as client:
        while True:
            async with db.write(lock="retry") as session:
                rows = await workers.take_dead_letters(session, before=began, limit=BATCH)
                for row in rows:
                    await session.run_sync(client.enqueue, json.loads(row.envelope))
            if not rows:
                return retried
            retried.update((row.kind, row.reason) for row in rows)
