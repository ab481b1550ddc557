"""Converts the reports of NUnit, xUnit.net, Visual Studio (TRX) and TestNG to JUnit's records."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement

CONTAINERS = {
    "test-run": frozenset({"test-suite"}),
    "test-results": frozenset({"test-suite", "results"}),
    "assemblies": frozenset({"assembly", "collection", "errors"}),
    "TestRun": frozenset({"Results", "TestDefinitions", "TestEntries"}),
    "testng-results": frozenset({"suite", "test"}),
}
"""For each format's root, the elements that only group tests."""

_FAILED = frozenset({"fail", "failed", "failure", "error", "timeout", "aborted", "notrunnable"})
_RESULT_ATTRIBUTES = ("result", "outcome", "status")
_TESTS = frozenset({"test-case", "test", "UnitTestResult"})


def as_junit(root: Element, records: Iterator[Element]) -> Iterator[Element]:
    """Yield each failed test, and a failed suite wherever a group of tests says that it failed."""
    yield from _suite(root)
    for record in records:
        if record.tag == "class":
            for method in filter(_failed, record.iterfind("test-method")):
                yield _case(f"{record.get('name', '')}.{method.get('name', '')}", method)
        elif record.tag in _TESTS and _failed(record):
            names = (record.get(key) for key in ("fullname", "testName", "name"))
            yield _case(next(filter(None, names), "test"), record)
        elif record.tag == "error":  # xUnit.net reports a fixture's failure apart from its tests.
            yield _case(record.get("name") or "fixture", record)
        else:
            yield from _suite(record)


def _failed(element: Element) -> bool:
    results = (element.get(name, "").partition("(")[0].lower() for name in _RESULT_ATTRIBUTES)
    return not _FAILED.isdisjoint(results)


def _suite(element: Element) -> Iterator[Element]:
    counts = (element.get(name, "0") for name in ("failed", "failures", "errors"))
    if _failed(element) or any(count != "0" for count in counts):
        yield Element("testsuite", failures="1")


def _case(name: str, test: Element) -> Element:
    case = Element("testcase", name=name)
    failure = SubElement(case, "failure", message=_first(test, "message", "Message"))
    failure.text = _first(test, "stack-trace", "StackTrace", "full-stacktrace")
    for element in test.iter():
        if exception := element.get("exception-type") or element.get("class"):
            failure.set("type", exception)
    SubElement(case, "system-out").text = _first(test, "output", "StdOut")
    SubElement(case, "system-err").text = _first(test, "StdErr")
    return case


def _first(element: Element, *tags: str) -> str:
    return next(filter(None, (element.findtext(f".//{tag}") for tag in tags)), "")
