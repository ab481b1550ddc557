"""What a log proves about the tests that ran: those a cause failed, and those that passed."""

import pytest

from bot.logs import job
from tests.logs.reading import actions, captured, read, step

WORDS = {"OK": "       OK ", "FAILED": "  FAILED  ", "SKIPPED": "  SKIPPED "}
BANNER = "=== test session starts ==="
SUMMARY = "=== short test summary info ==="
A, B = "t/test_a.py", "t/test_b.py"
OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"
B_FAILED = f"{SUMMARY}\nFAILED {B}::test_x - assert 1 == 2"
STOPPED = "!!!!!!!! stopping after 1 failures !!!!!!!!"


def session(*lines, totals=None):
    return "\n".join([BANNER, *lines, *([f"=== {totals} in 1.00s ==="] if totals else [])]) + "\n"


def gtest(*results, brief=False):
    lines = [] if brief else [f"[==========] Running {len(results)} tests from 1 test suite."]
    for name, word in results:
        lines += [] if brief else [f"[ RUN      ] {name}"]
        lines += ["a.cu:7: Failure", "Value of: ok"] * (word == "FAILED")
        lines += [] if brief and word == "OK" else [f"[{WORDS[word]}] {name} (1 ms)"]
    return "\n".join([*lines, f"[==========] {len(results)} tests from 1 test suite ran.\n"])


def ctest(output=None, *, total=1):
    shown = ["Test timeout computed to be: 1500", *output.splitlines()] if output else []
    return "\n".join([
        "Test project /build",
        "    Start 1: SORT",
        *(f"1: {line}" for line in shown),
        "1/1 Test #1: SORT ......   Passed    0.10 sec",
        f"100% tests passed, 0 tests failed out of {total}\n",
    ])  # fmt: skip


def summary(names, message, word="FAILED"):
    return "\n".join([SUMMARY, *(f"{word} {name} - {message}" for name in names)]) + "\n"


PARAMETERS = [f"{A}::test_x[{each}]" for each in ("1", "a b", "f16-2")]
MANY = [f"t/test_{n % 7}.py::test_{n}" for n in range(401)]
CASES = [f"Sizes/Sort.Small/{n}" for n in range(3)]
MISSING = "ModuleNotFoundError: No module named 'kernels'"
FAILED_TESTS = {
    "parameters": (session(*(f"{n} FAILED [ 50%]" for n in PARAMETERS)), PARAMETERS),
    "xdist": (session(*(f"[gw1] [ 50%] FAILED {n} " for n in PARAMETERS)), PARAMETERS),
    "only a summary": (summary(PARAMETERS, "assert 1 == 2"), PARAMETERS),
    "setup errors": (summary(PARAMETERS, "KeyError: 'gpu'", "ERROR"), PARAMETERS),
    "collection errors": (summary([A, B], MISSING, "ERROR"), [A, B]),
    "30 out of memory": (summary(MANY[:30], OOM), MANY[:30]),
    "401 with one message": (summary(MANY, "ValueError: the plan has no stage of that name"), MANY),
    "GoogleTest": (gtest(*((name, "FAILED") for name in CASES)), CASES),
    "a crash": ("[ RUN      ] Sort.Big\nSegmentation fault (core dumped)\n", ["Sort.Big"]),
}


@pytest.mark.parametrize(("log", "names"), FAILED_TESTS.values(), ids=FAILED_TESTS)
def test_a_cause_lists_every_test_that_it_failed(log, names):
    (cause,) = read(log).causes
    assert cause.failed_tests == tuple(sorted(names))
    assert cause.runner == ("pytest" if ".py" in names[0] else "gtest")


def test_victims_are_not_among_a_causes_failed_tests():
    (cause,) = read(captured("gtest_sticky_illegal_address_victims")).causes
    assert cause.victims
    assert cause.failed_tests == (cause.test,)


def test_failed_tests_are_redacted_as_the_first_one_is():
    (cause,) = read(summary([f"{A}::test_x[ghp_{'a1B2' * 9}]"], "assert 0")).causes
    assert cause.failed_tests == (cause.test,)
    assert "ghp_" not in cause.test


def test_a_second_race_in_a_kernel_adds_sites():
    def race(write, read_at):
        return (
            f"========= Error: Race reported between Write access at sum()+0x80 in a.cu:{write}\n"
            f"=========     and Read access at sum()+0xa0 in a.cu:{read_at} [64 hazards]\n"
            "========= \n"
        )

    (one,), (two,) = read(race(10, 12) * 2).causes, read(race(10, 12) + race(20, 22)).causes
    assert one.fingerprint == two.fingerprint
    assert (len(one.sites), len(two.sites)) == (2, 4)


