"""Which failures are one bug, before their history is known."""

from dataclasses import replace

import pytest

from bot.triage.issues.grouping import bug_key
from tests.support.lineage import finding


def failure(test, message, *, title=None, kind="test-failure", part="message", **fields):
    found = finding(kind, None, **{part: message}, test=test)
    return replace(found, title=title or message, **fields)


def check(test, message="", **fields):
    return failure(test, message, title="Failed assertion", **fields)


def crash(test, **fields):
    return failure(test, "SIGSEGV", kind="crash", part="signal", **fields)


A, B = "a.py::test_one", "b.py::test_two"
GONE, SIZE = "OSError: the device is gone", "the block size must be even"
PAIRS = {
    "an exception in two files": (True, failure(A, GONE), failure(B, GONE)),
    "and under a wrapper": (True, failure(A, GONE), failure(B, GONE, part="reason")),
    "one with no words": (False, failure(A, "KeyError: #"), failure(B, "KeyError: #")),
    "a test's own report": (False, failure(A, "mismatch at #"), failure(B, "mismatch at #")),
    "two checks of a file": (True, check(A, "assert # == #"), check("a.py::T::test_x[1]", "close")),
    "a check and an exception": (False, check(A), failure(A, GONE)),
    "an assertion in the code": (
        True,
        check(A, SIZE, file="ops.py"),
        check(B, SIZE, file="ops.py"),
    ),
    "one in a testing helper": (
        False,
        check(A, SIZE, file="lib/testing/close.py"),
        check(B, SIZE, file="lib/testing/close.py"),
    ),
    "one C++ file, built in two places": (
        True,
        check("Sort.Stable", file="/a/tests/sort.cu"),
        check("Join.Left", file="/b/tests/sort.cu"),
    ),
    "one module of unittest": (True, check("test_a (ops.One)"), check("test_b (ops.Two.test_b)")),
    "crashes in a suite": (True, crash("hip.scan", runner="gtest"), crash("hip.x", runner="gtest")),
    "in two programs": (False, crash("lib.unit.scan"), crash("lib.unit.sort")),
    "in two of lit's files": (False, crash("LIB :: scan.cpp"), crash("LIB :: sort.cpp")),
}


@pytest.mark.parametrize(("same", "one", "other"), PAIRS.values(), ids=PAIRS)
def test_bug_key(same, one, other):
    assert (bug_key(one) == bug_key(other)) == same
