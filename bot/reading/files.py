"""Opens a file or standard input, and finds the logs and reports in it by their content."""

import gzip
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from io import BufferedReader
from itertools import chain
from pathlib import PurePosixPath
from typing import IO
from zipfile import ZipFile, ZipInfo

from bot.reading import archives
from bot.reading.errors import ReadError
from bot.reading.run_zip import job_logs
from bot.reading.streams import CHUNK_BYTES, ZIP_MAGIC, batched, chunks_of, is_xml, peek

STDIN = "-"
LOG_SUFFIXES = (".log", ".txt", ".out", ".err")

_GZIP_MAGIC = b"\x1f\x8b"
_OTHER_PACKING = {b"\xfd7zXZ\0": "xz", b"\x28\xb5\x2f\xfd": "zstd", b"BZh91AY&SY": "bzip2"}


@dataclass(frozen=True)
class Content:
    """One log or report. Read it before asking for the next."""

    name: str
    chunks: Iterator[bytes]
    is_report: bool = False
    damage: list[str] = field(default_factory=list)
    """Once `chunks` is exhausted, this says why it ended early, if it did."""


def contents(source: str) -> Iterator[Content]:
    """Yield each log and report in a source. This and their chunks raise only `ReadError`."""
    try:
        with ExitStack() as stack:
            file = stack.enter_context(_open(source))
            magic = file.peek(len(ZIP_MAGIC[0]))
            if not magic.startswith(ZIP_MAGIC):
                yield _single(source, file, magic)
            elif file.seekable():
                yield from _in_zip(source, file)
            else:
                yield from _in_zip(source, stack.enter_context(archives.spooled(chunks_of(file))))
    except OSError as error:
        raise ReadError(error.strerror or str(error)) from None


def _open(source: str) -> BufferedReader:
    is_stdin = source == STDIN
    return open(sys.stdin.fileno() if is_stdin else source, "rb", closefd=not is_stdin)


def _single(source: str, file: IO[bytes], magic: bytes) -> Content:
    for start, packing in _OTHER_PACKING.items():
        if magic.startswith(start):
            raise ReadError(f"it is packed with {packing}: unpack it, or pipe it in")
    damage: list[str] = []
    stream = batched(_gunzip(file, damage)) if magic.startswith(_GZIP_MAGIC) else _read(file)
    head, chunks = peek(stream)
    never_written = not head and source.lower().endswith(".xml")
    return Content(source, chunks, is_xml(head) or never_written, damage)


def _read(file: IO[bytes]) -> Iterator[bytes]:
    try:
        yield from chunks_of(file)
    except OSError as error:
        raise ReadError(error.strerror or str(error)) from None


def _gunzip(file: IO[bytes], damage: list[str]) -> Iterator[bytes]:
    try:
        # Unlike `read1`, `read` would drop what it had unpacked when it met the damage.
        yield from iter(partial(gzip.GzipFile(fileobj=file).read1, CHUNK_BYTES), b"")
    except (EOFError, OSError, zlib.error):
        damage.append("the gzip file is damaged or cut short")


def _in_zip(source: str, file: IO[bytes]) -> Iterator[Content]:
    from bot.reading.reports import may_be_report  # Most runs need no XML parser.

    archive = archives.open_zip(file)
    entries = archives.files_in(archive)
    logs = job_logs(entries) or [
        (entry.filename, [entry]) for entry in entries if _suffix(entry) in LOG_SUFFIXES
    ]
    xml = [entry for entry in entries if _suffix(entry) == ".xml"]
    wanted = chain(xml, *(parts for _, parts in logs))
    archives.check_unpacked_size(wanted, archives.MAX_UNPACKED_BYTES)
    reports = [entry for entry in xml if may_be_report(archive, entry)]
    if not logs and not reports:
        raise ReadError("the zip holds no log and no test report")
    for name, parts in logs:
        yield Content(f"{source}:{name}", _joined(archive, parts))
    for entry in reports:
        yield Content(f"{source}:{entry.filename}", archives.unpack(archive, entry), is_report=True)


def _joined(archive: ZipFile, parts: list[ZipInfo]) -> Iterator[bytes]:
    last = b"\n"
    for part in parts:
        if not last.endswith(b"\n"):
            yield b"\n"
        for last in archives.unpack(archive, part):
            yield last


def _suffix(entry: ZipInfo) -> str:
    return PurePosixPath(entry.filename).suffix.lower()