A_ROW = f"{A} ..s.   [ 50%]"
FINISHED = {
    "green": (session(A_ROW, f"{B} . [100%]", totals="4 passed, 1 skipped"), {A, B}),
    "rows that wrap": (
        session(f"{A} ... [ 30%]", "s... [ 70%]", "   [ 70%]", f"{B} . [100%]", totals="7 passed"),
        {A, B},
    ),
    "no percentages": (session(f"{A} ..", f"{B} .", "", totals="3 passed"), {A, B}),
    "Windows": (session("t\\test_a.py .. [100%]", totals="2 passed"), {A}),
    "red": (session(A_ROW, f"{B} F. [100%]", B_FAILED, totals="1 failed, 4 passed"), {A, B}),
    "only skips": (session(A_ROW, f"{B} ssx [100%]", totals="3 passed"), {A}),
    "-x": (session(A_ROW, f"{B} .F", "", B_FAILED, STOPPED, totals="1 failed, 4 passed"), {A}),
    "an interrupt": (
        session(A_ROW, f"{B} .", "", "!!!!!! KeyboardInterrupt !!!!!!", totals="4 passed"),
        {A},
    ),
    "a crash": (session(A_ROW, f"{B} ..Fatal Python error: Segmentation fault"), {A}),
    "a crash in a file's first test": (session(A_ROW, f"{B} Fatal Python error: Aborted"), {A}),
    "a log that stops at a wrapped row": (session(A_ROW, f"{B} .... [ 70%]"), {A}),
    "a failure that a crash left unnamed": (session(f"{A} .F [ 50%]", f"{B} ."), set()),
    "a failure that no summary names": (
        session(A_ROW, f"{B} F. [100%]", totals="1 failed, 4 passed"),
        {A},
    ),
    "output among the marks": (
        session(f"{A} .", "loading", "F", f"{B} .", "", totals="1 failed, 2 passed"),
        {B},
    ),
    "files that take turns": (session(A_ROW, f"{B} . [ 60%]", f"{A} . [ 70%]", f"{B} ."), set()),
    "a file that a later session cut short": (
        session(f"{A} .. [100%]", totals="2 passed") + session(f"{A} .Fatal Python error: Aborted"),
        set(),
    ),
    "a shard": (
        session("[pytest-split] Running group 1/2", f"{A} .. [100%]", totals="2 passed"),
        set(),
    ),
    "no session": (f"{A} ...\n{B} ...\n", set()),
}


@pytest.mark.parametrize(("log", "files"), FINISHED.values(), ids=FINISHED)
def test_a_file_is_finished_if_it_ran_to_its_end_and_its_failures_are_named(log, files):
    assert read(log).finished_files == files


VERBOSE = session(f"{A}::test_x PASSED [ 50%]", f"{A}::test_y SKIPPED [100%]", totals="1 passed")
QUIET = "..     [100%]\n2 passed in 0.10s\n"
PLAIN = gtest(("Sort.Small", "OK"), ("Sort.Big", "SKIPPED"))
BRIEF = gtest(("Scan.Small", "OK"), brief=True)
LISTED = {
    "pytest -v": (VERBOSE, ("pytest",)),
    "pytest's marks": (FINISHED["green"][0], ("pytest",)),
    "xdist -v": (session(f"[gw0] [100%] PASSED {A}::test_x ", totals="1 passed"), ("pytest",)),
    "pytest skips all": (session(f"{A} ss [100%]", totals="2 skipped"), ("pytest",)),
    "pytest -q": (QUIET, ()),
    "xdist's dots": (session("2 workers [2 items]", "..   [100%]", totals="2 passed"), ()),
    "pytest -v and then -q": (VERBOSE + QUIET, ()),
    "pytest -q and then -v": (QUIET + VERBOSE, ()),
    "pytest -v and then -qq": (VERBOSE + "..     [100%]\n", ()),
    "a session with no end": (VERBOSE + session(A_ROW), ()),
    "a shard's marks": (FINISHED["a shard"][0], ()),
    "GoogleTest": (PLAIN + PLAIN, ("gtest",)),
    "brief GoogleTest": (BRIEF, ()),
    "one brief program of two": (PLAIN + BRIEF, ()),
    "CTest": (ctest(), ("ctest",)),
    "CTest -V": (ctest(PLAIN), ("ctest", "gtest")),
    "CTest -V over a brief program": (ctest(BRIEF), ("ctest",)),
    "CTest hides a program": (PLAIN + VERBOSE + ctest(), ("ctest",)),
    "CTest counts more than it shows": (ctest(total=2), ()),
    "Bazel hides a program": (PLAIN + "//sort:test     PASSED in 0.1s\n", ()),
}


@pytest.mark.parametrize(("output", "runners"), LISTED.values(), ids=LISTED)
def test_a_runner_is_listed_if_the_log_accounts_for_all_of_its_passes(output, runners):
    assert read(actions(step("./ci.sh", output)), failed=False).listed_by == runners


def test_a_green_job_gives_its_passed_tests_and_its_finished_files():
    reading = read(actions(step("./ci.sh", PLAIN + FINISHED["green"][0])), failed=False)
    assert (reading.passed, reading.finished_files) == ({"Sort.Small"}, {A, B})
    assert reading.listed_by == ("gtest", "pytest")


def test_no_runner_is_listed_unless_every_passed_test_is_given(monkeypatch):
    assert read(PLAIN, list_passed=False).listed_by == ()
    monkeypatch.setattr(job, "MAX_PASSED", 1)
    assert read(gtest(("Sort.Small", "OK"), ("Sort.Big", "OK"))).listed_by == ()
