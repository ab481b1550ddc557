"""`warpwatch run` on a real GoogleTest program."""

import sys
from pathlib import Path

import pytest

FIRST, GATHERS, NULLS, LAST = "Copy.First", "Copy.Gathers", "Copy.GathersNulls", "Pool.Last"
SIZES = ["All/Sizes.Fit/0", "All/Sizes.Fit/1"]
LATER = [NULLS, LAST, *SIZES]
FLAKE = {GATHERS: "fail"}
POISON = {FIRST: "poison"}
CRASH = {GATHERS: "crash"}


@pytest.mark.parametrize("flags", [[], ["--gtest_brief=1"], ["--gtest_filter=Copy.*"]])
def test_a_flake_is_retried_alone_and_forgiven(job, program, flags):
    [usual] = job.quarantine([program, *flags], FLAKE)
    done = job.run([program, *flags], {GATHERS: "fail fail fail"})
    assert (done.status, done.ran) == (0, [GATHERS] * 3)
    [cause] = done.reading.causes
    assert (cause.fingerprint, cause.forgiven) == (usual.fingerprint, True)
    assert (cause.passed_on_retry, cause.reproduce) == (True, usual.reproduce)
    assert GATHERS in done.reading.passed
    assert (
        f"forgave {cause.fingerprint}, which is quarantined and passed on a retry" in done.summary
    )


@pytest.mark.parametrize(
    ("plan", "said"),
    [
        ({GATHERS: "fail*"}, "it was not seen to pass in 3 retries"),
        ({GATHERS: "fail skip*"}, "it was not seen to pass in 3 retries"),
        ({GATHERS: "throw"}, "it is not quarantined: Exception: the table has no"),
        ({GATHERS: "fail throw"}, "it is not quarantined: Exception: the table has no"),
        ({GATHERS: "fail", NULLS: "exit"}, "in the middle of Copy.GathersNulls"),
        ({GATHERS: "fail", NULLS: "kill"}, "do not explain status 137"),
        ({GATHERS: "fail", NULLS: "atexit"}, "do not explain status 23"),
        ({GATHERS: "fail", NULLS: "teardown"}, "spoils_teardown"),
    ],
)
def test_a_quarantine_covers_nothing_else(job, program, plan, said):
    done = job.play([program], FLAKE, plan)
    assert done.status in (1, 23, 137)
    assert said in done.summary


@pytest.mark.parametrize(
    ("known", "step", "steady", "status"),
    [
        (FLAKE, "fail+check", False, 0),
        (FLAKE, "fail+check", True, 1),
        (FLAKE, "fail+throw", False, 1),
        (CRASH, "fail+crash", True, 139),
    ],
)
def test_a_second_failure_in_the_same_test(job, program, known, step, steady, status):
    done = job.play([program], known, {GATHERS: step}, steady=steady)
    assert (done.status, "failed in a second way" in done.summary) == (status, bool(status))


def test_a_silent_exit_stands_where_no_test_is_named(job, program):
    done = job.play([program, "--gtest_brief=1"], FLAKE, FLAKE | {NULLS: "exit"})
    assert done.status == 1
    assert "nothing explains why the program did not finish" in done.summary


def test_another_failure_stands_and_the_flake_is_still_retried(job, program):
    done = job.play([program], FLAKE, {GATHERS: "fail", LAST: "fail"})
    assert (done.status, done.ran) == (1, [GATHERS])
    assert (done.forgiven, done.standing) == ([GATHERS], [LAST])
    assert not done.reading.tests_left_unrun


def test_another_test_with_the_same_error_stands(job, program):
    done = job.play([program], {GATHERS: "throw"}, {GATHERS: "throw", LAST: "throw"})
    assert (done.status, done.forgiven) == (1, [])
    assert LAST not in done.ran


@pytest.mark.parametrize(("second", "status"), [("fail", 0), ("fail*", 1)])
def test_each_parameter_must_pass(job, program, second, status):
    done = job.play([program], {SIZES[0]: "fail"}, {SIZES[0]: "fail", SIZES[1]: second})
    assert (done.status, set(done.ran)) == (status, set(SIZES))


def test_a_steady_failure_is_tolerated(job, program):
    done = job.play([program], {GATHERS: "fail*"}, steady=True)
    [cause] = done.reading.causes
    assert (done.status, done.ran, cause.forgiven, cause.passed_on_retry) == (0, [], True, False)
    assert GATHERS not in done.reading.passed


def test_a_sticky_error_is_retried_after_the_earlier_tests_and_its_victims_run(job, program):
    done = job.play([program], POISON)
    assert (done.status, done.ran) == (0, [FIRST, GATHERS, *LATER])
    assert done.reading.passed == {FIRST, GATHERS, *LATER}
    assert [test.name for test in done.reading.tests if test.victim] == LATER


