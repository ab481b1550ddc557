"""Which failures the check lets through. Every doubt blocks."""

import pytest

from bot.config import CONFIG_PATH
from bot.demo.github import cancelled, failed, lost, passed, skipped, timed_out
from bot.demo.github.world import MAINTAINER
from tests.support.quarantine import (
    broken_main,
    clean,
    enable_check,
    ever_passed,
    known_flake,
    program,
    quarantine,
    state,
    toggle,
)
from tests.support.stories import (
    CAPTURED,
    COMPILE_ERROR,
    EVERY_WAY_IN,
    ON_SQLITE,
    RACE,
    STICKY,
    WRITE,
    advises,
    assertion,
    findings,
    gtest,
    on_main,
    on_pull,
    pytest_log,
    success,
)

FAILS = gtest(fails=["Sort.Stable"], passes=["Sort.Empty"])
SUMMARY = "Some of the required jobs did not succeed.\n"
STOPPED = pytest_log(fails=["tests/test_a.py::test_a"]).replace(
    "=== 1 failed", "!!!!!!!! stopping after 1 failures !!!!!!!!\n=== 1 failed"
)


async def test_a_new_fault_blocks_with_its_cause_and_an_annotation(bot, repo):
    pull, _ = await on_pull(bot, repo, {"test": failed(WRITE), "build": passed()})
    check = repo.check(pull.sha)
    assert (check.name, check.state, ever_passed(repo, pull.sha)) == ("Warpwatch", "failure", False)
    assert "Out-of-bounds write in" in check.title
    assert findings(pull.report)[0][0] in check.summary
    [note] = check.annotations
    assert (note["path"], note["annotation_level"]) == ("src/copying.cu", "failure")
    assert f"src/copying.cu:{note['start_line']}" in pull.report


@EVERY_WAY_IN
async def test_a_failure_that_the_base_commit_has_is_let_through(bot, repo):
    await on_main(bot, repo, {"test": clean("Sort.Stable", "Sort.Empty"), "deploy": skipped()})
    results = {"test": failed(FAILS), "deploy": skipped(), "ok": failed(SUMMARY, needs=["test"])}
    await on_main(bot, repo, results)
    pull, _ = await on_pull(bot, repo, results)
    assert state(repo, pull.sha) == "success"
    assert advises(pull, "This is not your change: `main` has it too.")


@ON_SQLITE
@pytest.mark.parametrize(
    ("at_the_base_commit", "expected"),
    [(assertion(), "success"), (success(), "failure"), (cancelled(), "failure")],
)
async def test_an_earlier_failure_of_the_base_proves_nothing(
    bot, repo, at_the_base_commit, expected
):
    await broken_main(bot, repo)
    repo.push()
    run = await repo.start_run("main", ["test"])
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    assert (state(repo, pull.sha), ever_passed(repo, pull.sha)) == ("pending", False)
    await bot.replay(run, {"test": at_the_base_commit})
    assert state(repo, pull.sha) == expected


CUT_SHORT = {
    "a build error": {"test": failed(COMPILE_ERROR)},
    "a crash": {"test": failed(CAPTURED / "gtest_shuffle_segfault.log")},
    "a sticky error": {"test": failed(STICKY)},
    "a timeout": {"test": timed_out(FAILS)},
    "a stop at the first failure": {"test": failed(STOPPED)},
    "a skipped step": {"test": failed(FAILS, later_steps={"Python tests": "skipped"})},
    "a skipped job": {"test": failed(FAILS), "bench": skipped()},
    "a cancelled job": {"test": failed(FAILS), "bench": cancelled()},
    "a program that did not run": {"test": failed(program("SORT_TEST", fails=["Sort.Stable"]))},
    "an unknown cause": {"test": failed("The frobnicator disagrees.\n")},
    "a lost runner": {"test": lost()},
}


@ON_SQLITE
@pytest.mark.parametrize("results", CUT_SHORT.values(), ids=CUT_SHORT)
async def test_what_cuts_a_job_short_blocks_even_if_the_base_has_it(bot, repo, results):
    enable_check(repo, "rerun: {auto: false}")
    is_program = "SORT_TEST" in str(results["test"].log)
    both = program("SORT_TEST", passes=["Sort.Stable"]) + program("SCAN_TEST", passes=["Scan.A"])
    await on_main(bot, repo, {"test": passed(both * is_program), "bench": passed()})
    await on_main(bot, repo, results)
    pull, _ = await on_pull(bot, repo, results)
    assert (state(repo, pull.sha), ever_passed(repo, pull.sha)) == ("failure", False)


