"""The messages between `child` and its `worker`. Each is a length and then that many bytes.

The worker receives a pickled `Request`, the source's bytes, and an empty message.
It sends pickled lists of passed tests and tuples of findings, and then the rest of the `Reading`.
Or it sends a `ReadError`.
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
    list_passed: bool = True
    exit_status: int = 0
    """The status of the failed command whose saved output this is."""


def with_length(payload: bytes) -> bytes:
    return LENGTH.pack(len(payload)) + payload
