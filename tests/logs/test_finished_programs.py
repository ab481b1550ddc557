"""Which test programs a log shows to have run to their end."""

import pytest

from bot.logs import findings
from tests.logs.reading import captured, read
from tests.logs.test_listings import ctest, gtest

PASSES = gtest(("Sort.Small", "OK"))
BRIEF = gtest(("Sort.Small", "OK"), brief=True)
FAILS = gtest(("Sort.Small", "FAILED"))
CUT = "[==========] Running 2 tests from 1 test suite.\n[ RUN      ] Sort.Small\n"
REPORT = (
    '========= Program hit CUDA_ERROR_INVALID_CONTEXT (error 201) due to "invalid device context"'
    " on CUDA API call to cuCtxPopCurrent_v2.\n=========\n"
)
DIED = "========= Error: process didn't terminate successfully\n"
GAVE_UP = "========= Target application returned an error\n"
CATCH2_FAILS = (
    f"Randomness seeded to: 1\n{'-' * 79}\nsorts\n{'-' * 79}\na.cu:9: FAILED:\n{{}}\n\n"
    "test cases: 2 | 1 passed | 1 failed\n"
)


def run(name, output):
    return f"+ ./{name}\n{output}"


def checked(name, output):
    return (
        f"Running compute-sanitizer on {name}\n========= COMPUTE-SANITIZER\n{output}"
        f"========= ERROR SUMMARY: {output.count('Program hit')} errors\n"
    )


BOTH = ("A_TEST", "B_TEST")
CASES = {
    "passing and failing": (run("A_TEST", PASSES) + run("B_TEST", FAILS), BOTH),
    "brief": (run("A_TEST", BRIEF) + run("B_TEST", BRIEF), BOTH),
    "under a sanitizer": (checked("A_TEST", PASSES) + checked("B_TEST", PASSES), BOTH),
    "brief under a sanitizer": (checked("A_TEST", BRIEF) + checked("B_TEST", BRIEF), BOTH),
    "with no runner": (checked("A_TEST", "") + checked("B_TEST", GAVE_UP), ("A_TEST",)),
    "cut short": (run("A_TEST", CUT) + run("B_TEST", PASSES), ("B_TEST",)),
    "killed": (checked("A_TEST", CUT + DIED) + checked("B_TEST", DIED), ()),
    "cut short once in two runs": (run("A_TEST", PASSES) + run("A_TEST", CUT), ()),
    "a filter that selects nothing": (run("A_TEST", gtest()), ()),
    "never named": (PASSES, ()),
    "ctest": (ctest(), ("SORT",)),
    "verbose ctest": (ctest(PASSES), ("SORT",)),
    "skipped by ctest": (ctest().replace("   Passed", "***Skipped"), ()),
    "catch2": ("".join(run(n, "All tests passed (1 assertion)\n") for n in BOTH), BOTH),
    "failing catch2": (run("A_TEST", CATCH2_FAILS.format("  CHECK( a == b )")), ("A_TEST",)),
    "catch2 after a signal": (
        run("A_TEST", CATCH2_FAILS.format("due to a fatal error condition:\n  SIGSEGV")),
        (),
    ),
    "boost": (run("A_TEST", "Running 2 test cases...\n*** No errors detected\n"), ("A_TEST",)),
}


@pytest.mark.parametrize(("log", "programs"), CASES.values(), ids=CASES)
def test_only_programs_that_reached_their_end_are_named(log, programs):
    assert read(log).programs == programs


@pytest.mark.parametrize("output", [PASSES, BRIEF], ids=["plain", "brief"])
def test_a_mended_program_is_named_as_its_finding_named_it(output):
    broken = output.replace("[==========] 1", REPORT + "[==========] 1")
    before = read(checked("A_TEST", broken) + checked("B_TEST", broken))
    after = read(checked("A_TEST", output) + checked("B_TEST", broken))
    assert [each.programs for each in (*before.causes, *after.causes)] == [BOTH, ("B_TEST",)]
    assert before.programs == after.programs == BOTH


def test_a_program_that_only_a_backtrace_names_is_named():
    reading = read(captured("memcheck_failed_malloc"))
    assert reading.programs == reading.causes[0].programs == ("RUNTIME_TEST",)


def test_the_names_are_bounded_and_redacted(monkeypatch):
    monkeypatch.setattr(findings, "MAX_FINISHED", 2)
    token = "ghp_" + "a1B2" * 9
    programs = read("".join(ctest().replace("SORT", name) for name in (token, *BOTH))).programs
    assert len(programs) == 2
    assert token not in programs[0]
