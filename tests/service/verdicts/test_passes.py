"""A pass counts only if the thing that failed ran."""

import pytest

from bot.demo.github import cancelled, failed, passed, skipped
from tests.support.stories import (
    CLEAN,
    ON_SQLITE,
    RACE,
    WRITE,
    advises,
    assertion,
    configure,
    on_main,
    on_pull,
    pytest_log,
    success,
    verdicts,
)

pytestmark = ON_SQLITE

SORT, SCAN = "tests/test_sort.py::test_stable", "tests/test_scan.py::test_sum"
FAILS = failed(pytest_log(fails=[SORT], passes=[SCAN]))
PASSES = passed(pytest_log(passes=[SORT, SCAN]))
SKIPS = passed(pytest_log(skips=[SORT], passes=[SCAN]))
LEAVES_OUT = passed(pytest_log(passes=[SCAN]))


@pytest.mark.parametrize(
    ("in_ci", "verdict"),
    [(success(), "new"), (passed(), "new"), (assertion(), "broken-base")],
    ids=["the test passes", "the job passes", "it fails too"],
)
async def test_a_nightly_job_of_the_same_name_is_another_job(bot, repo, in_ci, verdict):
    await on_main(bot, repo, {"test": in_ci})
    await bot.run(repo, "main", {"test": assertion()}, workflow="Nightly", event="schedule")
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    assert verdicts(pull) == [verdict]


@pytest.mark.parametrize(("workflow", "verdict"), [("Docs", "broken-base"), ("CI", "new")])
async def test_a_pass_in_another_workflow_hides_no_failure(bot, repo, workflow, verdict):
    await on_main(bot, repo, {"test": assertion()})
    await on_main(bot, repo, {"test": passed()}, workflow=workflow)
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    assert verdicts(pull) == [verdict]


def dots(*rows, ending="=== 2 passed in 1.00s ==="):
    return "\n".join(["=== test session starts ===", *rows, "", ending]) + "\n"


SCAN_FAILED = f"=== short test summary info ===\nFAILED {SCAN} - KeyError: 'sum'\n"
# What main's job shows on the commit after the failure, and whether that clears main.
LATER = {
    "the test passes": (PASSES, True),
    "the job passes and lists no test": (passed(), True),
    "the test passes in a red job": (failed(pytest_log(fails=[SCAN], passes=[SORT])), True),
    "the test is skipped": (SKIPS, False),
    "the test is left out": (LEAVES_OUT, False),
    "the job is skipped": (skipped(), False),
    "the job is cancelled": (cancelled(by="maintainer"), False),
    "dots finish its file": (passed(dots("tests/test_sort.py .. [100%]")), True),
    "dots show only other files": (passed(dots("tests/test_scan.py .. [100%]")), False),
    "dots finish its file in a red job": (
        failed(
            dots(
                "tests/test_sort.py .. [ 66%]",
                "tests/test_scan.py F [100%]",
                ending=f"{SCAN_FAILED}=== 1 failed, 2 passed in 1.00s ===",
            )
        ),
        True,
    ),
    "dots stop in its file": (
        failed(dots("tests/test_sort.py .", ending="Fatal Python error: Aborted")),
        False,
    ),
}


@pytest.mark.parametrize(("later", "clears"), LATER.values(), ids=LATER)
async def test_main_is_clean_only_where_the_test_ran_and_passed(bot, repo, later, clears):
    configure(repo, "rerun: {auto: false}\n")
    await on_main(bot, repo, {"test": FAILS})
    await on_main(bot, repo, {"test": later})
    pull, _ = await on_pull(bot, repo, {"test": FAILS})
    assert verdicts(pull) == ["new" if clears else "broken-base"]


@pytest.mark.parametrize("rerun_has_ended", [False, True])
async def test_a_pass_in_a_red_job_stands_while_that_job_is_rerun(bot, repo, rerun_has_ended):
    other_failure = {"test": failed(pytest_log(fails=[SCAN], passes=[SORT]))}
    await on_main(bot, repo, {"test": FAILS})
    probed = await on_main(bot, repo, other_failure)
    if rerun_has_ended:
        await bot.replay(probed, other_failure)
    pull, _ = await on_pull(bot, repo, {"test": FAILS})
    assert (len(probed.reruns), verdicts(pull)) == (1, ["new"])