@pytest.mark.parametrize("flags", [[], ["--gtest_brief=1"]])
def test_a_sticky_error_that_always_comes_stands(job, program, flags):
    assert job.play([program, *flags], {FIRST: "poison*"}).status == 1


@pytest.mark.parametrize("steady", [False, True])
@pytest.mark.parametrize("known", [POISON, CRASH])
def test_a_test_that_had_no_fair_run_must_pass(job, program, known, steady):
    assert job.play([program], known, steady=steady).ran[-4:] == LATER
    done = job.run([program], known | {LAST: "fail*"})
    assert (done.forgiven, done.standing) == ([GATHERS], [LAST])
    assert done.status == (139 if known is CRASH else 1)
    assert not done.reading.tests_left_unrun


@pytest.mark.parametrize("steady", [False, True])
@pytest.mark.parametrize("flags", [[], ["--gtest_brief=1"]])
def test_a_suite_that_a_sticky_error_had_skipped_is_run(job, program, flags, steady):
    known = POISON | {"pool_uses_gpu": ""}
    plan = known | {FIRST: "poison pass*"}
    done = job.play([program, *flags], known, plan, steady=steady)
    assert (done.status, LAST in done.ran) == (0, True), done.log
    assert job.run([program, *flags], plan | {LAST: "fail*"}).standing == [LAST]


@pytest.mark.parametrize("flags", [[], ["--gtest_brief=1"]])
def test_a_steady_failure_of_a_set_up_stands(job, program, flags):
    done = job.play([program, *flags], {"no_device": ""}, steady=True)
    assert (done.status, "tests after it may not have run" in done.summary) == (1, True)


def test_the_repeats_that_a_crash_cut_off_are_run(job, program):
    done = job.play([program, "--gtest_repeat=2"], CRASH, CRASH | {FIRST: "pass fail"})
    assert done.standing == [FIRST]


def test_a_victim_that_is_then_skipped_has_not_passed(job, program):
    done = job.play([program], POISON, POISON | {LAST: "pass skip"})
    assert done.status == 1
    assert "Pool.Last was a victim, and was not seen to pass" in done.summary


def test_the_remaining_tests_may_meet_another_quarantined_failure(job, program):
    job.quarantine([program], {LAST: "crash"})
    done = job.play([program], CRASH, CRASH | {LAST: "crash"})
    assert (done.status, done.ran) == (0, [GATHERS, NULLS, LAST, LAST, *SIZES])
    assert done.forgiven == [GATHERS, LAST]


@pytest.mark.parametrize(
    ("flags", "plan", "steady"),
    [(["--gtest_brief=1"], {LAST: "quit"}, False), ([], {"loses_device": ""}, True)],
)
def test_a_second_run_that_passes_without_its_tests_proves_nothing(
    job, program, flags, plan, steady
):
    assert job.play([program, *flags], CRASH, CRASH | plan, steady=steady).status == 139


def test_a_crash_that_is_not_quarantined_runs_nothing_more(job, program):
    done = job.play([program], FLAKE, CRASH)
    assert (done.status, done.ran, done.reading.tests_left_unrun) == (139, [], True)


@pytest.mark.parametrize(("steady", "status"), [(False, 0), (True, 139)])
def test_a_crash_that_names_no_test_has_the_shells_fingerprint(job, program, steady, status):
    words = [program, "--gtest_brief=1"]
    [usual] = job.quarantine(words, CRASH, steady=steady)
    assert ("program", "copy_test") in usual.parts
    done = job.run(words, CRASH)
    assert (done.status, [c.fingerprint for c in done.reading.causes]) == (
        status,
        [usual.fingerprint],
    )


@pytest.mark.parametrize("flags", [[], ["--gtest_brief=1"]])
def test_the_tests_after_fail_fast_are_run(job, program, flags):
    done = job.play([program, "--gtest_fail_fast", *flags], FLAKE)
    assert (done.status, done.ran[0], done.ran[-4:]) == (0, GATHERS, LATER)


def test_a_flake_before_a_crash_that_names_no_test_is_seen_to_pass(job, program):
    done = job.play([program, "--gtest_brief=1"], FLAKE | {LAST: "crash"})
    assert (done.status, done.ran) == (0, [FIRST, GATHERS, *LATER, GATHERS])


def test_a_shard_runs_only_its_own_remaining_tests(job, program, monkeypatch):
    monkeypatch.setenv("GTEST_TOTAL_SHARDS", "2")
    monkeypatch.setenv("GTEST_SHARD_INDEX", "1")
    done = job.play([program], CRASH)
    assert (done.status, done.ran) == (0, [GATHERS, LAST, SIZES[1]])


