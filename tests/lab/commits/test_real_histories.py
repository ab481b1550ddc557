"""`bisect` and `verify` with real pytest, GoogleTest and CTest programs."""

import shutil
import subprocess
import sys

import pytest

from bot.lab import proof, sampling, search
from tests.support.cli import warpwatch
from tests.support.histories import experiment

PYTEST = ("--", sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider")
GTEST = """#include <gtest/gtest.h>
extern "C" int rows(), threads(), leaks();
bool leaked = false;
TEST(Host, Parses) { EXPECT_EQ(threads(), 1); }
TEST(Pool, Frees) { leaked = leaks(); }
TEST(Copy, Gathers) { EXPECT_EQ(rows(), 4); EXPECT_FALSE(leaked); }
"""
MAKEFILE = """copy_test: copy.c
\tcc -c copy.c && c++ -o $@ copy.o {tests} -lgtest -lgtest_main -pthread
"""
CMAKE = """cmake_minimum_required(VERSION 3.19)
project(copy NONE)
enable_testing()
add_test(NAME "copy [rows]" COMMAND grep -q {word} ${{CMAKE_SOURCE_DIR}}/rows)
"""


@pytest.fixture(autouse=True)
def fewer_runs(monkeypatch):
    """Real programs are slow to start, and the numbers of runs are tested with a script."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setattr(proof, "MIN_PASSES", 2)
    monkeypatch.setattr(proof, "CHANCE_OF_SILENCE", 0.9)
    monkeypatch.setattr(sampling, "FAILURES_IF_STEADY", 3)
    monkeypatch.setattr(sampling, "MAX_WASTED_RUNS", 1)
    monkeypatch.setattr(search, "CONFIDENCE", 0.8)
    monkeypatch.setattr(search, "DOUBT_TO_LEAVE", 0.05)
    monkeypatch.setattr(search, "DOUBT_TO_BUILD", 0.2)


@pytest.fixture(scope="module")
def compiled_tests(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gtest")
    (folder / "tests.cpp").write_text(GTEST)
    if not shutil.which("c++") or subprocess.call(["c++", "-c", "tests.cpp"], cwd=folder):
        pytest.skip("needs a C++ compiler and GoogleTest")
    return folder / "tests.o"


def library(rows=4, threads=1, leaks=0):
    functions = {"rows": rows, "threads": threads, "leaks": leaks}
    return {"copy.c": "".join(f"int {k}() {{ return {v}; }}\n" for k, v in functions.items())}


def gtest_project(tests):
    return {"Makefile": MAKEFILE.format(tests=tests), ".gitignore": "*.o\ncopy_test\n"} | library()


def test_googletest_past_a_build_error_and_another_failure(history, compiled_tests):
    good = history.commit(gtest_project(compiled_tests))
    history.commit(library(rows="oops"))
    history.commit(library(threads=2))
    culprit = history.commit(library(rows=3, threads=2))
    history.commit(library(rows=2))
    result = experiment("bisect", "--good", good, "--build", "make", "--", "./copy_test")
    assert (result["culprit"], result["test"]) == (culprit, "Copy.Gathers")


@pytest.mark.parametrize("tests", [["./copy_test"], ["ctest"]])
def test_a_stale_program_shows_neither_an_older_failure_nor_a_bad_fix(
    history, compiled_tests, tests
):
    if not shutil.which("ctest"):
        pytest.skip("needs CMake")
    history.commit(
        gtest_project(compiled_tests) | {"CTestTestfile.cmake": "add_test(T ./copy_test)"}
    )
    history.commit(library(rows=3))
    subprocess.run(["make"], check=True, capture_output=True)
    for words in (
        ["bisect", "--good", "HEAD~"],
        ["verify", "--before", "HEAD", "--after", "HEAD~"],
    ):
        done = warpwatch(*words, "--", *tests)
        assert (done.status, "Give --build" in done.err) == (2, True)


@pytest.mark.parametrize("build", [[], ["--build", "test -e copy_test || cp ../made copy_test"]])
def test_a_program_that_reads_the_commit_s_files_need_not_change(history, compiled_tests, build):
    reads = {"copy.c": library()["copy.c"].replace("return 4", 'return access("bad", 0) ? 4 : 3')}
    reads["copy.c"] = "#include <unistd.h>\n" + reads["copy.c"]
    good = history.commit(gtest_project(compiled_tests) | reads)
    culprit = history.commit({"bad": ""})
    subprocess.run(["make"], check=True, capture_output=True)
    (shutil.move if build else shutil.copy)("copy_test", "../made")
    assert experiment("bisect", "--good", good, *build, "--", "./copy_test")["culprit"] == culprit


def test_a_test_that_passes_alone_is_run_with_the_others(history, compiled_tests):
    good = history.commit(gtest_project(compiled_tests))
    culprit = history.commit(library(leaks=1))
    history.commit()
    result = experiment("bisect", "--good", good, "--build", "make", "--", "./copy_test")
    assert result["culprit"] == culprit


def test_a_fix_must_hold_in_the_whole_command_too(history, compiled_tests):
    history.commit(gtest_project(compiled_tests) | library(rows=3))
    history.commit(library(leaks=1))
    result = experiment("verify", "--before", "HEAD~", "--build", "make", "--", "./copy_test")
    assert result["outcome"] == "inconclusive"
    assert result["after"]["problem"] == "the test failed another way (Failed assertion: !(leaked))"


def test_a_program_that_a_commit_does_not_build_is_not_run(history, compiled_tests):
    good = history.commit({"Makefile": "all:\n"})
    added = history.commit(gtest_project(compiled_tests) | library(rows=3))
    result = experiment("bisect", "--good", good, "--build", "make", "--", "./copy_test")
    assert (result["outcome"], result["candidates"]) == ("range", [added])
    assert result["tried"][0]["problem"] == "the build did not make ./copy_test"


@pytest.mark.skipif(not shutil.which("ctest"), reason="needs CMake")
def test_ctest_from_a_commit_that_lacks_the_test(history):
    good = history.commit({"CMakeLists.txt": CMAKE.partition("add_test")[0], ".gitignore": "b\n"})
    history.commit({"CMakeLists.txt": CMAKE.format(word="four"), "rows": "four"})
    culprit = history.commit({"rows": "three"})
    tests = ("--build", "cmake -B b", "--", "ctest", "--test-dir", "b")
    result = experiment("bisect", "--good", good, *tests)
    assert (result["culprit"], result["test"]) == (culprit, "copy [rows]")
    history.commit({"rows": "four"})
    assert experiment("verify", "--before", culprit, *tests)["outcome"] == "fixed"
    assert experiment("verify", "--before", good, *tests, "--no-tests=error")["status"] == 1


def module(body, *, sizes=("a b", "it's"), above=""):
    marked = f"import pytest\n{above}\n@pytest.mark.parametrize('size', {sizes})\n"
    return {"test_copy.py": f"{marked}def test_rows(size):\n    {body}\n"}


def test_pytest_while_the_line_and_the_message_move(history):
    good = history.commit(module("assert True"))
    other = history.commit(module("assert len(size) == 3, 'got 4 bytes here, not 3'"))
    first = history.commit(module("assert len(size) == 3, 'got 4 rows here, not 3'"))
    history.commit(module("assert len(size) < 4, 'got 5 rows here in all, not 3'", above="\n\n"))
    result = experiment("bisect", "--good", good, *PYTEST)
    assert result["candidates"] == [other, first]
    assert result["test"] == "test_copy.py::test_rows[it's]"


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        (module("pass"), "fixed"),
        (module("assert len(size) == 3", sizes=("a b",)), "inconclusive"),
        (module("assert len(size) == 3", above="@pytest.mark.xfail"), "inconclusive"),
        (module("raise KeyError(size)"), "inconclusive"),
    ],
    ids=["mended", "parameter dropped", "expected to fail", "another error"],
)
def test_pytest_is_fixed_only_if_the_same_case_passes(history, change, outcome):
    history.commit(module("assert len(size) == 3"))
    history.commit(change)
    assert experiment("verify", "--before", "HEAD~", *PYTEST)["outcome"] == outcome


@pytest.mark.parametrize("selection", ["test_copy.py::test_rows", "-ktest_rows"])
def test_a_pytest_test_that_came_with_the_fix_proves_nothing(history, selection):
    history.commit({"test_copy.py": "def test_other(): pass\n"})
    history.commit(module("pass"))
    result = experiment("verify", "--before", "HEAD~", *PYTEST, selection)
    assert (result["outcome"], result["failures"]) == ("inconclusive", 0)


def test_deleting_a_file_that_pytest_cannot_import_is_no_fix(history):
    history.commit({"test_copy.py": "raise KeyError('rows')", "test_b.py": "def test_b(): pass"})
    history.commit({"test_copy.py": None})
    assert experiment("verify", "--before", "HEAD~", *PYTEST)["outcome"] == "inconclusive"