@ON_SQLITE
async def test_a_script_that_names_no_program_is_compared_by_its_suites(bot, repo):
    await on_main(
        bot, repo, {"test": passed(gtest(passes=["Sort.Stable"]) + gtest(passes=["Scan.A"]))}
    )
    await on_main(bot, repo, {"test": assertion()})
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    assert state(repo, pull.sha) == "failure"
    assert "lacks `Scan`" in repo.check(pull.sha).summary


@ON_SQLITE
@pytest.mark.parametrize(
    ("here", "expected"),
    [
        ({"Deploy": "skipped", "Post cache": "skipped"}, "success"),
        ({"Publish results": "failure"}, "success"),
        ({"Python tests": "failure"}, "failure"),
    ],
)
async def test_steps_are_compared_with_those_of_the_base(bot, repo, here, expected):
    await on_main(bot, repo, {"test": passed(later_steps={"Deploy": "skipped"})})
    await on_main(bot, repo, {"test": failed(FAILS, later_steps={"Publish results": "failure"})})
    pull, _ = await on_pull(bot, repo, {"test": failed(FAILS, later_steps=here)})
    assert state(repo, pull.sha) == expected


@ON_SQLITE
async def test_a_change_that_widens_the_bases_failure_is_blocked(bot, repo):
    await broken_main(bot, repo, failed(gtest(fails=["Sort.Stable/0"], passes=["Sort.Stable/1"])))
    await quarantine(bot, repo.issues[0])
    wider = failed(gtest(fails=["Sort.Stable/0", "Sort.Stable/1"]))
    pull, _ = await on_pull(bot, repo, {"test": wider})
    assert state(repo, pull.sha) == "failure"


@ON_SQLITE
async def test_a_job_that_has_passed_beside_the_failure_is_no_gate(bot, repo):
    await on_main(bot, repo, {"test": failed(FAILS), "licences": passed(needs=["test"])})
    results = {"test": failed(FAILS), "licences": failed("Two are wrong.\n", needs=["test"])}
    pull, _ = await on_pull(bot, repo, results)
    assert state(repo, pull.sha) == "failure"


@ON_SQLITE
async def test_only_its_own_runs_success_or_the_config_tolerates_a_job(bot, repo):
    tolerated = {"test": failed(FAILS), "next": failed(WRITE, continue_on_error=True)}
    await on_main(bot, repo, tolerated | {"test": passed(), "next": lost(continue_on_error=True)})
    green, _ = await on_pull(bot, repo, tolerated | {"test": passed()})
    await on_main(bot, repo, {"test": failed(FAILS), "next": passed()})
    files = {CONFIG_PATH: "check: {enabled: true}\noptional_jobs: [next]"}
    red, _ = await on_pull(bot, repo, tolerated, files=files)
    assert (state(repo, green.sha), state(repo, red.sha)) == ("success", "failure")
    enable_check(repo, "optional_jobs: [next]")
    await red.say(MAINTAINER, "/warpwatch explain")
    await bot.settle()
    assert state(repo, red.sha) == "success"


@ON_SQLITE
async def test_a_mute_lets_through_and_a_mark_does_not(bot, repo):
    enable_check(repo, "rerun: {auto: false}")
    pull, _ = await on_pull(bot, repo, {"test": failed(RACE)})
    [(fingerprint, _)] = findings(pull.report)
    for command, expected in (
        (f"mark {fingerprint} flaky it is", "failure"),
        (f"mark {fingerprint} auto", "failure"),
        (f"mute {fingerprint} it is benign", "success"),
        (f"unmute {fingerprint}", "failure"),
    ):
        await pull.say(MAINTAINER, f"/warpwatch {command}")
        await bot.settle()
        assert state(repo, pull.sha) == expected, command


