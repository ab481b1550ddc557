"""Writes a JUnit report as the console output of the runner that made it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from tempfile import TemporaryFile
from xml.etree.ElementTree import Element

_PYTHON_TEST_MODULE = re.compile(r"(?:^|\.)test_|_test(?:\.|$)")
_CTEST_SIGNAL = re.compile(r"SEGFAULT|ILLEGAL|NUMERICAL|OTHER_FAULT|Subprocess |Child |Bus |SIG")
_JVM_FRAME = re.compile(r"\.(?:java|kt|scala|groovy):\d")
_PYTEST_PHASE = re.compile(r'failed on (?:setup|teardown) with "(.*)"', re.DOTALL)
_MAX_CTEST_NUMBER = 99_999
"""The log reader does not take a larger test number for a line's prefix."""


@dataclass
class ReportedResult:
    """What reports say of their run. What their tests printed cannot change it."""

    lists_failure: bool = False
    counts_failure: bool = False
    lists_flake: bool = False
    ran_on_jvm: bool = False

    @property
    def failed(self) -> bool:
        # Some versions of Surefire count a test that passed on a rerun among the failures.
        return self.lists_failure or (self.counts_failure and not self.lists_flake)

    def add(self, record: Element) -> None:
        if record.tag in ("testsuites", "testsuite"):
            counts = (record.get(name, "").strip("0") for name in ("failures", "errors"))
            self.counts_failure |= any(count.isdecimal() for count in counts)
        elif record.tag in ("failure", "error"):
            self.lists_failure = True
        elif record.tag == "testcase" and len(record):
            flaky = any(child.tag.startswith("flaky") for child in record)
            failed = bool(_failures(record))
            self.lists_flake |= flaky
            self.lists_failure |= failed or (_is_ctest(record) and _CTest.could_not_run(record))
            if (failed or flaky) and not self.ran_on_jvm:
                self.ran_on_jvm = any(map(_JVM_FRAME.search, record.itertext()))


def junit_lines(root: Element, records: Iterator[Element], result: ReportedResult) -> Iterator[str]:
    """Yield a report's console lines. One file may join the reports of several test runners."""
    suite = root
    writer = _ConsoleWriter(root)
    result.add(root)
    for record in records:
        result.add(record)
        if record.tag in ("failure", "error"):  # The suite could not be set up or torn down.
            failure, record = record, Element("testcase", name=suite.get("name") or "suite")
            record.append(failure)
        if record.tag == "testsuite":
            suite = record
        elif record.tag in ("system-out", "system-err"):
            yield from _lines(record)
        elif record.tag == "testcase":
            kind = _writer_for(root, suite, record)
            if type(writer) is not kind:
                yield from writer.end()
                writer = kind(root)
                yield from writer.begin()
            yield from writer.case(record)
    yield from writer.end()


class _ConsoleWriter:
    def __init__(self, root: Element) -> None:
        self.root = root

    def begin(self) -> Iterator[str]:
        yield from ()

    def case(self, case: Element) -> Iterator[str]:
        yield from ()

    def end(self) -> Iterator[str]:
        yield from ()


class _GoogleTest(_ConsoleWriter):
    def begin(self) -> Iterator[str]:
        if seed := _attribute(self.root, "random_seed"):
            yield f"Note: Randomizing tests' orders with a seed of {seed} ."
        yield "[==========] Running tests."

    def case(self, case: Element) -> Iterator[str]:
        name = f"{_attribute(case, 'classname')}.{_attribute(case, 'name')}"
        yield f"[ RUN      ] {name}"
        for failure in _failures(case):
            where, *message = _lines(failure) or _message(failure) or ["unknown file"]
            yield from (f"{where}: Failure", *message)
        skipped = case.get("status") == "notrun" or case.get("result") == "skipped"
        word = "  FAILED  " if _failures(case) else "  SKIPPED " if skipped else "       OK "
        yield f"[{word}] {name} (0 ms)"


class _CTest(_ConsoleWriter):
    _number = 0

    def begin(self) -> Iterator[str]:
        yield "Test project ."

    def case(self, case: Element) -> Iterator[str]:
        name = _attribute(case, "name")
        number = self._number = self._number % _MAX_CTEST_NUMBER + 1
        yield f"    Start {number}: {name}"
        yield from (f"{number}: {line}" for line in _output(case))
        yield f"Test #{number}: {name} ...{self._status(case)}  {_attribute(case, 'time') or 0} sec"

    @staticmethod
    def _status(case: Element) -> str:
        for failure in _failures(case):
            why = _attribute(failure, "message")
            if _CTEST_SIGNAL.match(why):
                return f"***Exception: {why}"
            return "***Timeout" if why == "Timeout" else "***Failed"
        if case.get("status") == "run":
            return "   Passed"
        return "***Not Run" if _CTest.could_not_run(case) else "***Skipped"

    @staticmethod
    def could_not_run(case: Element) -> bool:
        """CTest lists a missing program or fixture as skipped, though that fails the run."""
        reasons = [_attribute(skipped, "message") for skipped in case.iterfind("skipped")]
        return not all(reason.startswith(("SKIP_", "Disabled")) for reason in reasons)


