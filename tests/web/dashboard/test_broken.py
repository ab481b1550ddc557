"""What is broken now, on the overview and in the list of repositories."""

import pytest

from bot.demo.github import cancelled, failed, passed, skipped, timed_out
from bot.demo.github.world import MAINTAINER
from tests.support.stories import (
    COMPILE_ERROR,
    ON_SQLITE,
    assertion,
    configure,
    on_main,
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
