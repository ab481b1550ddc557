"""A job's log that holds the output of `warpwatch run`. Real ones are read in `tests/lab`."""

import json

import pytest

from bot.logs.reader import read_log
from tests.logs.reading import FIXTURES, actions, kinds, read, step
from tests.logs.test_unrun import GTEST_END, GTEST_START, WENT_ON, gtest
from tests.support.cli import warpwatch

[USUAL] = read(actions(step("./a_test", WENT_ON, 1))).causes
RETRY = f"""warpwatch run: the command exited with status 1.
warpwatch run: retry 1 of 3 of A.One alone:
warpwatch run: $ ./a_test --gtest_filter=A.One
{gtest("A.One")}"""
ENDED = "warpwatch run: that run exited with status 0.\n"
FORGAVE = (
    f"warpwatch run: forgave {USUAL.fingerprint}, which is quarantined and passed on a retry\n"
)
ALL_RAN = "warpwatch run: every test has had a fair run.\n"
GREEN = WENT_ON + RETRY + ENDED + FORGAVE + ALL_RAN + "warpwatch run: exiting with status 0.\n"
COMMAND = "warpwatch run -- ./a_test"


def verdicts(reading):
    return [(cause.kind.value, cause.forgiven) for cause in reading.causes]


@pytest.mark.parametrize("failed", [False, None])
@pytest.mark.parametrize("size", [7, 10**6])
def test_a_green_job_shows_what_was_forgiven(failed, size):
    log = actions(step(COMMAND, GREEN)).replace("\n", "\r\n").encode()
    reading = read_log((log[at : at + size] for at in range(0, len(log), size)), failed=failed)
    [cause] = reading.causes
    assert (cause.fingerprint, cause.log_line) == (USUAL.fingerprint, USUAL.log_line)
    assert (cause.forgiven, cause.passed_on_retry) == (True, True)
    assert reading.passed == {"A.One", "A.Two", "A.Three"}
    assert (reading.tests_left_unrun, reading.ends_early) == (False, False)


@pytest.mark.parametrize("same_step", [False, True])
def test_a_later_failure_is_a_cause_of_its_own_at_its_own_line(same_step):
    later = "error: the upload was refused"
    steps = (
        [step(COMMAND, GREEN + later, 1)]
        if same_step
        else [step(COMMAND, GREEN), step("up", later, 1)]
    )
    log = actions(*steps)
    reading = read(log, failed=True)
    assert verdicts(reading) == [("unknown", False), ("test-failure", True)]
    assert reading.causes[0].excerpt == later
    assert later in log.splitlines()[reading.causes[0].log_line - 1]


def test_two_commands_in_one_job_are_both_read():
    steady = GREEN.replace(RETRY + ENDED, RETRY.splitlines(keepends=True)[0]).replace("A.", "B.")
    [other] = read(steady.partition("warpwatch")[0]).causes
    steady = steady.replace(USUAL.fingerprint, other.fingerprint)
    steady = steady.replace("and passed on a retry", "as steady")
    reading = read(actions(step(COMMAND, GREEN + steady)), failed=False)
    shown = [(each.test, each.forgiven, each.passed_on_retry) for each in reading.causes]
    assert shown == [("A.One", True, True), ("B.One", True, False)]


@pytest.mark.parametrize(("above", "below"), [(0, 0), (2, 1)])
def test_a_retried_job_counts_its_test_commands_as_a_clean_one_does(above, below):
    clean = f"[==========] Running 3 tests from 1 test suite.\n{gtest('B.One')}{GTEST_END}"
    other = step("./b_test", clean)

    def count(output):
        log = actions(*[other] * above, step(COMMAND, output), *[other] * below)
        return read(log, failed=False).test_commands

    assert count(GREEN) == count(clean) == above + 1 + below


