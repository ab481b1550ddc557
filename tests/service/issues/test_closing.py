"""An issue closes when its bug is gone, and not before."""

import pytest

from bot.demo.github import failed, passed
from bot.demo.samples import linalg_memcheck
from tests.support.stories import (
    CLEAN,
    COMPILE_ERROR,
    ON_SQLITE,
    WRITE,
    assertion,
    flip_on_main,
    gtest,
    on_main,
    on_pull,
    pytest_log,
    section,
    several_on_main,
    success,
)

pytestmark = ON_SQLITE

BROKEN, MENDED = {"test": assertion()}, {"test": success()}


async def test_a_namesake_in_another_workflow_closes_nothing(bot, repo, github):
    await several_on_main(bot, repo, 2, BROKEN, workflow="Nightly")
    await several_on_main(bot, repo, 3, MENDED)
    assert repo.issues[0].state == "open"
    await several_on_main(bot, repo, 3, MENDED, workflow="Nightly")
    assert repo.issues[0].state == "closed"


async def test_nor_do_its_runs_clear_a_flake(bot, repo, github):
    for _ in range(4):
        await bot.replay(await on_main(bot, repo, BROKEN, workflow="Nightly"), MENDED)
    github.clock.advance(days=8)
    await on_main(bot, repo, MENDED, workflow="Nightly")
    await several_on_main(bot, repo, 7, MENDED)
    assert repo.issues[0].state == "open"
    await several_on_main(bot, repo, 6, MENDED, workflow="Nightly")
    assert repo.issues[0].state == "closed"


async def test_a_dropped_configuration_is_not_mended_by_a_sibling(bot, repo, github):
    sibling = {"test (amd64)": success()}
    await several_on_main(bot, repo, 4, sibling | {"test (arm64)": assertion()})
    await several_on_main(bot, repo, 3, sibling)
    github.clock.advance(days=8)
    await on_main(bot, repo, sibling)
    [issue] = repo.issues
    assert issue.state == "open" and "only a person can close this" in issue.body


async def test_it_stays_open_while_pull_requests_show_it_in_a_dropped_job(bot, repo, github):
    await several_on_main(bot, repo, 4, {"test (12.2)": assertion()})
    await on_main(bot, repo, {"test (13.0)": success()})
    await on_pull(bot, repo, {"test (12.2)": assertion()})
    await several_on_main(bot, repo, 3, {"test (13.0)": success()})
    assert repo.issues[0].state == "open"
    github.clock.advance(days=8)
    await on_main(bot, repo, {"test (13.0)": success()})
    assert repo.issues[0].state == "closed"


async def test_two_authors_on_newer_code_reopen_it(bot, repo):
    await several_on_main(bot, repo, 2, BROKEN)
    await several_on_main(bot, repo, 4, MENDED)
    [issue] = repo.issues
    for author, state in (("author-1", "closed"), ("author-2", "open")):
        await on_pull(bot, repo, BROKEN, author=author)
        assert issue.state == state


async def test_a_green_job_that_skips_the_test_closes_nothing(bot, repo):
    await several_on_main(bot, repo, 2, BROKEN)
    await several_on_main(bot, repo, 3, {"test": passed(gtest(passes=["Sort.Other"]))})
    assert repo.issues[0].state == "open"


async def test_a_flake_closes_in_a_job_that_is_never_green(bot, repo, github):
    flake, other = "test_a.py::test_flake", "test_b.py::test_broken"
    without = {"test": failed(pytest_log(fails=[other], passes=[flake]))}
    for _ in range(4):
        run = await on_main(bot, repo, {"test": failed(pytest_log(fails=[flake, other]))})
        await bot.replay(run, without)
    github.clock.advance(days=8)
    await several_on_main(bot, repo, 7, without)
    assert {"flake" in issue.title: issue.state for issue in repo.issues} == {
        True: "closed",
        False: "open",
    }


async def test_a_bug_that_came_back_gives_the_commits_of_its_return(bot, repo):
    await on_main(bot, repo, MENDED)
    first, _ = await several_on_main(bot, repo, 2, BROKEN)
    *_, good = await several_on_main(bot, repo, 3, MENDED)
    bad, *_ = await several_on_main(bot, repo, 8, BROKEN)
    [issue] = repo.issues
    assert f"**Came back:** last good `{good.sha[:7]}`, first bad `{bad.sha[:7]}`" in issue.body
    assert f"`{first.sha[:7]}`" not in issue.body


