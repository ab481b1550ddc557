"""What is broken now, on the overview and in the list of repositories."""

import pytest

from bot.demo.github import cancelled, failed, passed, skipped, timed_out
from bot.demo.github.world import MAINTAINER
from tests.support.stories import (
    COMPILE_ERROR,
    ON_SQLITE,
    OUT_OF_MEMORY,
    assertion,
    configure,
    on_main,
    pytest_log,
    several_on_main,
    success,
)

HANGING = "[ RUN      ] Sort.Stable\n"


async def broken(visitor):
    """The failing jobs on the overview, and the red branches in the list of repositories."""
    listed = (await (await visitor.session.get(f"{visitor.url}/api/repos")).json())["repositories"]
    items = (await visitor.json())["broken"]["items"]
    jobs = [job["job"] for each in items for job in each["jobs"]]
    return jobs, listed["items"][0]["broken_branches"]


@pytest.mark.parametrize("mode", ["active", "observe"])
async def test_a_failure_that_returns_is_broken_since_its_return(bot, repo, visitor, mode):
    configure(repo, f"mode: {mode}")
    await on_main(bot, repo, {"build": failed(COMPILE_ERROR)})
    await several_on_main(bot, repo, 3, {"build": passed()})
    bot.github.clock.advance(days=14)
    back = await on_main(bot, repo, {"build": failed(COMPILE_ERROR)})
    returned = bot.github.clock.now
    bot.github.clock.advance(days=2)
    await on_main(bot, repo, {"build": failed(COMPILE_ERROR)})

    (each,) = (await visitor.json())["broken"]["items"]
    began = (await visitor.json(f"/fingerprints/{each['failure']['fingerprint']}"))["bug"]["began"]

    assert f"Broken since {returned.day} {returned:%b}" in (await visitor.page()).words
    assert (began["came_back"], began["first_bad"]["sha"]) == (True, back.sha)


@ON_SQLITE
async def test_a_job_that_timed_out_breaks_a_run_that_github_calls_cancelled(bot, repo, visitor):
    configure(repo, "rerun: {auto: false}")
    await on_main(bot, repo, {"test": success()})
    run = await on_main(bot, repo, {"test": timed_out(HANGING)})

    assert run.conclusion == "cancelled"
    assert await broken(visitor) == (["test"], ["main"])
    assert "main is broken" in (await visitor.get("/")).words

    await on_main(bot, repo, {"test": success()})
    assert await broken(visitor) == ([], [])


@ON_SQLITE
async def test_a_cancelled_run_counts_only_if_a_job_had_hung(bot, repo, visitor):
    await on_main(bot, repo, {"test": success(), "slow": passed(minutes=100)})
    await on_main(bot, repo, {"test": success(), "slow": cancelled(by=MAINTAINER, minutes=90)})
    assert "main · CI passed Nothing is broken" in (await visitor.page()).words

    await on_main(bot, repo, {"slow": cancelled(HANGING, by=MAINTAINER, minutes=330)})

    assert await broken(visitor) == ([], ["main"])
    assert "CI hangs on main slow ran for 5.5" in (await visitor.page()).words


@pytest.mark.parametrize("skipped_as", ["test (arm64)", "test (${{ matrix.cpu }})"])
async def test_a_failing_job_that_is_then_skipped_stays_broken(bot, repo, visitor, skipped_as):
    await on_main(bot, repo, {"docs": passed(), "test (arm64)": assertion()})
    await several_on_main(bot, repo, 4, {"docs": passed(), skipped_as: skipped()})

    assert await broken(visitor) == (["test (arm64)"], ["main"])
    assert "Later runs have not run it" in (await visitor.page()).words

    await on_main(bot, repo, {"docs": passed(), "test (arm64)": success()})
    assert await broken(visitor) == ([], [])


@ON_SQLITE
async def test_a_job_that_its_workflow_has_dropped_is_not_broken(bot, repo, visitor):
    await on_main(bot, repo, {"test (12.2)": assertion()})
    await several_on_main(bot, repo, 3, {"test (13.0)": success()})

    assert await broken(visitor) == ([], [])


async def test_a_hang_lasts_until_the_job_has_a_result(bot, repo, visitor):
    await on_main(bot, repo, {"docs": passed(), "test": success()})
    hung, soon = (cancelled(by=MAINTAINER, minutes=each) for each in (300, 40))
    for result in (hung, cancelled(by=MAINTAINER), skipped(), soon):
        await on_main(bot, repo, {"docs": passed(), "test": result})
        assert "CI hangs on main test ran for" in (await visitor.page()).words

    await on_main(bot, repo, {"docs": passed(), "test": success()})
    assert await broken(visitor) == ([], [])


@ON_SQLITE
async def test_a_job_of_a_skipped_caller_stays_broken(bot, repo, visitor):
    job = "cpp-tests / run (12.2, arm64)"
    await on_main(bot, repo, {"docs": passed(), job: assertion()})
    await several_on_main(bot, repo, 3, {"docs": passed(), "cpp-tests": skipped()})

    assert await broken(visitor) == ([job], ["main"])


@ON_SQLITE
async def test_a_red_run_breaks_nothing_unless_a_job_that_must_pass_is_failing(bot, repo, visitor):
    configure(repo, "rerun: {auto: false}\noptional_jobs: [trial]")
    await on_main(bot, repo, {"test": success(), "trial": assertion()})
    assert await broken(visitor) == ([], [])

    await on_main(bot, repo, {"test": assertion(), "slow": passed()})
    await on_main(bot, repo, {"test": success(), "slow": cancelled(by=MAINTAINER)})
    assert await broken(visitor) == ([], [])
    assert "CI failed, but no job that must pass is failing now" in (await visitor.page()).words

    await repo.fail_to_start("main")
    await bot.settle()
    assert await broken(visitor) == ([], ["main"])


@ON_SQLITE
async def test_a_branch_that_is_no_longer_tracked_is_not_broken(bot, repo, visitor):
    configure(repo, "branches: [stable]")
    repo.git.branches["stable"] = repo.head()
    await on_main(bot, repo, {"test": assertion()}, branch="stable")
    assert await broken(visitor) == (["test"], ["stable"])

    configure(repo, "branches: []")
    await bot.run(repo, "main", {"test": success()})
    assert await broken(visitor) == ([], [])


@ON_SQLITE
async def test_an_error_that_wanders_between_tests_is_broken_since_its_first(bot, repo, visitor):
    await on_main(bot, repo, {"test": failed(COMPILE_ERROR)})
    began = bot.github.clock.advance(days=2)
    for name in "abc":
        log = pytest_log(fails=[f"tests/test_{name}.py::test_load"], error=OUT_OF_MEMORY)
        await on_main(bot, repo, {"test": failed(log)})
        bot.github.clock.advance(days=2)

    assert f"Broken since {began.day} {began:%b}" in (await visitor.page()).words
