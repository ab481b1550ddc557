"""Work as the queue stores it: plain JSON that any later release can open."""

from typing import TypedDict

from pydantic import TypeAdapter

from bot.service.dispatch import USE_CASES
from bot.service.work import Work

_FORMATS = {kind.kind: TypeAdapter(kind) for kind in USE_CASES}


class Envelope(TypedDict):
    kind: str
    work: str
    queue: str
    key: str
    delay: float
    debounce: bool
    delivery: str
    """The webhook that it all began with, for the logs."""


def seal(work: Work, *, delivery: str, delay: float = 0) -> Envelope:
    return Envelope(
        kind=work.kind,
        work=_FORMATS[work.kind].dump_json(work).decode(),
        queue=work.lane.value,
        key=work.key,
        delay=delay or work.debounce,
        debounce=not delay and work.debounce > 0,
        delivery=delivery,
    )


def unseal(envelope: Envelope) -> Work:
    return _FORMATS[envelope["kind"]].validate_json(envelope["work"])