class _Pytest(_ConsoleWriter):
    """pytest prints every result before any traceback, so both are kept on disk until the end."""

    def __init__(self, root: Element) -> None:
        super().__init__(root)
        self._results, self._tracebacks = _Spool(), _Spool()
        self._failed: set[str] = set()
        self._last_failed = ""

    def begin(self) -> Iterator[str]:
        yield "=== test session starts ==="

    def case(self, case: Element) -> Iterator[str]:
        node, heading = self._names(case)
        failures = _failures(case)
        if not failures:
            word = "PASSED" if case.find("skipped") is None else "SKIPPED"
            output = _output(case)
            self._results.add(*([node, *output] if output else []), f"{word} {node}")
        elif node == self._last_failed and failures[0].tag == "error":
            # The teardown failed too. The test's own failure leads, unless this is graver.
            self._tracebacks.add("--- Captured stdout teardown ---", *self._traceback(failures[0]))
        else:
            self._last_failed = node
            self._failed.add(node)
            self._results.add(f"FAILED {node}")
            self._tracebacks.add(f"___ {heading} ___", *self._traceback(failures[0]))
            self._tracebacks.add("--- Captured stdout call ---", *_output(case))
        yield from ()

    def end(self) -> Iterator[str]:
        # pytest-rerunfailures lists each failed try but the last as if it had passed.
        for line in self._results.lines():
            word, _, node = line.partition(" ")
            yield f"SKIPPED {node}" if word == "PASSED" and node in self._failed else line
        yield "=== FAILURES ==="
        yield from self._tracebacks.lines()
        total = f"{len(self._failed)} failed" if self._failed else "0 passed"
        yield f"=== {total} in 0.00s ==="

    @staticmethod
    def _traceback(failure: Element) -> list[str]:
        lines = _lines(failure)
        if any(line.startswith(("E ", "Traceback (")) for line in lines):
            return lines
        message = "\n".join(_message(failure))
        if phase := _PYTEST_PHASE.fullmatch(message):
            message = phase[1]
        return [*lines, *(f"E   {line}" for line in message.splitlines())]  # --tb=no omits these.

    @staticmethod
    def _names(case: Element) -> tuple[str, str]:
        """Turn `a.test_b.TestC` and `test_d` into `a/test_b.py::TestC::test_d` and a heading."""
        name = _attribute(case, "name")
        parts = _attribute(case, "classname").split(".")
        if parts == [""]:  # The module could not be imported.
            module = name.replace(".", "/") + ".py"
            return module, f"ERROR collecting {module}"
        split = len(parts)
        while split > 1 and parts[split - 1][:1].isupper():
            split -= 1
        path, inner = "/".join(parts[:split]) + ".py", [*parts[split:], name]
        return "::".join([path, *inner]), ".".join(inner)


class _Surefire(_ConsoleWriter):
    """Writes only the failed tests, as Surefire does. Any unknown test runner uses this too."""

    def begin(self) -> Iterator[str]:
        yield "[INFO]  T E S T S"

    def case(self, case: Element) -> Iterator[str]:
        name = ".".join(filter(None, (_attribute(case, "classname"), _attribute(case, "name"))))
        final = _failures(case)
        for failure in (*final, *case.iterfind("flakyFailure"), *case.iterfind("flakyError")):
            yield f"[ERROR] {name} -- Time elapsed: 0 s <<< FAILURE!"
            yield from (*self._trace(failure), "[INFO]", *_output(case))
            if not final:
                yield from ("[WARNING] Flakes:", f"[WARNING] {name}", "[INFO] Tests run: 1")
            break

    @staticmethod
    def _trace(failure: Element) -> list[str]:
        trace = failure.findtext("stackTrace", "").splitlines() or _lines(failure)
        message = _message(failure)
        if message and not any(message[0] in line for line in trace):
            message[0] = f"{_attribute(failure, 'type') or 'AssertionError'}: {message[0]}"
            return message + trace
        return trace


def _writer_for(root: Element, suite: Element, case: Element) -> type[_ConsoleWriter]:
    classname = case.get("classname", "")
    if _is_ctest(case):
        return _CTest
    if classname and ("result" in case.attrib or root.get("name") == "AllTests"):
        return _GoogleTest
    by_name = suite.get("name") == "pytest" or root.get("name") == "pytest tests"
    return _Pytest if by_name or _PYTHON_TEST_MODULE.search(classname) else _Surefire


def _is_ctest(case: Element) -> bool:
    same_name = case.get("classname", "") == case.get("name")
    return same_name and "status" in case.attrib and "result" not in case.attrib


class _Spool:
    def __init__(self) -> None:
        self._file = TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115

    def add(self, *lines: str) -> None:
        self._file.writelines(f"{line}\n" for line in lines)

    def lines(self) -> Iterator[str]:
        with self._file as file:
            file.seek(0)
            yield from (line.removesuffix("\n") for line in file)


def _failures(case: Element) -> list[Element]:
    return [child for child in case if child.tag in ("failure", "error")]


def _output(case: Element) -> list[str]:
    streams = (child for child in case if child.tag in ("system-out", "system-err"))
    return [line for stream in streams for line in _lines(stream)]


def _message(failure: Element) -> list[str]:
    return failure.get("message", "").strip().splitlines()


def _lines(element: Element) -> list[str]:
    return (element.text or "").strip().splitlines()


def _attribute(element: Element, name: str) -> str:
    return " ".join(element.get(name, "").strip().splitlines())
