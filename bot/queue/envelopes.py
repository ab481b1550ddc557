"""Encodes work for the queue, as plain JSON that any later release can decode."""

import hashlib
import json
from typing import TypedDict

from bot.history import workers
from bot.history.database import Database
from bot.service.work import KINDS, Work, adapter


class Envelope(TypedDict):
    kind: str
    work: str
    queue: str
    key: str
    partition: str
    delay: float
    debounce: bool
    delivery: str
    """The id of the webhook delivery that led to this work, for the logs."""


def encode(work: Work, *, delivery: str, delay: float = 0) -> Envelope:
    return Envelope(
        kind=work.kind,
        work=adapter(work.kind).dump_json(work).decode(),
        queue=work.queue.value,
        key=work.key,
        partition=work.partition,
        delay=delay or work.delay,
        debounce=not delay and work.debounce > 0,
        delivery=delivery,
    )


def decode(envelope: Envelope) -> Work:
    """Rebuild the work in an envelope. Raise `ValueError` if only a newer release knows it."""
    if envelope["kind"] not in KINDS:
        raise ValueError(f"this release knows no work of the kind {envelope['kind']}")
    return adapter(envelope["kind"]).validate_json(envelope["work"])


async def dead_letter(db: Database, envelope: Envelope, reason: str) -> None:
    """Keep failed work for `warpwatch retry`, with its counts of tries and waits reset."""
    work = json.dumps(json.loads(envelope["work"]) | {"tries": 0, "waits": 0})
    digest = hashlib.sha256(f"{envelope['kind']}{work}".encode()).hexdigest()
    fresh = json.dumps(envelope | {"work": work, "delay": 0, "debounce": False})
    async with db.write() as session:
        await workers.save_dead_letter(
            session, digest, kind=envelope["kind"], envelope=fresh, reason=reason
        )
