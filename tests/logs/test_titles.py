"""A failed test's title names the check or the error."""

import pytest

from bot.models.findings import Kind
from tests.logs.reading import read

RULE = "-" * 79


def gtest(message):
    return f"[ RUN      ] Sort.Small\na.cu:7: Failure\n{message}\n[  FAILED  ] Sort.Small (1 ms)\n"


def catch2(message):
    return f"{RULE}\nsorts\n{RULE}\na.cu:9: FAILED:\n{message}\n\n"


def section(message, summary=""):
    return (
        f"=== FAILURES ===\n___ test_round ___\n{message}\n=== short test summary info ===\n"
        f"FAILED t.py::test_round{summary}\n=== 1 failed in 0.10s ===\n"
    )


CHECKS = [
    (gtest("Expected equality of these values:\n  n\n    Which is: 3\n  4"), "n == 4"),
    (gtest("      Expected: n\n      Which is: 3\nTo be equal to: 4"), "n == 4"),
    (gtest("Value of: sorted(keys)\n  Actual: false\nExpected: true"), "sorted(keys)"),
    (gtest("Value of: keys.empty()\n  Actual: true\nExpected: false"), "!(keys.empty())"),
    (gtest("Value of: keys\nExpected: is empty\n  Actual: { 1 }"), "keys (expected: is empty)"),
    (gtest("Expected: (low) < (high), actual: 2 vs 1"), "(low) < (high)"),
    (
        gtest("The difference between sum and 1.0 is 0.5, which exceeds eps, where\nsum is 1.5,"),
        "sum and 1.0 differ by at most eps",
    ),
    (gtest("Failed\nthe plan has no stages"), "the plan has no stages"),
    (catch2("  CHECK( a ==\n  b )\nwith expansion:\n  1 == 2"), "CHECK( a == b )"),
    (catch2("explicitly with message:\n  the plan has no stages"), "the plan has no stages"),
    (
        "TEST CASE:  sorts\n\na.cu:9: ERROR: CHECK( a == b ) is NOT correct!\n"
        "  values: CHECK( 1 == 2 )\n",
        "CHECK( a == b )",
    ),
]
XPASS = "[XPASS(strict)] the old driver rounds down"
WITHOUT_A_TRACEBACK = [
    (section(XPASS), "Unexpected pass: the old driver rounds down"),
    (section("[XPASS(strict)] "), "Unexpected pass"),
    (section("[XPASS(strict)] fails on HIP"), "Unexpected pass: fails on HIP"),
    (
        section(f"[gw1] linux -- Python 3.12.1\n{XPASS}"),
        "Unexpected pass: the old driver rounds down",
    ),
    (section(XPASS, f" - {XPASS}"), "Unexpected pass: the old driver rounds down"),
    (section("Unexpected success"), "Unexpected pass"),
    (section("three streams are still open"), "Test failure: three streams are still open"),
    (
        section("004 >>> a = 1\n005 >>> a + 1\nExpected:\n    3\nGot:\n    2"),
        "Failed doctest: a + 1",
    ),
]


@pytest.mark.parametrize(("log", "check"), CHECKS)
def test_an_assertion_is_titled_by_its_check(log, check):
    assert [each.title for each in read(log).causes] == [f"Failed assertion: {check}"]


def test_an_assertion_that_says_nothing_keeps_the_bare_title():
    assert read(gtest("Failed")).causes[0].title == "Failed assertion"


@pytest.mark.parametrize(("log", "title"), WITHOUT_A_TRACEBACK)
def test_a_failure_with_no_traceback_is_titled_by_its_message(log, title):
    assert [each.title for each in read(log).causes] == [title]


def test_a_title_is_no_part_of_the_fingerprint():
    assert read(section(XPASS)).causes[0].parts == (
        ("kind", "test-failure"),
        ("test", "t.py::test_round"),
    )


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("Case 7: FAIL (score 0.41 of the 0.50 that is needed)", Kind.TEST_FAILURE),
        ("Test merge_spans: FAILED at the third batch", Kind.TEST_FAILURE),
        ("Upload: FAILED at the third batch", Kind.UNKNOWN),
        # Neither line says whose memory or port it was, so neither earns a rerun.
        ("Error: Out of memory", Kind.UNKNOWN),
        ("ERROR: cannot bind to port 8000: address already in use", Kind.UNKNOWN),
    ],
)
def test_only_a_harnesss_result_for_a_test_is_a_test_failure(line, kind):
    reading = read(f"starting\n{line}\n", failed=True)
    assert [each.kind for each in reading.causes] == [kind]
    assert not reading.retry