def test_an_earlier_command_that_crashed_still_leaves_tests_unrun():
    crashed = "[ RUN      ] C.One\nci.sh: line 1: 7 Segmentation fault   ./c_test\n"
    reading = read(actions(step("ci.sh", crashed + GREEN, 1)), failed=True)
    assert ("crash", False) in verdicts(reading)
    assert reading.tests_left_unrun


@pytest.mark.parametrize("cut", [RETRY, RETRY + ENDED + FORGAVE + ALL_RAN])
def test_a_log_that_ends_before_the_summary_forgives_nothing(cut):
    reading = read(actions(step(COMMAND, WENT_ON + cut), finished=False), failed=True)
    assert (verdicts(reading), reading.tests_left_unrun) == ([("test-failure", False)], True)


def test_our_lines_are_no_failure_and_no_excerpt():
    summary = """
        oh dear
        warpwatch run: the command exited with status 1.
        warpwatch run: v1-0123456789ab stands, because it is not quarantined: Segmentation fault
        warpwatch run: nothing is forgiven, because the list could not be read: Connection refused.
        warpwatch run: exiting with status 1.
    """
    [cause] = read(actions(step("ci.sh", summary, 1))).causes
    [usual] = read(actions(step("ci.sh", "oh dear", 1))).causes
    assert (cause.fingerprint, cause.excerpt) == (usual.fingerprint, usual.excerpt)


@pytest.mark.parametrize("quote", ["  ", "E   ", "3: ", "echo "])
def test_a_quoted_summary_forgives_nothing(quote):
    log = (
        GTEST_START
        + GTEST_END
        + GREEN.removeprefix(WENT_ON).replace("warpwatch", f"{quote}warpwatch")
    )
    reading = read(actions(step(COMMAND, log, 1)), failed=True)
    assert (kinds(reading), reading.causes[0].forgiven) == (["test-failure"], False)


def test_analyze_lists_a_forgiven_failure_and_exits_0(tmp_path):
    (tmp_path / "job.log").write_text(GREEN)
    done = warpwatch("analyze", "--status", 0, tmp_path / "job.log")
    assert (done.status, "Forgiven by warpwatch run" in done.out) == (0, True)
    done = warpwatch("analyze", "--status", 0, "--format", "json", tmp_path / "job.log")
    [finding] = json.loads(done.out)["logs"][0]["findings"]
    assert (finding["fingerprint"], finding["forgiven"]) == (USUAL.fingerprint, True)


def on_a_gpu(name):
    rows = (FIXTURES / "quarantine/output/commands.tsv").read_text().splitlines()
    _, status, _, command = next(row.split("\t") for row in rows if row.startswith(f"{name}.log"))
    output = (FIXTURES / f"quarantine/output/{name}.log").read_text()
    return read(actions(step(command, output, int(status))), failed=status != "0")


@pytest.mark.parametrize("name", ["flake", "sticky", "memcheck", "cupy"])
def test_a_real_gpus_failure_is_forgiven_under_its_usual_fingerprint(name):
    bare, reading = on_a_gpu(name), on_a_gpu(f"{name}_forgiven")
    [usual], [cause] = bare.causes, reading.causes
    assert (cause.fingerprint, cause.forgiven) == (usual.fingerprint, True)
    assert (bare.tests_left_unrun, reading.tests_left_unrun) == (name != "flake", False)
    assert {test.name for test in bare.tests} <= reading.passed


@pytest.mark.parametrize(
    ("name", "test", "forgiven"),
    [
        ("flake_another_way", "CountTest.RandomSize", 0),
        ("sticky_victim_fails", "SequenceTest.ManyBlocks", 1),
        ("cupy_victim_fails", "python/test_lookup.py::test_mean", 1),
    ],
)
def test_a_real_fault_stands_beside_a_quarantine(name, test, forgiven):
    reading = on_a_gpu(name)
    assert [each.forgiven for each in reading.causes] == [False, *[True] * forgiven]
    assert (reading.causes[0].test, test in reading.passed) == (test, False)
    assert not any(each.victim for each in reading.tests if each.name == test)
