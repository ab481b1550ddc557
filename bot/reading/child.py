"""Reads logs in child processes, so that no log or pattern can stall or exhaust the caller."""

import asyncio
import os
import pickle
import sys
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Self, TypeVar

from bot.models.findings import Finding, Reading
from bot.models.signatures import CustomSignature
from bot.reading.errors import ReadError
from bot.reading.streams import CHUNK_BYTES
from bot.reading.wire import LENGTH, Request, with_length

MAX_READS = 6
"""Reads mostly wait for the network, so this is a few more than a small machine has cores."""
DEADLINE_SECONDS = 180.0
"""Only time spent waiting for the child counts. 2 GB of dense reports take a fraction of it."""
MEMORY_LIMIT = 1 << 30
"""This is several times what a large log needs. A crafted symbol can demangle to gigabytes."""
_OUTPUT_BUFFER = 1 << 28
"""This must exceed any answer, since asyncio never reaps a killed child with unread output."""
_INHERITED = ("PYTHON", "LD_", "DYLD_", "LANG", "LC_", "TMP", "TEMP", "SYSTEMROOT")
"""A child handles hostile input, so it gets only these variables, and no credential."""

_T = TypeVar("_T")


async def no_log() -> AsyncIterator[bytes]:
    yield b""


class Readers:
    """A pool of children, started on demand and kept until the `async with` block ends.

    Errors that `chunks` raises pass through unchanged. Any other failure is a `ReadError`.
    """

    def __init__(
        self,
        *,
        size: int = MAX_READS,
        deadline: float = DEADLINE_SECONDS,
        memory_limit: int = MEMORY_LIMIT,
    ) -> None:
        self._slots = asyncio.Semaphore(size)
        self._deadline = deadline
        self._memory_limit = memory_limit
        self._children: set[_Child] = set()
        self._idle: list[_Child] = []
        self._closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        self._closed = True
        await asyncio.gather(*map(self._discard, self._children))

    async def warm_up(self) -> None:
        """Start one child early, since starting it takes longer than reading most logs."""
        with suppress(ReadError):  # The first real read will report the error.
            await self.read(no_log())

    async def read(
        self,
        chunks: AsyncIterator[bytes],
        *,
        signatures: Sequence[CustomSignature] = (),
        failed: bool | None = None,
        trailer: Sequence[str] = (),
    ) -> Reading:
        """Read a job's log, as `read_log` does."""
        request = Request(signatures=tuple(signatures), failed=failed, trailer=tuple(trailer))
        return await self.perform(request, chunks)

    async def read_report(
        self, chunks: AsyncIterator[bytes], *, signatures: Sequence[CustomSignature] = ()
    ) -> Reading:
        """Read a JUnit or compute-sanitizer XML report, or a zip that holds some."""
        return await self.perform(Request(is_report=True, signatures=tuple(signatures)), chunks)

    async def perform(self, request: Request, chunks: AsyncIterator[bytes]) -> Reading:
        try:
            async with self._slots:
                first = await anext(chunks, b"")  # A missing log fails before a child starts.
                child = await self._take()
                try:
                    reading = await child.read(request, first, chunks, self._deadline)
                except BaseException:
                    await self._discard(child)
                    raise
                self._idle.append(child)
                return reading
        finally:
            if isinstance(chunks, AsyncGenerator):
                await chunks.aclose()  # This frees the connection of an unfinished download.

    async def _take(self) -> "_Child":
        while self._idle:
            child = self._idle.pop()
            if child.is_alive:
                return child
            await self._discard(child)
        child = await _Child.start(self._memory_limit)
        if self._closed:
            await child.stop()
            raise ReadError("the readers have been shut down")
        self._children.add(child)
        return child

    async def _discard(self, child: "_Child") -> None:
        await child.stop()
        self._children.discard(child)


class _Child:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin
        assert process.stdout
        self._process = process
        self._input = process.stdin
        self._output = process.stdout
        self._seconds_left = 0.0

    @classmethod
    async def start(cls, memory_limit: int) -> Self:
        environment = {key: text for key, text in os.environ.items() if key.startswith(_INHERITED)}
        try:
            process = await asyncio.create_subprocess_exec(
                # With -P, a `bot` folder in the working directory is not taken for this package.
                *(sys.executable, "-P", "-m", "bot.reading.worker"),
                *(str(os.getpid()), str(memory_limit)),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                limit=_OUTPUT_BUFFER,
                env=environment | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C goes only to the parent, which may finish reads.
            )
        except OSError as error:
            raise ReadError(f"the reader could not be started: {error.strerror}") from error
        return cls(process)

    @property
    def is_alive(self) -> bool:
        return self._process.returncode is None

    async def stop(self) -> None:
        with suppress(ProcessLookupError):
            self._process.kill()
        self._input.close()
        await self._process.wait()

    async def read(
        self, request: Request, first: bytes, rest: AsyncIterator[bytes], deadline: float
    ) -> Reading:
        self._seconds_left = deadline
        answer = asyncio.create_task(self._receive())
        try:
            await self._send(pickle.dumps(request))
            chunk: bytes | None = first
            # The answer comes early if the log is past a limit, or the child has died.
            while chunk is not None and not answer.done():
                for start in range(0, len(chunk), CHUNK_BYTES):
                    await self._send(chunk[start : start + CHUNK_BYTES])
                await asyncio.sleep(0)  # Let other tasks run, since this loop may never block.
                chunk = await anext(rest, None)
            await self._send(b"")
            result = await self._in_time(answer)
        finally:
            answer.cancel()
        if isinstance(result, ReadError):
            raise result
        return result

    async def _send(self, payload: bytes) -> None:
        if not self._input.is_closing():
            with suppress(ConnectionError):  # `_receive` reports that the child has died.
                self._input.write(with_length(payload))
                await self._in_time(self._input.drain())

    async def _receive(self) -> Reading | ReadError:
        passed: set[str] = set()
        findings: list[Finding] = []
        try:
            while True:
                header = await self._output.readexactly(LENGTH.size)
                match pickle.loads(await self._output.readexactly(*LENGTH.unpack(header))):
                    case Reading() as reading:
                        return replace(reading, passed=frozenset(passed), findings=tuple(findings))
                    case ReadError() as error:
                        return error
                    case tuple() as batch:
                        findings += batch
                    case names:
                        passed.update(names)
        except asyncio.IncompleteReadError:
            return ReadError(f"the reader died with status {await self._process.wait()}")

    async def _in_time(self, step: Awaitable[_T]) -> _T:
        started = time.monotonic()
        try:
            async with asyncio.timeout(self._seconds_left):
                return await step
        except TimeoutError:
            raise ReadError("reading it took too long; a slow signature can cause that") from None
        finally:
            self._seconds_left -= time.monotonic() - started
