"""Whether a log shows that every test had a fair run."""

import pytest

from tests.logs.reading import actions, captured, read, step

GTEST_START = """
[==========] Running 3 tests from 1 test suite.
[ RUN      ] A.One
a.cpp:3: Failure
Failed
[  FAILED  ] A.One (0 ms)
"""
GTEST_END = "[==========] 3 tests from 1 test suite ran. (0 ms total)\n"
PYTEST = """
=== test session starts ===
test_a.py .F.
=== FAILURES ===
___ test_b ___
E   assert 1 == 2
=== short test summary info ===
FAILED test_a.py::test_b - assert 1 == 2
"""
PYTEST_END = "=== 1 failed, 2 passed in 0.1s ===\n"
CATCH2 = f"""
Randomness seeded to: 1
{"-" * 79}
sums
{"-" * 79}
a.cpp:3: FAILED:
  REQUIRE( one == two )

test cases: 2 | 1 passed | 1 failed
"""
CARGO = """
running 1 test
test sums ... FAILED
test result: FAILED. 0 passed; 1 failed; 0 ignored
error: test failed, to rerun pass `--lib`
"""


def gtest(name, word="      OK", said=""):
    return f"[ RUN      ] {name}\n{said}[ {word} ] {name} (0 ms)\n"


def skipped(name, reason=""):
    return gtest(name, " SKIPPED", f"a.cpp:9: Skipped\n{reason}\n")


def ctest(*results, total=None):
    rows = (
        f"    Start {n}: t{n}\n{n}/{total or len(results)} Test #{n}: t{n} .....{word}  0.1 sec\n"
        for n, word in enumerate(results, 1)
    )
    return f"Test project /b\n{''.join(rows)}50% tests passed, 1 tests failed out of {len(results)}"


WENT_ON = GTEST_START + gtest("A.Two") + gtest("A.Three") + GTEST_END
CASES = {
    "gtest went on": ("./a_test", WENT_ON, 1, False),
    "gtest skipped with a reason": (
        "./a_test", GTEST_START + skipped("A.Two", "no GPU") + GTEST_END, 1, False,
    ),
    "gtest skipped and went on": (
        "./a_test", GTEST_START + skipped("A.Two") + gtest("A.Three") + GTEST_END, 1, False,
    ),
    "gtest fail fast": (
        "./a_test", GTEST_START + skipped("A.Two") + skipped("A.Three") + GTEST_END, 1, True,
    ),
    "gtest has no totals": ("./a_test", GTEST_START, 1, True),
    "gtest suite was not set up": (
        "./a_test", WENT_ON + "[  FAILED  ] B: SetUpTestSuite or TearDownTestSuite", 1, True,
    ),
    "a later program was killed": ("ci/test.sh", WENT_ON, 137, True),
    "a later program crashed": (
        "ci/test.sh", WENT_ON + "test.sh: line 2: 7 Aborted (core dumped) ./b_test", 1, True,
    ),
    "a later program exited": (
        "ci/test.sh", WENT_ON + "[==========] Running 2 tests from 1 test suite.", 1, True,
    ),
    "pytest went on": ("pytest", PYTEST + PYTEST_END, 1, False),
    "pytest -x": (
        "pytest -x", PYTEST + "!!!!!! stopping after 1 failures !!!!!!\n" + PYTEST_END, 1, True,
    ),
    "pytest -qq": ("pytest -qq", ".F.  [100%]" + PYTEST.partition(".F.")[2], 1, False),
    "pytest has no totals": ("pytest", PYTEST, 1, True),
    "pytest could not collect a file": (
        "pytest", PYTEST + "ERROR test_c.py - KeyError: 0\n" + PYTEST_END, 1, True,
    ),
    "ctest went on": ("ctest", ctest("***Failed", "   Passed"), 8, False),
    "ctest stopped": ("ctest", ctest("   Passed", "***Failed", total=3), 8, True),
    "ctest did not run one": ("ctest", ctest("***Not Run", "   Passed"), 8, True),
    "ctest's program crashed": ("ctest", ctest("***Exception: SegFault", "   Passed"), 8, True),
    "ctest's program hung": ("ctest", ctest("***Timeout", "   Passed"), 8, True),
    "catch2 went on": ("./a_test", CATCH2, 42, False),
    "catch2 --abort": ("./a_test --abort", CATCH2, 42, True),
    "cargo stopped": ("cargo test", CARGO, 101, True),
    "cargo went on": ("cargo test --no-fail-fast", CARGO + "error: 1 target failed:", 101, False),
    "a build error": ("make", "a.cpp:1:2: error: expected ';'", 2, True),
    "an unknown failure": ("ci/test.sh", "oh dear", 1, True),
    "a green job": ("ctest", ctest("   Passed"), 0, False),
}  # fmt: skip


@pytest.mark.parametrize(("command", "output", "status", "unrun"), CASES.values(), ids=CASES)
def test_a_job_says_whether_tests_were_left_unrun(command, output, status, unrun):
    reading = read(actions(step(command, output, status)), failed=bool(status))
    assert bool(reading.causes) is bool(status)
    assert reading.tests_left_unrun is unrun


@pytest.mark.parametrize(
    ("name", "unrun"),
    [
        ("gtest_sticky_illegal_address_victims", True),
        ("gtest_shuffle_segfault", True),
        ("pytest_torch_assert_exitfirst", True),
        ("gtest_non_sticky_invalid_launch", False),
        ("pytest_xdist_oom_and_mismatch", False),
        ("racecheck_block_reduce", False),
        ("ctest_until_pass_flaky", False),
    ],
)
def test_real_output(name, unrun):
    assert read(captured(name)).tests_left_unrun is unrun
