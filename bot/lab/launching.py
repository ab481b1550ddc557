"""What an experiment and `warpwatch run` share in starting a command and waiting for it.

A green `warpwatch run` imports this, so it imports nothing of the reader.
"""

import errno
import signal
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

CHUNK_BYTES = 64 * 1024
POLL_SECONDS = 0.05
"""A signal, a limit or the command's exit is noticed within this time."""
DRAIN_SECONDS = 0.5
"""A child such as `tee` has this long to pass on the output of a command that has exited."""
MAX_DRAINED = 4 * 1024**2
"""This is several times what the largest pipe holds."""


def start(words: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    """Start a program as a shell does, which reads a script that has no `#!` line itself."""
    try:
        return subprocess.Popen(words, **options)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    return subprocess.Popen(["sh", "-c", 'exec "$@"', "sh", *words], **options)


@contextmanager
def handling_signals(numbers: Iterable[int], handler: Callable[[int], None]) -> Iterator[None]:
    """Call `handler` with each of these signals that comes, and then restore the old handlers."""
    before = {each: signal.signal(each, lambda number, _: handler(number)) for each in numbers}
    try:
        yield
    finally:
        for number, old in before.items():
            signal.signal(number, old)
