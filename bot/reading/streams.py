"""Streams of bytes: chunked, unpacked and recoded, but never held whole."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import IO

import webencodings

CHUNK_BYTES = 1 << 20
"""A chunk is large enough to hide its overhead, and small enough to stay in the cache."""
HEAD_BYTES = 4096
"""This is enough to tell what a file is, even after a licence in a comment."""
ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
"""The second prefix starts an empty zip."""

_XML = re.compile(r"\ufeff?\s*+<(?:\?xml|!--|(?:!DOCTYPE\s+)?(?:testsuite|ComputeSanitizerOutput))")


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
    _, encoding = webencodings.decode(head[:HEAD_BYTES], "utf-8")
    return chunks if encoding.name == "utf-8" else map(str.encode, decoded(chunks))


def is_xml(head: bytes) -> bool:
    """Whether a file that starts with these bytes is XML, rather than a log."""
    return bool(_XML.match("".join(decoded([head[:HEAD_BYTES]]))))
