"""The CI says which jobs must pass, whatever they are named."""

import pytest

from bot.demo.github import cancelled, failed, lost, not_acquired, passed
from tests.support.stories import (
    COMPILE_ERROR,
    ON_SQLITE,
    WRITE,
    advises,
    gtest,
    on_main,
    on_pull,
    verdicts,
)

pytestmark = ON_SQLITE

SUMMARY = "Some of the required jobs did not succeed.\n"
ASSERTION = gtest(fails=["Sort.Stable"])


def asks_for_a_fix(pull):
    return pull.report is not None and advises(pull, "Fix")


@pytest.mark.parametrize(
    ("log", "is_a_test"), [(ASSERTION, True), (SUMMARY, False)], ids=["a test", "a summary"]
)
async def test_a_gates_name_hides_no_known_cause(bot, repo, log, is_a_test):
    pull, run = await on_pull(bot, repo, {"build": lost(), "tests-aggregate": failed(log)})
    assert (asks_for_a_fix(pull), "Sort.Stable" in pull.report) == (is_a_test, is_a_test)
    assert len(run.reruns) == (0 if is_a_test else 1)


SUMMARIES = {
    "it waits for the lost job": (failed(SUMMARY, needs=["test"]), 1),
    "it starts with the lost job": (failed(SUMMARY), 0),
    "it waits, and fails a test": (failed(ASSERTION, needs=["test"]), 0),
    "it waits, and runs tests": (failed(gtest(passes=["A.B"]) + SUMMARY, needs=["test"]), 0),
}


@pytest.mark.parametrize(("summary", "reruns"), SUMMARIES.values(), ids=SUMMARIES)
async def test_a_summary_job_of_any_name_blocks_no_rerun(bot, repo, summary, reruns):
    _, run = await on_pull(bot, repo, {"test": lost(), "ready to land": summary})
    assert len(run.reruns) == reruns


@pytest.mark.parametrize("tolerated", [True, False])
async def test_nobody_is_told_to_fix_a_job_that_leaves_its_run_green(bot, repo, tolerated):
    results = {"test": passed(), "next": failed(COMPILE_ERROR, continue_on_error=tolerated)}
    pull, run = await on_pull(bot, repo, results)
    assert (asks_for_a_fix(pull), run.reruns) == (not tolerated, [])


@pytest.mark.parametrize(("tolerated", "reruns"), [(True, 0), (False, 1)])
async def test_a_green_run_is_not_rerun(bot, repo, tolerated, reruns):
    _, run = await on_pull(bot, repo, {"test": passed(), "next": lost(continue_on_error=tolerated)})
    assert len(run.reruns) == reruns


@pytest.mark.parametrize(("tolerated", "reruns"), [(True, 1), (False, 0)])
async def test_a_job_that_main_tolerates_blocks_no_rerun(bot, repo, tolerated, reruns):
    await on_main(bot, repo, {"test": passed(), "next": failed(WRITE, continue_on_error=tolerated)})
    broken = failed(COMPILE_ERROR, continue_on_error=tolerated)
    _, run = await on_pull(bot, repo, {"test": lost(), "next": broken})
    assert len(run.reruns) == reruns


@pytest.mark.parametrize("tolerated", [True, False])
async def test_main_teaches_what_is_tolerated_to_a_run_still_going(bot, repo, tolerated):
    await on_main(
        bot, repo, {"test": passed(), "next": failed(ASSERTION, continue_on_error=tolerated)}
    )
    pull = await repo.open_pull()
    run = await repo.start_run(pull, ["test", "next"])
    await run.finish_job("next", failed(COMPILE_ERROR, continue_on_error=tolerated))
    await bot.settle()
    assert asks_for_a_fix(pull) == (not tolerated)


@pytest.mark.parametrize(("gate", "must_pass"), [(passed, False), (failed, True)])
async def test_a_job_that_failed_beside_a_gate_that_passed_is_tolerated(bot, repo, gate, must_pass):
    results = {"next": failed(COMPILE_ERROR), "all-green": gate(needs=["next"])}
    pull, run = await on_pull(bot, repo, results)
    assert (run.conclusion, asks_for_a_fix(pull)) == ("failure", must_pass)


@pytest.mark.parametrize("tolerated", [True, False])
async def test_a_defect_on_main_is_filed_whether_or_not_its_job_must_pass(bot, repo, tolerated):
    await on_main(bot, repo, {"test": passed(), "next": failed(WRITE, continue_on_error=tolerated)})
    assert ["fill_kernel" in issue.title for issue in repo.issues] == [True]


@pytest.mark.parametrize(("first", "reruns"), [("held", 1), ("none", 1), ("passed", 0)])
async def test_waiting_for_approval_is_no_attempt(bot, repo, first, reruns):
    """A job whose log is missing is rerun only on its first attempt."""
    pull = await repo.open_pull(fork=True)
    if first == "held":
        run = await repo.hold_run(pull)
        await bot.settle()
        assert pull.report is None
        await run.approve(["test"])
    else:
        run = await repo.start_run(pull, ["test"])
    if first == "passed":
        await bot.replay(run)
        await run.rerun_by_person("all")
    await bot.replay(run, {"test": failed(None)})
    assert len([each for each in run.reruns if each.by.endswith("[bot]")]) == reruns


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (not_acquired(), ["infrastructure"]),
        (not_acquired(conclusion="failure"), ["infrastructure"]),
        (cancelled(None, by="maintainer"), []),
    ],
    ids=["listed as cancelled", "listed as failed", "cancelled by a person"],
)
async def test_a_job_that_no_runner_took_is_rerun(bot, repo, result, expected):
    pull, run = await on_pull(bot, repo, {"build": passed(), "test": result})
    assert (verdicts(pull), len(run.reruns)) == (expected, len(expected))


@pytest.mark.parametrize(
    ("name", "needs", "expected"),
    [
        ("coverage-aggregate", ["test"], ["new"]),
        ("gpu-gate", ["build"], ["new"]),
        ("merge-gate", ["build", "test"], []),
    ],
)
async def test_a_passing_job_is_no_gate_by_its_name_alone(bot, repo, name, needs, expected):
    pull = await repo.open_pull()
    run = await repo.start_run(pull, ["build", "test"])
    for job in needs:
        await run.finish_job(job, failed(ASSERTION) if job == "test" else passed())
    await run.finish_job(name, passed("Done.\n", needs=needs))
    await run.play({} if "test" in needs else {"test": failed(ASSERTION)})
    await bot.settle()
    assert verdicts(pull) == expected


async def test_many_jobs_that_no_runner_took_are_rerun(bot, repo):
    pull, run = await on_pull(bot, repo, {f"test ({n})": not_acquired() for n in "abcd"})
    assert (verdicts(pull), len(run.reruns)) == (["infrastructure"], 1)
