"""What a run of 100 jobs costs in calls to GitHub, once the caches are warm."""

import pytest

from bot.demo.github import failed, lost, passed
from tests.support.stories import READ, WRITE, on_main, on_pull, verdicts

GREEN = {f"test ({n})": passed() for n in range(100)}


@pytest.fixture
def database_url(tmp_path):
    return f"sqlite:///{tmp_path}/warpwatch.db"


@pytest.fixture(autouse=True)
async def warm(bot, github, repo):
    await on_pull(bot, repo, {"memcheck": failed(READ)})
    github.calls.clear()


def calls(github):
    return [f"{call.method} {call.path}" for call in github.calls]


async def test_a_green_run_costs_at_most_4(bot, github, repo):
    await on_pull(bot, repo, GREEN, fork=True)
    assert 0 < len(calls(github)) <= 4, "\n".join(calls(github))
    github.calls.clear()
    await on_main(bot, repo, GREEN)
    assert 0 < len(calls(github)) <= 4, "\n".join(calls(github))


async def fail_early(bot, repo, result):
    """The bot reacts to the job, and then again to the run's end."""
    pull = await repo.open_pull(fork=True)
    run = await repo.start_run(pull, GREEN)
    await run.finish_job("test (0)", result)
    await bot.settle()
    await run.finish()
    await bot.settle()
    return pull, run


async def test_a_run_with_a_defect_costs_at_most_20(bot, github, repo):
    pull, _ = await fail_early(bot, repo, failed(WRITE))
    assert verdicts(pull) == ["new"]
    assert len(calls(github)) <= 20, "\n".join(calls(github))


async def test_a_run_with_a_lost_runner_costs_at_most_20_with_its_rerun(bot, github, repo):
    pull, run = await fail_early(bot, repo, lost())
    assert (verdicts(pull), len(run.reruns)) == (["infrastructure"], 1)
    assert len(calls(github)) <= 20, "\n".join(calls(github))
