"""Zip files, opened within limits."""

import io
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from bot.reading.errors import ReadError
from bot.reading.streams import chunks_of

MAX_ENTRIES = 20_000
"""This fits a run of 256 jobs, GitHub's largest matrix, with a file for each of 70 steps."""
MAX_INDEX_BYTES = 8 << 20
"""This fits the index of `MAX_ENTRIES` entries with long names."""
MAX_UNPACKED_BYTES = 8 << 30
"""Only the entries that are read count. The logs of a large run come to a tenth of this."""
MAX_SPOOLED_BYTES = 512 << 20
"""A zip is read from its end, so one that arrives as a stream is first saved to disk."""

_DAMAGE = (BadZipFile, EOFError, NotImplementedError, OSError, ValueError, zlib.error)
_ENCRYPTED = 0x1


class _ShortReads(io.FileIO):
    """Refuses a huge index, which `ZipFile` would load in one read before we can count entries."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > MAX_INDEX_BYTES:
            raise _too_many_entries()
        return super().read(size)


@contextmanager
def spooled(chunks: Iterable[bytes]) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as file:
        for chunk in chunks:
            if file.tell() + len(chunk) > MAX_SPOOLED_BYTES:
                raise ReadError(f"the zip is larger than {MAX_SPOOLED_BYTES >> 20} MiB")
            file.write(chunk)
        file.flush()
        yield file


def open_zip(file: IO[bytes]) -> ZipFile:
    try:
        archive = ZipFile(_ShortReads(file.fileno(), closefd=False))
    except _DAMAGE:
        raise ReadError("the zip is damaged or cut short") from None
    if len(archive.infolist()) > MAX_ENTRIES:
        raise _too_many_entries()
    return archive


def files_in(archive: ZipFile) -> list[ZipInfo]:
    """List a zip's entries, without folders and the metadata that macOS adds."""
    return [
        entry for entry in archive.infolist() if not entry.filename.endswith("/")
        and not entry.filename.startswith("__MACOSX/")
    ]  # fmt: skip


def check_unpacked_size(entries: Iterable[ZipInfo], limit: int) -> None:
    """Refuse entries that unpack past the limit. `ZipFile` enforces the sizes that they declare."""
    if sum(entry.file_size for entry in entries) > limit:
        raise ReadError(f"the zip unpacks to more than {limit >> 20:,} MiB")


def unpack(archive: ZipFile, entry: ZipInfo) -> Iterator[bytes]:
    # `ZipFile` inflates the other methods with no bound on memory.
    if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) or entry.flag_bits & _ENCRYPTED:
        raise ReadError(f"{entry.filename} is encrypted, or packed by another method than deflate")
    try:
        with archive.open(entry) as file:
            yield from chunks_of(file)
    except _DAMAGE:
        raise ReadError(f"{entry.filename} is damaged in the zip") from None


def _too_many_entries() -> ReadError:
    return ReadError(f"the zip has more than {MAX_ENTRIES:,} entries")