async def test_a_rate_names_its_span_and_counts_the_clean_runs_too(bot, repo, github):
    for _ in range(2):
        await flip_on_main(bot, repo, assertion())
    await several_on_main(bot, repo, 2, MENDED)
    [issue] = repo.issues
    await issue.say("maintainer", "/warpwatch explain")
    await bot.settle()
    assert "2 of 4 runs from " in issue.body and f" to {github.clock.now.date()}" in issue.body


async def test_a_defect_seen_once_in_a_rare_job_says_what_closes_it(bot, repo, github):
    clean = {"memcheck": passed(CLEAN)}
    await several_on_main(bot, repo, 3, clean)
    await on_main(bot, repo, {"memcheck": passed(WRITE)})
    [issue] = repo.issues
    assert "1% of the time" in issue.body and "30 quiet days and 10 clean runs" in issue.body
    for _ in range(10):
        assert issue.state == "open"
        github.clock.advance(days=3.5)
        await on_main(bot, repo, clean)
    assert issue.state == "closed" and "No fix is proved" in issue.body


async def test_a_job_is_remembered_however_many_sightings_come_after_it(bot, repo, monkeypatch):
    monkeypatch.setattr("bot.history.sightings.MAX_SIGHTINGS", 4)
    await several_on_main(bot, repo, 2, BROKEN, branch="release/2.4")
    await several_on_main(bot, repo, 4, BROKEN)
    await several_on_main(bot, repo, 3, MENDED)
    [issue] = repo.issues
    assert issue.state == "open"
    assert " on `release/2.4`.**" in issue.body and "`main` now runs clean" in issue.body


async def test_a_test_that_a_stop_at_the_first_failure_hid_must_pass_too(bot, repo):
    one, two, error = "test_a.py::test_one", "test_b.py::test_two", "OSError: the device is gone"
    await several_on_main(bot, repo, 2, {"test": failed(pytest_log(fails=[one, two], error=error))})
    await on_main(bot, repo, {"test": failed(pytest_log(fails=[one], error=error))})
    await several_on_main(bot, repo, 3, {"test": passed(pytest_log(passes=[one], skips=[two]))})
    [issue] = repo.issues
    assert (issue.state, section(issue, "Mended")) == ("open", [one])
    assert "only a person can close this" in issue.body and "Still has it" not in issue.body


async def test_a_program_that_is_dropped_closes_nothing(bot, repo):
    log = linalg_memcheck(erring=["PROJECTOR_TEST"], new_cublas=True)
    brief = "".join(line for line in log.splitlines(True) if not line.startswith(("[ RUN", "[   ")))
    await several_on_main(bot, repo, 2, {"memcheck": passed(brief)})
    await several_on_main(bot, repo, 3, {"memcheck": passed(brief.rpartition("+ compute")[0])})
    assert repo.issues[0].state == "open"


async def test_a_build_error_closes_once_tests_run_though_they_fail(bot, repo):
    await on_main(bot, repo, {"test": failed(COMPILE_ERROR)})
    red = failed(gtest(fails=["Sort.Stable"], passes=["Sort.Empty"]))
    await several_on_main(bot, repo, 3, {"test": red})
    assert [issue.state for issue in repo.issues] == ["closed", "open"]


async def test_a_test_that_passes_in_another_shard_is_mended(bot, repo):
    await several_on_main(bot, repo, 2, {"test (1/2)": assertion(), "test (2/2)": passed()})
    other = failed(pytest_log(fails=["test_a.py::test_other"]))
    await several_on_main(bot, repo, 3, {"test (1/2)": other, "test (2/2)": success()})
    assert [issue.state for issue in repo.issues] == ["closed", "open"]


async def test_a_return_in_another_job_gives_its_own_commits(bot, repo):
    await several_on_main(bot, repo, 2, {"old": assertion(), "new": success()})
    *_, good = await several_on_main(bot, repo, 3, {"old": success(), "new": success()})
    bad = await on_main(bot, repo, {"old": success(), "new": assertion()})
    [issue] = repo.issues
    assert f"last good `{good.sha[:7]}`, first bad `{bad.sha[:7]}`" in issue.body
    assert "**Fails:** `new`\n" in issue.body


@pytest.mark.parametrize(("clean_runs_between", "state"), [(0, "closed"), (1, "open")])
async def test_a_flake_outlives_a_steady_fault_that_looks_like_it(
    bot, repo, clean_runs_between, state
):
    await on_main(bot, repo, MENDED)
    for author in ("first", "second"):
        await bot.run(repo, await repo.open_pull(author=author), BROKEN)
    await several_on_main(bot, repo, clean_runs_between, MENDED)
    await several_on_main(bot, repo, 4, BROKEN)
    await several_on_main(bot, repo, 3, MENDED)
    assert [issue.state for issue in repo.issues] == [state]
