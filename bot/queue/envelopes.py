"""Encodes work for the queue, as plain JSON that any later release can decode."""

from typing import TypedDict

from bot.service.work import KINDS, Work, from_json, to_json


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
        work=to_json(work),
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
    return from_json(envelope["kind"], envelope["work"])
