"""The check on Jenkins and Buildkite."""

import pytest

from bot.demo.github import failed, passed, skipped
from tests.stories.conftest import buildkite, jenkins  # noqa: F401 (fixtures)
from tests.support import buildkite as stand_in
from tests.support.maintenance import maintain
from tests.support.quarantine import ever_passed, state
from tests.support.stories import ON_SQLITE, WRITE

pytestmark = ON_SQLITE


@pytest.fixture
def servers(jenkins, buildkite):  # noqa: F811
    return {"jenkins": jenkins, "buildkite": buildkite}


@pytest.fixture
def environment(servers):
    return servers["jenkins"].environment | servers["buildkite"].environment


async def test_a_blocked_job_is_waited_for_unless_merges_go_without_it(
    bot, repo, servers, monkeypatch
):
    monkeypatch.setitem(stand_in._JOB_STATES, "skipped", {"state": "blocked"})
    merged = await repo.open_pull()
    await bot.run(servers["buildkite"], merged, {"kernels": passed(), "bench": skipped()})
    await merged.merge()
    usual, held = await repo.open_pull(), await repo.open_pull(fork=True)
    await bot.run(servers["buildkite"], usual, {"kernels": passed(), "bench": skipped()})
    await bot.run(servers["buildkite"], held, {"upload": passed(), "kernels": skipped()})
    assert (state(repo, usual.sha), state(repo, held.sha)) == ("success", "pending")
    assert "unblock `kernels`" in repo.check(held.sha).summary


async def test_a_rebuild_that_skips_the_failed_stage_does_not_clear_it(bot, repo, servers):
    pull = await repo.open_pull()
    run = await bot.run(servers["jenkins"], pull, {"a": failed(WRITE), "b": passed()})
    await run.rerun_by_person("all")
    await bot.replay(run, {"a": skipped()})
    assert (state(repo, pull.sha), ever_passed(repo, pull.sha)) == ("failure", False)


@pytest.mark.parametrize("system", ["jenkins", "buildkite"])
async def test_a_build_whose_statuses_never_came_is_found(bot, repo, servers, system):
    pull = await repo.open_pull()
    await bot.settle()
    repo.installed = False
    await servers[system].run(pull, {"test": passed()})
    repo.installed = True
    await maintain(bot)
    assert state(repo, pull.sha) == "success"
