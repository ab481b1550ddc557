"""Streams of bytes: chunked, unpacked and recoded, but never held whole."""

import sys
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import IO, TypeVar

import webencodings

from bot.reading.errors import ReadError

CHUNK_BYTES = 1 << 20
"""A chunk is large enough to hide its overhead, and small enough to stay in the cache."""
STDIN = "-"

_T = TypeVar("_T")


def open_source(source: str) -> IO[bytes]:
    is_stdin = source == STDIN
    return open(sys.stdin.fileno() if is_stdin else source, "rb", closefd=not is_stdin)


def chunks_at(source: str) -> Iterator[bytes]:
    """Stream a file or standard input."""
    try:
        with open_source(source) as file:
            yield from chunks_of(file)
    except OSError as error:
        raise ReadError(error.strerror or str(error)) from None


def until_damage(stream: Iterator[_T], damage: list[ReadError]) -> Iterator[_T]:
    """Yield what comes before a `ReadError`, and add the error to `damage`."""
    try:
        yield from stream
    except ReadError as error:
        damage.append(error)


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, CHUNK_BYTES), b"")


def batched(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Join small pieces into chunks."""
    held: list[bytes] = []
    size = 0
    for piece in pieces:
        held.append(piece)
        size += len(piece)
        if size >= CHUNK_BYTES:
            yield b"".join(held)
            held, size = [], 0
    if held:
        yield b"".join(held)


def peek(chunks: Iterable[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Return the first chunk, and an iterator over the whole stream."""
    rest = iter(chunks)
    first = next(rest, b"")
    return first, chain([first], rest)


def decoded(chunks: Iterable[bytes]) -> Iterator[str]:
    """Decode as UTF-8, or as a byte order mark says: PowerShell saves UTF-16."""
    text: Iterator[str] = webencodings.iter_decode(chunks, "utf-8", errors="replace")[0]
    return text


def as_utf8(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Recode to UTF-8. UTF-8 passes through, since decoding it can double the time of a read."""
    head, chunks = peek(chunks)
    _, encoding = webencodings.decode(head[:4], "utf-8")
    return chunks if encoding.name == "utf-8" else map(str.encode, decoded(chunks))
