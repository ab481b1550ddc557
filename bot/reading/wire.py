"""What passes between `child` and its `worker`: frames, each a length and then that many bytes.

In: a pickled `Request`, the source's bytes, and an empty frame.
Out: pickled batches of passed tests, then a `Reading` or a `ReadError`.
"""

import struct
from dataclasses import dataclass

from bot.models.signatures import CustomSignature

LENGTH = struct.Struct("!I")


@dataclass(frozen=True, kw_only=True)
class Request:
    is_report: bool = False
    signatures: tuple[CustomSignature, ...] = ()
    failed: bool | None = None
    trailer: tuple[str, ...] = ()


def with_length(payload: bytes) -> bytes:
    return LENGTH.pack(len(payload)) + payload
