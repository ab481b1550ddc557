"""Unpacks gzip, bzip2, xz and zstd as a stream, in bounded memory."""

import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from io import RawIOBase
from typing import Protocol

from bot.reading.errors import ReadError
from bot.reading.streams import CHUNK_BYTES

MAX_WINDOW_BYTES = 128 << 20
"""This fits `xz -9` and `zstd --long`. It is zstd's own default limit."""

_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))|(?P<xz>\xfd7zXZ\0)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
)


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


def compression_of(head: bytes) -> str | None:
    found = _MAGIC.match(head)
    return found.lastgroup if found else None


def decompressed(compression: str, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Yield all that can be unpacked, and then raise `ReadError` if there was more."""
    pieces, errors = _LIBRARIES[compression](chunks)
    errors = (EOFError, OSError, *errors)
    try:
        yield from filter(None, pieces)
    except errors as error:
        if "memory" in str(error).lower():
            problem = f"takes more than {MAX_WINDOW_BYTES >> 20} MiB of memory to unpack"
        else:
            problem = "is damaged or cut short"
        raise ReadError(f"the {compression} file {problem}") from None


# Each library is imported when it is needed, since most logs are plain.
_Unpacking = tuple[Iterator[bytes], tuple[type[Exception], ...]]


def _gzip(chunks: Iterator[bytes]) -> _Unpacking:
    import gzip
    import zlib

    # Unlike `read1`, `read` would drop what it had unpacked when it met the damage.
    file = gzip.GzipFile(fileobj=_File(chunks))
    return iter(partial(file.read1, CHUNK_BYTES), b""), (zlib.error,)


def _bzip2(chunks: Iterator[bytes]) -> _Unpacking:
    import bz2

    return _streams(bz2.BZ2Decompressor, chunks), ()


def _xz(chunks: Iterator[bytes]) -> _Unpacking:
    import lzma

    begin = partial(lzma.LZMADecompressor, memlimit=MAX_WINDOW_BYTES)
    return _streams(begin, chunks), (lzma.LZMAError,)


def _zstd(chunks: Iterator[bytes]) -> _Unpacking:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    return _streams(zstd.ZstdDecompressor, chunks), (zstd.ZstdError,)


_LIBRARIES = {"gzip": _gzip, "bzip2": _bzip2, "xz": _xz, "zstd": _zstd}


def _streams(begin: Callable[[], _Decompressor], chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Unpack streams that follow one another. `BZ2File` and `LZMAFile` hide a damaged later one."""
    stream = begin()
    file = _File(chunks)
    while data := file.read(1 << 14):  # Small pieces keep `unused_data` cheap to copy.
        while data or not (stream.eof or stream.needs_input):
            if stream.eof:
                if not (data := data.lstrip(b"\0")):  # Zeros may pad a stream.
                    break
                stream = begin()
            yield stream.decompress(data, CHUNK_BYTES)
            data = stream.unused_data if stream.eof else b""
    if not stream.eof:
        raise EOFError


class _File(RawIOBase):
    """Makes a stream of chunks look like a file."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._left = memoryview(b"")

    def read(self, size: int = CHUNK_BYTES, /) -> bytes:
        data = bytes(self._take(size))
        while len(data) < size and (more := self._take(size - len(data))):
            data += more
        return data

    def _take(self, size: int) -> memoryview:
        left = self._left or memoryview(next(self._chunks, b""))
        self._left = left[size:]
        return left[:size]
