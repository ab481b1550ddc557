"""Reads JUnit and compute-sanitizer XML, alone or in a zip.

Each report is written out again as the text that its tool prints, and that goes to the log reader.
So there is one set of parsers, and a bug has one fingerprint wherever it is found.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from xml.etree.ElementTree import Element
from zipfile import ZipFile, ZipInfo

from bot.logs.reader import read_log
from bot.logs.secrets import redact
from bot.models.findings import Reading
from bot.models.signatures import CustomSignature
from bot.reading import archives
from bot.reading.errors import ReadError
from bot.reading.junit import junit_lines
from bot.reading.sanitizer_xml import sanitizer_lines
from bot.reading.streams import HEAD_BYTES, ZIP_MAGIC, batched, is_xml, peek
from bot.reading.xml_records import MAX_XML_BYTES, DamagedError, records

MAX_NOTES = 5
"""An artifact may hold hundreds of reports that one full disk cut short."""

_WRITERS: dict[str, Callable[[Element, Iterator[Element]], Iterator[str]]] = {
    "testsuites": junit_lines,
    "testsuite": junit_lines,
    "ComputeSanitizerOutput": sanitizer_lines,
}


def read_report(chunks: Iterable[bytes], *, signatures: Sequence[CustomSignature] = ()) -> Reading:
    """Read an XML report or a zip of them. A zip with no report gives an empty reading.

    Damage or a passed limit is a `ReadError`, unless the readable part shows a cause.
    """
    head, chunks = peek(batched(chunks))
    problems: list[str] = []
    lines = _zip_lines(chunks, problems) if head.startswith(ZIP_MAGIC) else _lines(chunks, problems)
    text = batched(f"{line}\n".encode() for line in lines)
    reading = read_log(text, signatures=signatures)
    if problems and not reading.causes:
        raise ReadError(redact(problems[0]))
    notes = [redact(f"Only a part could be read: {problem}.") for problem in problems[:MAX_NOTES]]
    return replace(
        reading,
        findings=tuple(replace(finding, log_line=None) for finding in reading.findings),
        ends_early=False,  # CTest cuts a passing test's output short, which is harmless.
        partial=reading.partial or bool(problems),
        notes=(*reading.notes, *notes),
    )


def may_be_report(archive: ZipFile, entry: ZipInfo) -> bool:
    """Whether an entry may be a report. An unreadable one counts, so that its error is shown."""
    if not entry.filename.lower().endswith(".xml"):
        return False
    try:
        head = next(archives.unpack(archive, entry), b"")[:HEAD_BYTES]
        return is_xml(head) and next(records([head])).tag in _WRITERS
    except DamagedError:
        return False
    except ReadError:
        return True


def _zip_lines(chunks: Iterable[bytes], problems: list[str]) -> Iterator[str]:
    with archives.spooled(chunks) as file:
        archive = archives.open_zip(file)
        entries = [entry for entry in archives.files_in(archive) if may_be_report(archive, entry)]
        archives.check_unpacked_size(entries, MAX_XML_BYTES)
        for entry in entries:
            in_entry: list[str] = []
            yield from _lines(archives.unpack(archive, entry), in_entry)
            problems += [f"{entry.filename}: {problem}" for problem in in_entry]


def _lines(chunks: Iterable[bytes], problems: list[str]) -> Iterator[str]:
    elements = _until_damage(records(chunks), problems)
    root = next(elements, None)
    if root is not None and root.tag in _WRITERS:
        yield from _WRITERS[root.tag](root, elements)
    elif root is not None:
        problems.append(f"<{root.tag[:40]}> is neither a JUnit nor a compute-sanitizer report")


def _until_damage(elements: Iterator[Element], problems: list[str]) -> Iterator[Element]:
    try:
        yield from elements
    except ReadError as error:
        problems.append(str(error))
