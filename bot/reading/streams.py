"""Streams of bytes: chunked, unpacked and recoded, but never held whole."""

import codecs
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import IO

CHUNK_BYTES = 1 << 20
"""Large enough that the work per chunk is lost in the scan, small enough to stay in cache."""
HEAD_BYTES = 4096
"""Enough to tell what a file is, past a licence in a comment."""
ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
"""The second starts a zip with nothing in it."""

_XML = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*+<(?:\?xml|!--|(?:!DOCTYPE\s+)?(?:testsuite|ComputeSanitizerOutput))"
)


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, CHUNK_BYTES), b"")


def batched(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Small pieces joined into chunks."""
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
    """The first chunk, and the whole stream again."""
    rest = iter(chunks)
    first = next(rest, b"")
    return first, chain([first], rest)


def as_utf8(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Recode what PowerShell saves, UTF-16 with a byte order mark. The rest passes as it is."""
    first, chunks = peek(chunks)
    if not first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return chunks
    return (text.encode() for text in codecs.iterdecode(chunks, "utf-16", errors="replace"))


def is_xml(head: bytes) -> bool:
    """Whether a file that starts with these bytes is XML, rather than a log."""
    return bool(_XML.match(next(as_utf8([head[:HEAD_BYTES]]), b"")))
