"""Reads XML reports of tests and of compute-sanitizer, alone or in an artifact.

Each report is written out again as the text that its tool prints, and that goes to the log reader.
So there is one set of parsers, and a bug has one fingerprint wherever it is found.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from tempfile import TemporaryFile

from bot.logs.reader import read_log
from bot.logs.secrets import redact
from bot.models.findings import Reading
from bot.models.signatures import CustomSignature
from bot.reading import other_reports
from bot.reading.errors import ReadError
from bot.reading.files import Content, Unread, reports_in
from bot.reading.junit import ReportedResult, junit_lines
from bot.reading.readings import with_unread
from bot.reading.sanitizer_xml import sanitizer_lines
from bot.reading.streams import batched, chunks_of, until_damage
from bot.reading.xml_records import MAX_XML_BYTES, records

MAX_NOTES = 5
"""An artifact may hold hundreds of reports that one full disk cut short."""


def read_report(
    chunks: Iterable[bytes],
    *,
    signatures: Sequence[CustomSignature] = (),
    failed: bool | None = None,
    list_passed: bool = True,
) -> Reading:
    """Read an XML report or an archive of them. An archive with no report gives an empty reading.

    Damage or a passed limit is a `ReadError`, unless the readable part shows a cause. With
    `failed` False, only what counts in a green job is a cause.
    """
    reports = _Reports()
    with TemporaryFile() as text:  # Whether any test failed is known only at the end.
        text.writelines(batched(f"{line}\n".encode() for line in reports.lines(iter(chunks))))

        def read(failed: bool | None) -> Reading:
            text.seek(0)
            return read_log(
                chunks_of(text), signatures=signatures, failed=failed, list_passed=list_passed
            )

        may_have_failed = reports.result.failed or reports.from_sanitizer
        reading = read(None if may_have_failed and failed is not False else False)
        unexplained = reports.result.failed and not reading.causes
        if unexplained and failed is not False and not reports.problems:
            reading = read(True)
    if reports.problems and not reading.causes:
        raise ReadError(redact(reports.problems[0]))
    for problem in reports.problems[:MAX_NOTES]:
        reading = with_unread(reading, redact(f"Only a part could be read: {problem}."))
    findings = [replace(finding, log_line=None) for finding in reading.findings]
    if not reports.result.ran_on_jvm:  # An unknown runner's tests are written as Maven's.
        findings = [
            replace(each, reproduce=None, reproduce_note=None, invocation=None)
            if "mvn" in (each.reproduce or "").split()
            else each
            for each in findings
        ]
    # CTest cuts a passing test's output short, which is harmless.
    return replace(reading, findings=tuple(findings), ends_early=False)


class _Reports:
    """Writes reports as lines, and notes what they say of the run and what could not be read."""

    def __init__(self) -> None:
        self.result = ReportedResult()
        self.from_sanitizer = False
        self.problems: list[str] = []

    def lines(self, chunks: Iterator[bytes]) -> Iterator[str]:
        for found in reports_in(chunks, max_bytes=MAX_XML_BYTES):
            problems = []
            if isinstance(found, Unread):
                problems.append(found.reason)
            elif isinstance(found, Content):
                damage: list[ReadError] = []
                yield from self._report(found.chunks, damage)
                problems += map(str, [*found.damage, *damage][:1])
            where = f"{found.name.removeprefix(':')}: " if found.name else ""
            self.problems += [where + problem for problem in problems]

    def _report(self, chunks: Iterator[bytes], damage: list[ReadError]) -> Iterator[str]:
        elements = until_damage(records(chunks, other_reports.CONTAINERS), damage)
        root = next(elements, None)
        if root is None:
            return
        if root.tag == "ComputeSanitizerOutput":
            self.from_sanitizer = True
            yield from sanitizer_lines(elements)
        elif root.tag in ("testsuites", "testsuite"):
            yield from junit_lines(root, elements, self.result)
        elif root.tag in other_reports.CONTAINERS:
            yield from junit_lines(root, other_reports.as_junit(root, elements), self.result)
        else:
            damage.append(ReadError(f"<{root.tag[:40]}> is not a format that Warpwatch reads"))
