"""Reads logs in a child process, for a caller that has no event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager

from bot.models.findings import Reading
from bot.reading.child import Readers
from bot.reading.wire import Request


@contextmanager
def blocking_reader() -> Iterator[Callable[[Request, Iterator[bytes]], Reading]]:
    """Yield a function like `perform`, but with a deadline and a memory limit."""
    readers = Readers(size=1)
    with asyncio.Runner() as runner:
        try:
            yield lambda request, chunks: runner.run(readers.perform(request, _stream(chunks)))
        finally:
            runner.run(readers.close())


async def _stream(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    for chunk in chunks:
        yield chunk
