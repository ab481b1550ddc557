"""`warpwatch run` on a real pytest."""

from pathlib import Path

import pytest

FIRST, GATHERS, NULLS = "test_first", "test_gathers", "test_gathers_nulls"
SIZES = ["test_fit[1]", "test_fit[$(touch hacked) ##[error]]"]
LATER = [NULLS, *SIZES]
FLAKE = {GATHERS: "fail"}
CRASH = {GATHERS: "crash"}
# A worker's crash dump would land among the others' lines at random.
XDIST = ["-p", "xdist", "-n2", "-p", "no:faulthandler"]
NODE = f"test_copy.py::{GATHERS}"
UNITTEST = """
import os, unittest

class Old(unittest.TestCase):
    def test_flake(self):
        if os.path.exists("plan/flake"):
            os.remove("plan/flake")
            self.assertEqual(3, 4)
        {}
"""
SUBTESTS = """
import os

def test_sizes(subtests):
    for size in "01":
        with subtests.test(size=size):
            if os.path.exists(f"plan/{size}"):
                os.remove(f"plan/{size}")
                raise KeyError(size)
"""
LIKE_PYTEST_COV = """
def pytest_addoption(parser):
    parser.addoption("--no-cov", action="store_true")

def pytest_terminal_summary(terminalreporter, config):
    if not config.option.no_cov:
        terminalreporter.write_sep("=", "tests coverage")
        terminalreporter.write_sep("_", "coverage: platform linux, python 3.12.3-final-0")
        terminalreporter.write_line({!r})
"""


@pytest.mark.parametrize("flags", [[], ["-qq", "-rs"]])
def test_a_flake_is_retried_alone_and_the_report_is_kept(job, python_tests, flags):
    Path("pytest.ini").write_text("[pytest]\naddopts = --junitxml=report.xml")
    done = job.play([*python_tests, *flags], FLAKE, {GATHERS: "fail fail"})
    [cause] = done.reading.causes
    assert (done.status, done.ran.count(GATHERS), FIRST in done.ran) == (0, 2, False)
    assert cause.test in done.reading.passed
    assert 'tests="5"' in Path("report.xml").read_text()


def test_a_quarantine_covers_nothing_else(job, python_tests):
    job.quarantine([*python_tests, "-v"], FLAKE)
    for plan, said in [
        ({GATHERS: "throw"}, "it is not quarantined: KeyError"),
        ({GATHERS: "fail", NULLS: "fail"}, "not quarantined: Failed assertion: 3 == 4, in test_"),
        ({GATHERS: "teardown"}, "such as one in its teardown"),
    ]:
        done = job.run([*python_tests, "-v"], plan)
        assert (done.status, said in done.summary) == (1, True), done.log


def test_a_parameter_that_always_fails_stands_and_its_name_stays_text(job, python_tests):
    done = job.play(python_tests, {SIZES[0]: "fail"}, {SIZES[0]: "fail", SIZES[1]: "fail*"})
    assert (done.status, done.ran) == (1, [SIZES[0], *[SIZES[1]] * 3])
    assert "##[" not in done.summary
    assert not Path("hacked").exists()


def test_the_tests_after_x_are_run_even_if_their_names_begin_alike(job, python_tests):
    done = job.play([*python_tests, "-xv"], {GATHERS: "fail*"}, steady=True)
    assert (done.status, done.ran) == (0, LATER)
    done = job.run([*python_tests, "-xv"], {GATHERS: "fail*", NULLS: "throw"})
    assert (done.status, done.standing) == (1, [f"test_copy.py::{NULLS}"])


def test_a_file_that_was_finished_before_x_is_not_run_again(job, python_tests):
    Path("pytest.ini").write_text("")
    Path("test_a.py").write_text("def test_a(): open('ran', 'a').write('a\\n')")
    done = job.play([*python_tests, "-x"], FLAKE)
    assert (done.status, done.ran) == (0, [GATHERS, FIRST, *LATER])


def test_a_sticky_error_is_retried_after_the_earlier_tests_and_its_victims_run(job, python_tests):
    done = job.play(python_tests, {FIRST: "poison"})
    assert (done.status, done.ran) == (0, [FIRST, GATHERS, *LATER])
    done = job.run(python_tests, {FIRST: "poison", NULLS: "fail*"})
    assert (done.status, done.standing) == (1, [f"test_copy.py::{NULLS}"])


@pytest.mark.parametrize(("flags", "ran"), [(["-v"], []), ([], [FIRST])])
def test_the_tests_after_a_crash_are_run(job, python_tests, flags, ran):
    done = job.play([*python_tests, *flags], CRASH)
    assert (done.status, done.ran) == (0, [*ran, GATHERS, *LATER])
    # The crash keeps pytest from saying why the first test failed, or even which one did.
    assert job.run([*python_tests, *flags], CRASH | {FIRST: "fail"}).status == 139


def test_a_second_run_that_quits_with_status_0_proves_nothing(job, python_tests):
    done = job.play([*python_tests, "-qx"], FLAKE, FLAKE | {NULLS: "quit"})
    assert (done.status, "with status 0 before their end" in done.summary) == (1, True)


@pytest.mark.parametrize(("second", "status"), [("pass", 0), ("self.skipTest('no GPU')", 1)])
def test_a_skip_among_unittests_dots_is_no_pass(job, python_tests, second, status):
    Path("test_old.py").write_text(UNITTEST.format(second))
    words = [python_tests[0], "-m", "unittest", "test_old"]
    assert job.play(words, {"flake": ""}).status == status


def test_a_subtest_is_retried_by_its_test(job, python_tests):
    Path("test_copy.py").write_text(SUBTESTS)
    assert job.play([*python_tests, "-p", "no:junitxml"], {"0": ""}).status == 0
    assert job.play([*python_tests, "-x"], {"0": ""}, {"0": "", "1": ""}, steady=True).status == 1


def test_a_dead_worker_of_xdist_is_forgiven(job, python_tests):
    done = job.play([*python_tests, *XDIST, "-v"], CRASH)
    assert (done.status, done.forgiven) == (0, [NODE]), done.log
    assert NODE in done.reading.passed


@pytest.mark.parametrize(
    ("said", "status"),
    [("Required test coverage of 9% reached.", 0), ("FAIL Required test coverage of 99% not", 1)],
)
def test_coverage_must_meet_its_threshold_in_the_full_run(job, python_tests, said, status):
    job.quarantine(python_tests, FLAKE)
    Path("conftest.py").write_text(LIKE_PYTEST_COV.format(said))
    done = job.run(python_tests, FLAKE)
    assert (done.status, done.log.count(said), done.forgiven[:1]) == (status, 1, [NODE])


LEAKS = """
import os
held = []

def test_allocates():
    held.extend([0] * os.path.exists("plan/leak"))

def test_fills():
    if held or (os.path.exists("plan/busy") and not os.remove("plan/busy")):
        raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
"""


def test_a_leak_does_not_hide_behind_a_quarantined_out_of_memory(job, python_tests):
    Path("test_copy.py").write_text(LEAKS)
    assert job.play(python_tests, {"busy": ""}).status == 0
    assert job.run(python_tests, {"leak": ""}).status == 1
