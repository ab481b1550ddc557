"""`warpwatch run` on CTest, with a real GoogleTest program inside."""

import shutil
from pathlib import Path

import pytest

from tests.lab.quarantine.test_gtest import CRASH, FIRST, FLAKE, GATHERS, LAST, LATER, POISON

SHOWN = "--output-on-failure"
EVERY = [FIRST, GATHERS, *LATER]
AFTER = 'add_test([=[after (a+b)]=] sh -c "echo after >>ran; test ! -e plan/after")\n'


@pytest.fixture
def with_test(folder, program):
    """Write the file that CMake would, for the program's test and one after it."""
    if not shutil.which("ctest"):
        pytest.skip("there is no ctest on PATH")

    def write(command=f'"{folder / program}"'):
        Path("CTestTestfile.cmake").write_text(f"add_test(COPY {command})\n{AFTER}")

    write()
    return write


pytestmark = pytest.mark.usefixtures("with_test")


@pytest.mark.parametrize(("flags", "ran"), [([SHOWN], [GATHERS]), (["-V"], [GATHERS]), ([], EVERY)])
def test_a_flake_is_retried_as_narrowly_as_the_output_allows(job, flags, ran):
    done = job.play(
        ["ctest", *flags, "--output-junit", "report.xml"], FLAKE, {GATHERS: "fail fail"}
    )
    assert (done.status, done.ran, len(done.reading.causes)) == (0, ran * 2, 1)
    assert done.reading.causes[0].test in done.reading.passed
    assert 'tests="2"' in Path("report.xml").read_text()


@pytest.mark.parametrize(
    "plan",
    [
        {GATHERS: "fail*"},
        {GATHERS: "throw"},
        FLAKE | {"after": ""},
        FLAKE | {LAST: "exit"},
        FLAKE | {LAST: "teardown"},
    ],
)
def test_a_quarantine_covers_nothing_else(job, plan):
    assert job.play(["ctest", SHOWN], FLAKE, plan).status == 8


@pytest.mark.parametrize("steady", [False, True])
@pytest.mark.parametrize("known", [POISON, CRASH])
def test_a_test_that_had_no_fair_run_must_pass(job, known, steady):
    done = job.play(["ctest", SHOWN], known, steady=steady)
    assert (done.status, done.ran[-4:], "after" in done.ran) == (0, LATER, False)
    assert job.run(["ctest", SHOWN], known | {LAST: "fail*"}).standing == [LAST]


@pytest.mark.parametrize(("known", "status"), [(FLAKE, 0), (CRASH, 8)])
def test_a_steady_crash_in_hidden_output_is_a_doubt(job, known, status):
    assert job.play(["ctest"], known, steady=True).status == status


def test_a_retry_keeps_the_projects_own_variables(job):
    done = job.play(["DATA_SHARD=3", "ctest", SHOWN], FLAKE)
    assert (done.status, done.ran) == (0, [GATHERS])
    assert "warpwatch run: $ DATA_SHARD=3 " in done.summary


def test_a_steady_crash_of_one_discovered_test_is_tolerated(job, with_test, folder):
    with_test(f'"{folder}/copy_test" --gtest_filter={GATHERS}')
    done = job.play(["ctest", SHOWN], CRASH, steady=True)
    assert (done.status, done.forgiven, done.standing) == (0, [GATHERS], [])


@pytest.mark.parametrize("steady", [False, True])
def test_the_tests_after_stop_on_failure_are_run(job, steady):
    words = ["ctest", SHOWN, "--stop-on-failure"]
    done = job.play(words, FLAKE, steady=steady)
    assert (done.status, done.ran[-1]) == (0, "after")
    assert job.run(words, FLAKE | {"after": ""}).standing == ["after (a+b)"]


@pytest.mark.parametrize(("steady", "status"), [(False, 0), (True, 8)])
def test_a_test_that_is_a_script_is_retried_whole(job, with_test, steady, status):
    with_test('sh -c "./copy_test && echo second >>ran"')
    done = job.play(["ctest", SHOWN], FLAKE, steady=steady)
    assert (done.status, done.ran) == (status, [] if steady else [*EVERY, "second"])


@pytest.mark.parametrize("known", [FLAKE, CRASH, POISON])
def test_ctest_in_a_script_passes_a_test_by_passing_its_program(job, known):
    words = ["sh", "-c", f"ctest {SHOWN}; exit $?"]
    done = job.play(words, known)
    assert (done.status, done.ran) == (0, [*EVERY, "after"])
    assert job.run(words, {name: f"{step}*" for name, step in known.items()}).status == 8
    assert job.run(words, known | {GATHERS: f"{known.get(GATHERS, 'pass')} skip*"}).status == 8


@pytest.mark.parametrize(
    ("plan", "steady", "status"),
    [(FLAKE, False, 0), (FLAKE | {"after": ""}, False, 8), ({GATHERS: "fail*"}, True, 8)],
)
def test_the_tests_that_need_a_failed_fixture_are_run(job, plan, steady, status):
    with Path("CTestTestfile.cmake").open("a") as file:
        print("set_tests_properties(COPY PROPERTIES FIXTURES_SETUP data)", file=file)
        print(
            "set_tests_properties([=[after (a+b)]=] PROPERTIES FIXTURES_REQUIRED data)", file=file
        )
    done = job.play(["ctest", SHOWN], FLAKE, plan, steady=steady)
    assert (done.status, "after" in done.ran) == (status, not steady)
