"""Whole logs: which step failed, and what the CI system adds."""

import pytest

from tests.logs.reading import actions, captured, kinds, read, step

RESET = "curl: (56) Recv failure: Connection reset by peer"
COMPILE = "a.cu(3): error: expected a declaration"
OOM = "torch.OutOfMemoryError: CUDA out of memory."
RAISES = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\nValueError: bad'
CHAIN = "{}\n\nDuring handling of the above exception, another exception occurred:\n\n{}"
PASSING = "[ RUN      ] A.B\n[       OK ] A.B (1 ms)"
FAILING = (
    "[==========] Running 1 test\n[ RUN      ] A.B\na.cpp:1: Failure\nFailed\n[  FAILED  ] A.B"
)
UPLOAD = "##[group]Run actions/upload-artifact@v4\nwith:\n##[endgroup]\n##[error]{}\n"
LOST = "The self-hosted runner: gpu-7 lost communication with the server. Verify the machine."
TOO_LONG = "The job has exceeded the maximum execution time of 1h0m0s"

WHOLE_LOGS = {
    "green, with a traceback": ([step("bench", OOM)], []),
    "the script's echo": ([step(f"echo {OOM}", "", 1)], ["unknown"]),
    "an error in a step that passed": ([step("get", RESET), step("run", "", 1)], ["unknown"]),
    "a download that a retry mended": (
        [step("ci", f"{RESET}\nSuccessfully installed a-1", 1)],
        ["unknown"],
    ),
    "a download long before the end": ([step("ci", RESET + "\nok" * 500, 1)], ["unknown"]),
    "clean-up fails after an exception": ([step("ci", f"{RAISES}\n{RESET}", 1)], ["crash"]),
    "a script kills its server after an exception": (
        [step("ci", f"{RAISES}\nci.sh: line 9: 77 Killed    ./server", 1)],
        ["crash"],
    ),
    "a chain of exceptions that the network began": (
        [step("ci", CHAIN.format(RAISES, "URLError: <urlopen error timed out>"), 1)],
        ["infrastructure"],
    ),
    "only a wrapper's exception": (
        [step("ci", RAISES.replace("ValueError: bad", "RuntimeError: Command make failed"), 1)],
        ["unknown"],
    ),
    "a step that was allowed to fail": (
        [step("warm", RESET, 1), step("test", FAILING, 1)],
        ["test-failure"],
    ),
    "and then nothing failed": ([step("warm", "", 1), step("test", PASSING)], []),
    "an upload fails after the build": (
        [step("make", COMPILE, 2), UPLOAD.format("read ECONNRESET")],
        ["build"],
    ),
    "an upload fails after an unexplained failure": (
        [step("test", PASSING, 1), step("upload", RESET, 1)],
        ["unknown"],
    ),
    "nothing to upload": (
        [step("make", RESET), UPLOAD.format("No files were found with the provided path: a.")],
        ["infrastructure"],
    ),
    "a group that a script opened": (
        [step("ci", f"{COMPILE}\n##[group]Run statistics\n9 hits\n##[endgroup]", 1)],
        ["build"],
    ),
    "a problem matcher in a green job": ([step("make", f"##[error]{COMPILE}")], []),
    "a linter in a format that we lack": ([step("make lint", "a.rst: too long", 2)], ["check"]),
    "a signal as the exit code": ([step("./app", "", 139)], ["crash"]),
    "one program crashes and the next passes": (
        [step("all", f"run.sh: line 3: 9 Segmentation fault   ./a\n{PASSING}", 1)],
        ["crash"],
    ),
    "a failed test, and then a lost runner": (
        [step("test", f"{FAILING}\n##[error]The runner has received a shutdown signal.")],
        ["test-failure", "infrastructure"],
    ),
    "cancelled": ([step("test", f"{RESET}\n##[error]The operation was canceled.")], []),
}


@pytest.mark.parametrize("name", WHOLE_LOGS)
def test_whole_log(name):
    steps, expected = WHOLE_LOGS[name]
    assert kinds(read(actions(*steps))) == expected


def test_names_the_failed_step_and_the_commit():
    checkout = f"[command]/usr/bin/git log -1 --format=%H\n{'9f2c1ab0' * 5}\n"
    reading = read(actions(checkout, step("make", COMPILE, 2), step("rm -r build")))
    assert (reading.failed_step, reading.commit) == ("Run make", "9f2c1ab0" * 5)
    assert reading.did_work
    assert not reading.ends_early


@pytest.mark.parametrize("log", ["", actions(step("test", PASSING), finished=False)])
@pytest.mark.parametrize(
    ("annotation", "kind"),
    [
        (LOST, "infrastructure"),
        ("Buildkite agent lost (exit status -1)", "infrastructure"),
        ("Buildkite job expired before an agent took it", "infrastructure"),
        ("System.IO.IOException: No space left on device", "infrastructure"),
        (TOO_LONG, "timeout"),
        ("Buildkite job timed out", "timeout"),
        ("The operation was canceled.", "unknown"),
        ("Process completed with exit code 1.", "unknown"),
        ("Buildkite job exited with status 2", "unknown"),
    ],
)
def test_annotations_count_as_the_log(log, annotation, kind):
    reading = read(log, failed=True, trailer=[annotation])
    assert kinds(reading) == [kind]
    assert reading.ends_early


def test_annotations_that_repeat_the_log_add_nothing():
    log = actions(step("test", captured("memcheck_fill_write_int"), 1))
    repeats = ["========= Invalid __global__ write of size 4 bytes", OOM, "[  FAILED  ] A.B"]
    assert read(log, failed=True, trailer=repeats) == read(log, failed=True)


def test_a_timeout_names_the_test_that_hung():
    log = actions(
        step("test", "[ RUN      ] A.B\n##[error]The operation was canceled."), step("rm")
    )
    reading = read(log, failed=True, trailer=[TOO_LONG, "The operation was canceled."])
    assert [(cause.kind, cause.test) for cause in reading.causes] == [("timeout", "A.B")]
    assert [(test.name, test.outcome) for test in reading.tests] == [("A.B", "timeout")]


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (OOM, []),
        (FAILING, []),
        (captured("racecheck_block_reduce"), ["race"]),
        (captured("gtest_sticky_illegal_address_victims"), ["gpu-fatal"]),
        (captured("gtest_death_test_passes"), []),
        (captured("ctest_until_pass_flaky"), ["test-failure"]),
    ],
    ids=["error", "allowed failure", "race", "sticky error", "death test", "retry"],
)
def test_a_green_job_has_only_defects_and_flakes(log, expected):
    assert kinds(read(log, failed=False)) == expected


def test_a_flake_does_not_explain_a_failed_job():
    reading = read(captured("ctest_until_pass_flaky"), failed=True)
    assert [(c.kind, c.passed_on_retry) for c in reading.causes] == [
        ("unknown", False),
        ("test-failure", True),
    ]


def test_a_later_pass_is_no_retry_if_the_job_failed_all_the_same():
    log = f"{FAILING}\nRetrying\n[==========] Running 1 test\n{PASSING}"
    assert [cause.passed_on_retry for cause in read(log, failed=False).causes] == [True]
    assert [cause.passed_on_retry for cause in read(log, failed=True).causes] == [False]
