"""Streams an XML report as its records, one in memory at a time."""

import re
from collections.abc import Iterable, Iterator, Mapping
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from bot.reading.errors import ReadError
from bot.reading.streams import decoded

MAX_XML_BYTES = 256 << 20
"""A report of a million tests is about half this size."""
MAX_RECORD_CHARS = 32 << 20
"""A record is one test with all of its output, or one sanitizer report."""
MAX_RECORD_ELEMENTS = 100_000
"""A frame of a backtrace takes six elements, and a failed assertion takes one."""
MAX_DEPTH = 64

# Test runners copy colour codes and NULs from a test's output, though XML forbids them. Joined
# into one alternation, these patterns would be several times slower.
_COLOUR = r"\[[0-9;]*+[A-Za-z]"
_FORBIDDEN = (
    re.compile(rf"&#(?:[0-8]|1[124-9]|2\d|3[01]|x0*[0-8bcefBCEF]|x0*1[\da-fA-F]);(?:{_COLOUR})?"),
    re.compile(rf"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff](?:(?<=\x1b){_COLOUR})?"),
    re.compile(rf"#x1B{_COLOUR}"),  # pytest spells the escape character this way.
)
_MAX_FORBIDDEN_CHARS = 32
_CONTAINERS = frozenset({"testsuites", "testsuite"})


def records(chunks: Iterable[bytes], containers: Mapping[str, frozenset[str]]) -> Iterator[Element]:
    """Yield the root and each suite as they open, empty, and then each of their children whole.

    `containers` has the names of the suites under each root that is not JUnit's.
    """
    target = _Target(containers)
    parser = DefusedXMLParser(target=target, forbid_dtd=False)  # Entities stay forbidden.
    pending = 0
    try:
        for text in _legal_text(chunks):
            parser.feed(text)
            pending = 0 if target.ready else pending + len(text)
            if pending > MAX_RECORD_CHARS:
                raise ReadError(f"one record of the XML is over {MAX_RECORD_CHARS >> 20} MiB")
            yield from target.take()
        parser.close()
    except DefusedXmlException:
        raise ReadError("the XML declares entities, which no report needs") from None
    except ParseError as error:
        yield from target.take()
        raise ReadError(f"the XML is damaged or cut short ({error})") from None
    yield from target.take()


def _legal_text(chunks: Iterable[bytes]) -> Iterator[str]:
    held, size, started = "", 0, False
    for text in decoded(chunks):
        size += len(text)
        if size > MAX_XML_BYTES:
            raise ReadError(f"the XML is larger than {MAX_XML_BYTES >> 20} MiB")
        text = held + text if started else text.lstrip()  # XML allows no leading space.
        started = started or bool(text)
        reference = text.rfind("&", -_MAX_FORBIDDEN_CHARS)  # It may end in the next chunk.
        text, held = (text, "") if reference < 0 else (text[:reference], text[reference:])
        yield _without_forbidden(text)
    yield _without_forbidden(held)


def _without_forbidden(text: str) -> str:
    for pattern in _FORBIDDEN:
        text = pattern.sub("", text)
    return text


class _Target:
    """Builds records from the XML parser's events."""

    def __init__(self, containers: Mapping[str, frozenset[str]]) -> None:
        self.ready: list[Element] = []
        self._containers_by_root = containers
        self._containers = _CONTAINERS
        self._record = TreeBuilder()
        self._depth = 0
        self._record_depth = 0
        self._elements = 0

    def take(self) -> list[Element]:
        ready, self.ready = self.ready, []
        return ready

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = _local(tag)
        self._depth += 1
        self._elements += 1
        if self._depth > MAX_DEPTH or self._elements > MAX_RECORD_ELEMENTS:
            raise ReadError("the XML is nested too deeply, or one record has too many elements")
        if self._depth == 1:
            self._containers = self._containers_by_root.get(tag, _CONTAINERS)
        if not self._record_depth and (self._depth == 1 or tag in self._containers):
            self._finish(Element(tag, attributes))
        else:
            self._record_depth += 1
            self._record.start(tag, attributes)

    def data(self, text: str) -> None:
        if self._record_depth:
            self._record.data(text)

    def end(self, tag: str) -> None:
        self._depth -= 1
        if self._record_depth:
            self._record_depth -= 1
            element = self._record.end(_local(tag))
            if not self._record_depth:
                self._finish(element)

    def _finish(self, element: Element) -> None:
        self.ready.append(element)
        self._record, self._elements = TreeBuilder(), 0


def _local(tag: str) -> str:
    return tag.rpartition("}")[2]
