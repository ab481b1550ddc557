"""The child process that reads logs, one after another, until its parent goes."""

import os
import pickle
import sys
import threading
import time
from collections import deque
from dataclasses import replace

from bot.models.findings import Reading
from bot.reading.errors import ReadError
from bot.reading.perform import perform
from bot.reading.streams import batched
from bot.reading.wire import LENGTH, with_length

NAMES_PER_MESSAGE = 2000
"""This many test names unpickle in about a millisecond, which the parent's event loop can spare."""
FINDINGS_PER_MESSAGE = 200
"""A log may have a cause for each of 10,000 tests, so these are sent in batches too."""
PARENT_CHECK_SECONDS = 0.5


def serve(*, parent: int, memory_limit: int) -> None:
    threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()
    if sys.platform == "linux":  # No other system enforces this limit.
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (memory_limit, memory_limit))
    while True:
        request = pickle.loads(_receive())
        chunks = iter(_receive, b"")
        try:
            _answer(perform(request, batched(chunks)))
        except ReadError as error:
            _send(error)
        deque(chunks, maxlen=0)  # Discard what the parent sent before it saw an early answer.


def _receive() -> bytes:
    header = sys.stdin.buffer.read(LENGTH.size)
    if len(header) < LENGTH.size:
        sys.exit()
    return sys.stdin.buffer.read(*LENGTH.unpack(header))


def _answer(reading: Reading) -> None:
    names = list(reading.passed)
    for start in range(0, len(names), NAMES_PER_MESSAGE):
        _send(names[start : start + NAMES_PER_MESSAGE])
    for start in range(0, len(reading.findings), FINDINGS_PER_MESSAGE):
        _send(reading.findings[start : start + FINDINGS_PER_MESSAGE])
    _send(replace(reading, passed=frozenset(), findings=()))


def _send(value: object) -> None:
    sys.stdout.buffer.write(with_length(pickle.dumps(value)))
    sys.stdout.buffer.flush()


def _exit_with_parent(parent: int) -> None:
    """Exit when the parent dies, since a busy worker would not notice its input closing."""
    while os.getppid() == parent:
        time.sleep(PARENT_CHECK_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    serve(parent=int(sys.argv[1]), memory_limit=int(sys.argv[2]))
