"""Keeps the work that failed for good, and puts it back in its queue when an operator asks."""

import json
from collections import Counter
from datetime import UTC, datetime

from bot.history import workers
from bot.history.database import Database
from bot.queue.dbos_setup import open_client
from bot.queue.envelopes import Envelope
from bot.service.digests import text_digest

BATCH = 200


async def dead_letter(db: Database, envelope: Envelope, reason: str) -> None:
    """Keep failed work for `warpwatch retry`, with its counts of tries and waits reset."""
    work = json.dumps(json.loads(envelope["work"]) | {"tries": 0, "waits": 0})
    digest = text_digest(envelope["kind"] + work)
    fresh = json.dumps(envelope | {"work": work, "delay": 0, "debounce": False})
    async with db.write() as session:
        await workers.save_dead_letter(
            session, digest, kind=envelope["kind"], envelope=fresh, reason=reason
        )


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
