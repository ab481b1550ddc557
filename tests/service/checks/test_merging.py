"""What it takes for a blameless change to merge, and for a faulty one not to."""

import pytest

from bot.demo.github import failed, passed
from tests.support.quarantine import (
    broken_main,
    clean,
    enable_check,
    ever_passed,
    quarantine,
    state,
)
from tests.support.stories import (
    CAPTURED,
    DISK_FULL,
    EVERY_WAY_IN,
    ON_SQLITE,
    OUT_OF_MEMORY,
    assertion,
    on_main,
    on_pull,
    pytest_log,
)

SUMMARY = "Some of the required jobs did not succeed.\n"
TESTS = [f"tests/test_big.py::test_{name}" for name in ("sort", "scan", "join")]


def reruns(run):
    return [(each.kind, sorted(each.jobs)) for each in run.reruns]


def out_of_memory(test):
    others = [each for each in TESTS if each != test]
    return failed(pytest_log(fails=[test], passes=others, error=OUT_OF_MEMORY))


@EVERY_WAY_IN
async def test_a_machine_fault_beside_the_bases_failure_is_rerun_alone(bot, repo):
    await broken_main(bot, repo, arm=clean("Scan.A"))
    gate = failed(SUMMARY, needs=["test", "arm"])
    results = {"test": assertion(), "arm": failed(DISK_FULL), "ok": gate}
    pull, run = await on_pull(bot, repo, results)
    assert (reruns(run), state(repo, pull.sha)) == ([("job", ["arm"])], "pending")
    assert "`arm` alone" in pull.report
    await bot.replay(run, {"arm": clean("Scan.A"), "ok": gate})
    assert (len(run.reruns), state(repo, pull.sha)) == (1, "success")


@ON_SQLITE
async def test_the_job_that_was_rerun_alone_can_still_show_the_changes_own_fault(bot, repo):
    await broken_main(bot, repo, arm=clean("Scan.A"))
    pull, run = await on_pull(bot, repo, {"test": assertion(), "arm": failed(DISK_FULL)})
    await bot.replay(run, {"arm": assertion("Scan.A")})
    assert (len(run.reruns), ever_passed(repo, pull.sha)) == (1, False)


@ON_SQLITE
async def test_nothing_is_rerun_beside_a_failure_that_blocks_anyway(bot, repo):
    crash = failed(CAPTURED / "gtest_shuffle_segfault.log")
    await broken_main(bot, repo, crash, arm=clean("Scan.A"))
    for result in (crash, assertion("Its.Own")):
        pull, run = await on_pull(bot, repo, {"test": result, "arm": failed(DISK_FULL)})
        assert (run.reruns, state(repo, pull.sha)) == ([], "failure")


@ON_SQLITE
@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ({}, ("job", ["test"])),
        ({"arm": failed(DISK_FULL)}, ("failed", ["arm", "next", "test"])),
        ({"gate": failed(SUMMARY)}, ("failed", ["gate", "next", "test"])),
    ],
    ids=["one job", "two jobs", "a gate that does not need the job"],
)
async def test_an_optional_job_is_left_out_of_a_rerun_if_github_allows(bot, repo, others, expected):
    enable_check(repo, "optional_jobs: [next]")
    _, run = await on_pull(bot, repo, {"test": failed(DISK_FULL), "next": assertion()} | others)
    assert reruns(run) == [expected]


@ON_SQLITE
async def test_a_fault_that_fails_another_test_in_every_attempt_has_not_passed(bot, repo):
    all_pass = {"test": passed(pytest_log(passes=TESTS))}
    for test in TESTS:
        await bot.replay(await on_main(bot, repo, {"test": out_of_memory(test)}), all_pass)
    for issue in (each for each in repo.issues if each.state == "open"):
        await quarantine(bot, issue)
    pull, run = await on_pull(bot, repo, {"test": out_of_memory(TESTS[0])})
    for test in TESTS[1:]:
        await bot.replay(run, {"test": out_of_memory(test)})
    assert (state(repo, pull.sha), ever_passed(repo, pull.sha)) == ("failure", False)
    await bot.replay(run, all_pass)
    assert state(repo, pull.sha) == "success"
