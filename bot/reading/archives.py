"""Lists the files in a zip or a tar file, within limits."""

import io
import posixpath
import stat
import tarfile
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Self
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from bot.reading import members
from bot.reading.errors import ArchiveError, ReadError
from bot.reading.members import Member, too_many_entries, unreadable
from bot.reading.streams import CHUNK_BYTES, chunks_of

MAX_INDEX_BYTES = 8 << 20
"""This fits the index of `MAX_ENTRIES` entries with long names."""
MAX_SPOOLED_BYTES = {"zip": 512 << 20, "tar": 2 << 30}
"""An archive that arrives as a stream is first saved to disk. A tar file is unpacked by then."""

_DAMAGE = (BadZipFile, EOFError, NotImplementedError, OSError, ValueError, zlib.error)
_TAR_DAMAGE = (tarfile.TarError, OSError, ValueError, OverflowError, IndexError, RecursionError)
_ENCRYPTED = 0x1
_DAMAGED_TAR = "the tar file is damaged or cut short"


class _ShortReads(io.FileIO):
    """Refuses a huge index or header, which the libraries would load in one read."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > MAX_INDEX_BYTES:
            raise too_many_entries()
        return super().read(size)


@contextmanager
def spooled(kind: str, chunks: Iterable[bytes], damage: list[ReadError]) -> Iterator[IO[bytes]]:
    """Save an archive to disk, as far as its limit."""
    limit = MAX_SPOOLED_BYTES[kind]
    with tempfile.TemporaryFile() as file:
        for chunk in chunks:
            if file.tell() + len(chunk) > limit:
                damage.append(ArchiveError(f"the {kind} is larger than {limit >> 20:,} MiB"))
                break
            file.write(chunk)
        file.flush()
        yield file


def members_of(kind: str, file: IO[bytes], damage: list[ReadError]) -> list[Member]:
    """List the files of a "zip" or a "tar". Whatever ends the list early is added to `damage`."""
    guarded = _ShortReads(file.fileno(), closefd=False)
    guarded.seek(0)
    found: list[Member] = []
    try:
        found.extend(_in_zip(guarded) if kind == "zip" else _in_tar(guarded))
    except ArchiveError as error:
        damage.append(error)
    return found


def _in_zip(file: _ShortReads) -> Iterator[Member]:
    try:
        archive = ZipFile(file)
    except _DAMAGE:
        raise ArchiveError("the zip is damaged or cut short") from None
    if len(archive.infolist()) > members.MAX_ENTRIES:
        raise too_many_entries()
    for entry in archive.infolist():
        name = entry.filename.replace("\\", "/")  # PowerShell 5 writes backslashes.
        if stat.S_ISLNK(entry.external_attr >> 16):
            yield from _link(name, next(_unzip(archive, entry), b"").decode(errors="replace"))
        elif not name.endswith("/"):
            yield Member(name, entry.file_size, partial(_unzip, archive, entry))


def _unzip(archive: ZipFile, entry: ZipInfo) -> Iterator[bytes]:
    # `ZipFile` inflates the other methods with no bound on memory.
    if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) or entry.flag_bits & _ENCRYPTED:
        raise ArchiveError(
            f"{entry.filename} is encrypted, or packed by another method than deflate"
        )
    try:
        with archive.open(entry) as file:
            yield from chunks_of(file)
    except _DAMAGE:
        raise ArchiveError(f"{entry.filename} is damaged in the zip") from None


class _CheckedHeader(tarfile.TarInfo):
    """Refuses a damaged or missing header, which `tarfile` would take for the archive's end."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise ArchiveError(_DAMAGED_TAR) from None


def _in_tar(file: _ShortReads) -> Iterator[Member]:
    index_bytes = 0
    try:
        archive = tarfile.TarFile(fileobj=file, tarinfo=_CheckedHeader, errors="replace")
        for count, entry in enumerate(archive, start=1):
            index_bytes += len(entry.name) + sum(map(len, entry.pax_headers.values()))
            index_bytes += len(entry.linkname) + 16 * len(entry.sparse or ())
            if count > members.MAX_ENTRIES or index_bytes > MAX_INDEX_BYTES:
                raise too_many_entries()
            name = posixpath.normpath(entry.name).lstrip("/")
            if entry.isfile():
                yield Member(name, max(entry.size, 0), partial(_untar, archive, file, entry))
            elif entry.issym():
                yield from _link(name, entry.linkname)
            elif not (entry.isdir() or entry.islnk()):  # A hard link repeats an earlier file.
                yield unreadable(name, "it is not a regular file")
    except _TAR_DAMAGE:
        raise ArchiveError(_DAMAGED_TAR) from None
    if any(chunk.strip(b"\0") for chunk in chunks_of(file)):
        raise ArchiveError("the tar file has more data after its end")


def _untar(archive: tarfile.TarFile, file: _ShortReads, entry: tarfile.TarInfo) -> Iterator[bytes]:
    # `tarfile` drops a whole read that meets the end of a cut file, so stop just before the end.
    present = file.seek(0, io.SEEK_END) - entry.offset_data
    left = entry.size if entry.sparse else min(entry.size, present)
    try:
        content = archive.extractfile(entry)
        assert isinstance(content, io.BufferedReader)
        while left > 0 and (chunk := content.raw.read(min(left, CHUNK_BYTES))):
            left -= len(chunk)
            yield chunk
    except _TAR_DAMAGE:
        raise ArchiveError(_DAMAGED_TAR) from None
    if entry.size > present and not entry.sparse:
        raise ArchiveError(_DAMAGED_TAR)


def _link(name: str, target: str) -> Iterator[Member]:
    """Report a link that leads out. What any other link leads to is read under its own name."""
    path = posixpath.normpath(posixpath.join(posixpath.dirname(name), target))
    if path.partition("/")[0] in ("", ".."):
        yield unreadable(name, "it is a link that leads out of the archive")
