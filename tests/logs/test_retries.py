"""A later pass is a retry only if the log shows that the same thing ran again."""

import pytest

from tests.logs.reading import actions, read, step

TEST = "t/test_a.py::test_x"


def session(word, *header):
    lines = ["=== test session starts ===", *header, "collected 1 item", f"{TEST} {word} [100%]"]
    if word == "FAILED":
        lines += ["=== short test summary info ===", f"FAILED {TEST} - assert 1 == 2"]
    return "\n".join([*lines, f"=== 1 {word.lower()} in 0.10s ===\n"])


def gtest(*lines):
    start = "[==========] Running 1 test from 1 test suite.\n[ RUN      ] Sort.Big"
    return "\n".join([start, *lines, "[==========] 1 test from 1 test suite ran.\n"])


def ctest(folder, *results):
    rows = (f"    Start 1: SORT\n1/1 Test #1: SORT ....{each}    0.10 sec\n" for each in results)
    failed = int("Failed" in results[-1])
    totals = f"{100 - 100 * failed}% tests passed, {failed} tests failed out of 1\n"
    return f"Test project {folder}\n{''.join(rows)}{totals}"


FAILS, PASSES = session("FAILED"), session("PASSED")
G_FAILS = gtest("a.cu:7: Failure", "Value of: ok", "[  FAILED  ] Sort.Big (1 ms)")
G_PASSES = gtest("[       OK ] Sort.Big (1 ms)")
C_FAILS, C_PASSES = ctest("/b", "***Failed"), ctest("/b", "   Passed")
LAST_FAILED = session("PASSED", "run-last-failure: rerun previous 1 failure")
QUIET_FAILS = FAILS.partition("[100%]\n")[2]
QUIET_PASSES = f"=== short test summary info ===\nPASSED {TEST}\n1 passed in 0.10s\n"
GO_FAILS = "=== RUN   TestSort\n--- FAIL: TestSort (0.00s)\nFAIL\nFAIL\tacme/ops\t0.1s\n"
GO_PASSES = "=== RUN   TestSort\n--- PASS: TestSort (0.00s)\nPASS\nok  \tacme/ops\t0.1s\n"
BAZEL = "//ops:sort_test      {} in 0.1s\n"


def script(*output):
    return step("./ci.sh", "".join(output))