@pytest.mark.parametrize(("later", "advice"), [(FAILS, "Wait for"), (SKIPS, "Update your")])
async def test_updating_helps_once_main_skips_the_test_but_it_is_not_called_fixed(
    bot, repo, later, advice
):
    await on_main(bot, repo, {"test": FAILS})
    pull, _ = await on_pull(bot, repo, {"test": FAILS})
    await on_main(bot, repo, {"test": later})
    assert advises(pull, advice)
    assert not any(claim in pull.report for claim in ("clean", "mended", "fixed"))


@pytest.mark.parametrize(("rerun", "verdict"), [(SKIPS, "new"), (PASSES, "flaky")])
async def test_a_rerun_that_skips_the_test_is_no_flip(bot, repo, rerun, verdict):
    await bot.replay(await on_main(bot, repo, {"test": FAILS}), {"test": rerun})
    await on_main(bot, repo, {"test": PASSES})
    pull, _ = await on_pull(bot, repo, {"test": FAILS})
    assert verdicts(pull) == [verdict]


NO_RACE = (
    "========= COMPUTE-SANITIZER\n"
    "========= RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)\n"
)


@pytest.mark.parametrize(
    ("later", "verdict"), [(CLEAN, "broken-base"), (NO_RACE, "new")], ids=["memcheck", "racecheck"]
)
async def test_only_the_same_checker_clears_a_finding(bot, repo, later, verdict):
    await on_main(bot, repo, {"sanitize": failed(RACE)})
    await on_main(bot, repo, {"sanitize": passed(later)})
    pull, _ = await on_pull(bot, repo, {"sanitize": failed(RACE)})
    assert verdicts(pull) == [verdict]


@pytest.mark.parametrize(("in_a_rerun", "verdict"), [(False, "new"), (True, "flaky")])
async def test_a_pass_under_other_settings_is_no_flip(bot, repo, in_a_rerun, verdict):
    other_settings = f"+ SORT_BACKEND=cpu pytest -v\n{PASSES.log}"
    log = f"+ pytest -v\n{FAILS.log}" + ("" if in_a_rerun else other_settings)
    run = await on_main(bot, repo, {"test": failed(log)})
    await bot.replay(run, {"test": PASSES if in_a_rerun else failed(log)})
    await on_main(bot, repo, {"test": PASSES})
    pull, _ = await on_pull(bot, repo, {"test": FAILS})
    assert verdicts(pull) == [verdict]


def shards(first, second, job="test"):
    return {f"{job} (shard 1)": first, f"{job} (shard 2)": second}


@pytest.mark.parametrize(
    ("without", "between", "verdict"),
    [(LEAVES_OUT, FAILS, "new"), (passed(), FAILS, "new"), (LEAVES_OUT, PASSES, "flaky")],
    ids=["it moves", "it moves, and green logs list no test", "it comes and goes"],
)
async def test_a_failure_that_moves_between_shards_is_no_flake(
    bot, repo, without, between, verdict
):
    configure(repo, "rerun: {auto: false}\n")
    here, there, mended = shards(FAILS, without), shards(without, between), shards(PASSES, without)
    for results in (mended, here, there, here, there, mended):
        await on_main(bot, repo, results)
    pull, _ = await on_pull(bot, repo, here)
    assert verdicts(pull) == [verdict]


@pytest.mark.parametrize(
    ("other_shard", "state"), [(failed(WRITE), "open"), (passed(CLEAN), "closed")]
)
async def test_an_issue_stays_open_while_another_shard_shows_its_bug(bot, repo, other_shard, state):
    configure(repo, "rerun: {auto: false}\n")
    for _ in range(2):
        await on_main(bot, repo, shards(failed(WRITE), passed(CLEAN), "memcheck"))
    for _ in range(3):
        await on_main(bot, repo, shards(passed(CLEAN), other_shard, "memcheck"))
    assert [issue.state for issue in repo.issues] == [state]


@pytest.mark.parametrize(("nightly", "state"), [(failed(WRITE), "open"), (passed(CLEAN), "closed")])
async def test_an_issue_stays_open_while_newer_code_shows_its_bug(bot, repo, nightly, state):
    configure(repo, "rerun: {auto: false}\n")
    for result in [failed(WRITE)] * 2 + [passed(CLEAN)] * 2:
        await on_main(bot, repo, {"memcheck": result})
    await bot.run(repo, "main", {"memcheck": nightly}, workflow="Nightly", event="schedule")
    await on_main(bot, repo, {"memcheck": passed(CLEAN)})
    assert [issue.state for issue in repo.issues] == [state]