def test_a_shuffle_keeps_its_order(job, program):
    words = [program, "--gtest_shuffle", "--gtest_random_seed=7"]
    job.quarantine(words, CRASH)
    before = Path("ran").read_text().split()
    done = job.run(words, CRASH)
    assert (done.status, sorted(before + done.ran[1:])) == (0, sorted([FIRST, GATHERS, *LATER]))
    assert done.log.count("with a seed of 7 ") == 3


def test_a_repeated_flake_must_pass_only_once(job, program):
    done = job.play([program, "--gtest_repeat=3"], {GATHERS: "pass fail pass pass fail*"})
    assert (done.status, done.ran) == (0, [GATHERS])


@pytest.mark.parametrize("by_flag", [False, True])
def test_a_retry_leaves_the_report_of_the_full_run(job, program, monkeypatch, by_flag):
    if not by_flag:
        monkeypatch.setenv("GTEST_OUTPUT", "xml:report.xml")
    assert job.play([program, *["--gtest_output=xml:report.xml"] * by_flag], FLAKE).status == 0
    assert '<testsuites tests="7" failures="1"' in Path("report.xml").read_text()


def test_wrappers_are_kept_and_a_timeout_can_be_quarantined(job, program):
    done = job.play(["env", "A=1", "timeout", "600", program], {GATHERS: "overrun"})
    assert (done.status, done.ran) == (0, [GATHERS, *LATER])
    assert "$ A=1 timeout 600 ./copy_test --gtest_filter=Copy.Gathers\n" in done.log


def script(text):
    Path("test.sh").write_text(text)
    Path("test.sh").chmod(0o755)
    return ["./test.sh"]


def test_a_script_is_retried_whole(job, program):
    done = job.play(script(f"set -e; {program}; touch second"), FLAKE)
    assert (done.status, done.ran, Path("second").exists()) == (0, [FIRST, GATHERS, *LATER], True)


@pytest.mark.parametrize(
    ("text", "steady", "said"),
    [
        ("set -e; ./copy_test; echo oh dear; exit 1", False, "it is not quarantined"),
        ("./copy_test || exit 3", False, "do not explain status 3"),
        ("./copy_test", True, "tests after it may not have run"),
    ],
)
def test_a_script_may_hide_more(job, program, text, steady, said):
    job.quarantine([program], FLAKE, steady=steady)
    done = job.run(script(text), FLAKE)
    assert done.status
    assert said in done.summary


THROWS = f"{sys.executable} -c 'raise KeyError(7)'"


@pytest.mark.parametrize("known", [FLAKE, CRASH])
@pytest.mark.parametrize(
    ("text", "passes"),
    [
        (f"test -e seen || {THROWS}; touch seen; ./copy_test; exit $?", False),
        ("test -e seen || bash -c 'kill -ABRT $$'; touch seen; ./copy_test; exit $?", False),
        (f"./copy_test; s=$?; test -e seen || {THROWS}; touch seen; exit $s", False),
        (f"{THROWS}; ./copy_test; exit $?", True),
    ],
)
def test_another_program_of_a_script_died_only_the_first_time(job, program, known, text, passes):
    job.quarantine([program], known)
    done = job.run(script(f"#!/bin/bash\n{text}"), known)
    assert (done.status == 0) is passes, done.log


def test_a_reason_that_cannot_be_read_is_never_forgiven(job):
    done = job.play(
        script("test -e seen || { touch seen; echo oh dear; exit 4; }; rm seen; exit 4"), {}
    )
    assert done.status == 4
    Path("seen").unlink(missing_ok=True)
    assert "its reason could not be read" in job.run(["./test.sh"], {}).summary


def test_output_that_was_kept_in_part_forgives_nothing(job, program, monkeypatch):
    monkeypatch.setattr("bot.lab.quarantine.relay.MAX_COPY", 100_000)
    done = job.play(script(f"{program} || {{ seq 40000; exit 1; }}"), FLAKE)
    assert done.status == 1
    assert "the output was read only in part" in done.summary


def test_catch2_is_retried_whole_for_a_name_that_it_has_wrapped(job, catch2, monkeypatch):
    monkeypatch.setenv("FAULT", "flaky")
    Path("count").write_text("3")
    job.quarantine([catch2], {})
    Path("count").write_text("3")
    done = job.run([catch2], {})
    assert (done.status, Path("count").read_text()) == (0, "5"), done.log
    assert done.reading.causes[0].test in done.reading.passed