RETRIES = {
    "pytest's own rerun": script(session("PASSED").replace("item\n", f"item\n{TEST} RERUN\n")),
    "--last-failed": script(FAILS, LAST_FAILED),
    "an echoed --lf": script("+ pytest -n 8 t\n", FAILS, "+ pytest -v --lf\n", PASSES),
    "a wrapper's word": script(FAILS, "Command failed. Retrying, 2 of 3.\n", PASSES),
    "an action's word": script(G_FAILS, "##[warning]Attempt 1 failed. Reason: exit 1\n", G_PASSES),
    "an echoed loop": script(
        "+ MODE=a\n+ pytest t\n", FAILS, "+ n=2\n+ sleep 5\n+ MODE=a\n+ pytest t\n", PASSES
    ),
    "a third try": script(*["+ ./sort_test\n", G_FAILS] * 2, "+ ./sort_test\n", G_PASSES),
    "a script that is run again": script("+ ./test.sh\n", FAILS, "+ ./test.sh\n", PASSES),
    "a step's loop": step("for i in 1 2 3; do pytest t && break; done", FAILS + PASSES),
    "until": step("until pytest t; do sleep 5; done", FAILS + PASSES),
    "Go": script(GO_FAILS, "Retrying\n", GO_PASSES),
    "a step's second try": step("./sort_test || ./sort_test", G_FAILS + G_PASSES),
    "CTest's --repeat": script(ctest("/b", "***Failed", "   Passed")),
    "CTest's --rerun-failed": step("ctest -j 8 || ctest --rerun-failed", C_FAILS + C_PASSES),
    "a word after CTest": script(C_FAILS, "Retrying\n", C_PASSES),
    "Bazel's own rerun": script(BAZEL.format("FLAKY, failed in 1 out of 2")),
}
OTHER_SETTINGS = {
    "nothing echoed": script(FAILS, PASSES),
    "GoogleTest with nothing echoed": script(G_FAILS, G_PASSES),
    "CTest with nothing echoed": script(C_FAILS, C_PASSES),
    "Bazel with nothing echoed": script(BAZEL.format("FAILED"), BAZEL.format("PASSED")),
    "sessions with no banner": script(QUIET_FAILS, QUIET_PASSES),
    "one echoed script": script("+ ./test.sh\n", FAILS, PASSES),
    "a variable": script("+ JIT=1\n+ pytest t\n", FAILS, "+ JIT=0\n+ pytest t\n", PASSES),
    "an export": script("+ pytest t\n", FAILS, "+ export PATH=/new\n+ pytest t\n", PASSES),
    "an option": script("+ pytest --gpus 2\n", FAILS, "+ pytest --gpus 1 --lf\n", LAST_FAILED),
    "an install": script("+ pytest t\n", FAILS, "+ pip install x==2\nDone\n+ pytest t\n", PASSES),
    "a folder": script("+ ./sort_test\n", G_FAILS, "+ cd ../debug\n+ ./sort_test\n", G_PASSES),
    "CTest's folder": script(C_FAILS, "Retrying\n", ctest("/debug", "   Passed")),
    "an announced command": script("Running: pytest t\n", FAILS, "Running: pytest t\n", PASSES),
    "a header": script(
        session("FAILED", "backend: cuda"), "Retrying\n", session("PASSED", "backend: cpu")
    ),
    "a step's two commands": step("pytest t || JIT=0 pytest t", FAILS + "Retrying\n" + PASSES),
    "a loop over settings": step("for m in a b; do M=$m pytest t && break; done", FAILS + PASSES),
    "a loop that installs": step("for v in 1 2; do ./get.sh $v; pytest t; done", FAILS + PASSES),
    "a wait for a server": step(
        "until curl -f db; do sleep 1; done\npytest t\npip install x\npytest t", FAILS + PASSES
    ),
    "Go with nothing echoed": script(GO_FAILS, GO_PASSES),
    "a word about a setting": script(FAILS, "Retrying with the JIT off\n", PASSES),
    "a download's retry": script(FAILS, "Connection reset\nRetrying in 5 s\n", PASSES),
    "a test's own retry": script(FAILS.replace("=== 1 f", "Retrying\n=== 1 f"), PASSES),
    "another step": step("pytest t", FAILS) + step("pytest t", LAST_FAILED),
}


@pytest.mark.parametrize("steps", RETRIES.values(), ids=RETRIES)
def test_a_pass_after_the_same_thing_ran_again_is_a_retry(steps):
    reading = read(actions(steps), failed=False)
    assert [cause.passed_on_retry for cause in reading.causes] == [True]
    assert [(test.outcome, test.name in reading.passed) for test in reading.tests] == [
        ("flaky", True)
    ]


@pytest.mark.parametrize("steps", OTHER_SETTINGS.values(), ids=OTHER_SETTINGS)
def test_any_other_pass_makes_no_flake_in_a_green_job(steps):
    reading = read(actions(steps), failed=False)
    assert not reading.causes
    assert [test.outcome for test in reading.tests] == ["failed"]
    assert not reading.passed


@pytest.mark.parametrize(("between", "is_retry"), [("", False), ("Retrying\n", True)])
def test_a_red_job_with_another_cause_needs_the_same_evidence(between, is_retry):
    other = G_FAILS.replace("Sort.Big", "Scan.Big")
    log = actions(step("./ci.sh", FAILS + between + PASSES + other, exit_code=1))
    retried = {cause.test: cause.passed_on_retry for cause in read(log, failed=True).causes}
    assert retried == {TEST: is_retry, "Scan.Big": False}


def test_a_retried_script_whose_other_session_fails_again_shows_no_flake():
    log = actions(step("./ci.sh", f"{PASSES}{FAILS}Retrying\n{PASSES}{FAILS}", exit_code=1))
    assert [cause.passed_on_retry for cause in read(log, failed=True).causes] == [False]