@ON_SQLITE
async def test_a_quarantined_flake_counts_only_once_its_test_has_passed(bot, repo):
    enable_check(repo, "rerun: {auto: false}")
    issue = await known_flake(bot, repo)
    await quarantine(bot, issue)
    await known_flake(bot, repo, "Sort.Empty")
    other_job = {"arm": clean("Sort.Stable", "Sort.Empty")}
    pull, run = await on_pull(bot, repo, {"test": failed(FAILS)} | other_job)
    assert state(repo, pull.sha) == "failure"
    await bot.replay(run, {"test": failed(gtest(fails=["Sort.Empty"], passes=["Sort.Stable"]))})
    assert not ever_passed(repo, pull.sha)
    await quarantine(bot, issue, "the later failure too")
    assert state(repo, pull.sha) == "success"
    assert "its test has passed on this commit" in repo.check(pull.sha).summary
    await toggle(bot, issue)
    assert state(repo, pull.sha) == "failure"


@ON_SQLITE
async def test_a_steady_quarantine_covers_a_base_commit_that_was_once_clean(bot, repo):
    enable_check(repo, "rerun: {auto: false}")
    await on_main(bot, repo, {"test": success()})
    pull = await repo.open_pull()
    run = await repo.start_run(pull, ["test"])
    issue = await broken_main(bot, repo)
    await run.play({"test": assertion()})
    await bot.settle()

    assert state(repo, pull.sha) == "failure"
    await quarantine(bot, issue)
    assert state(repo, pull.sha) == "success"
    await on_main(bot, repo, {"test": success()})
    again, _ = await on_pull(bot, repo, {"test": assertion()}, author="author-2")
    assert not ever_passed(repo, again.sha)


@ON_SQLITE
async def test_a_label_that_came_off_unheard_is_noticed_before_a_pass(bot, repo):
    await on_main(bot, repo, {"test": success()})
    pull = await repo.open_pull()
    run = await repo.start_run(pull, ["test"])
    issue = await broken_main(bot, repo)
    enable_check(repo, "rerun: {auto: false}")
    await quarantine(bot, issue)
    issue.set_label("warpwatch-quarantine", on=False, by=MAINTAINER)
    await run.play({"test": assertion()})
    await bot.settle()
    assert (state(repo, pull.sha), ever_passed(repo, pull.sha)) == ("failure", False)


@ON_SQLITE
@pytest.mark.parametrize(("minutes", "expected"), [(0, "success"), (3, "failure")])
async def test_an_unnamed_gate_must_begin_as_the_last_job_ends(
    bot, github, repo, minutes, expected
):
    await on_main(bot, repo, {"test": failed(FAILS)})
    pull = await repo.open_pull()
    run = await repo.start_run(pull, ["test"])
    await run.finish_job("test", failed(FAILS))
    github.clock.advance(minutes=minutes)
    await bot.replay(run, {"abi": failed("A symbol was removed.\n", needs=["test"])})
    assert state(repo, pull.sha) == expected


@ON_SQLITE
@pytest.mark.parametrize("has_expired", [True, False])
async def test_a_script_that_stopped_is_told_by_how_many_commands_it_ran(bot, repo, has_expired):
    def dots(count, last):
        return f"=== test session starts ===\n2 workers [{count} items]\n\n{last}\n"

    green = dots(3, "... [100%]\n=== 3 passed in 1.00s ===")
    red = dots(3, "..F [100%]\n=== short test summary info ===\nFAILED a.py::test_a - assert 0")
    red += "=== 1 failed, 2 passed in 1.00s ===\n"
    run = await on_main(bot, repo, {"test": passed(green * 2)})
    run.logs_expired = has_expired
    await on_main(bot, repo, {"test": failed(red)})
    pull, _ = await on_pull(bot, repo, {"test": failed(red)})
    assert state(repo, pull.sha) == "failure"
    assert ("1 of the 2 test commands" in repo.check(pull.sha).summary) != has_expired


@ON_SQLITE
async def test_a_job_that_a_path_filter_skipped_was_not_cut_short(bot, repo):
    for java in (passed(), skipped()):
        await on_pull(bot, repo, {"test": passed(), "java": java})
    await on_main(bot, repo, {"test": failed(FAILS)})
    before, _ = await on_pull(bot, repo, {"java": skipped(), "test": failed(FAILS)})
    after, _ = await on_pull(bot, repo, {"test": failed(FAILS), "java": skipped()})
    assert (state(repo, before.sha), state(repo, after.sha)) == ("success", "failure")
