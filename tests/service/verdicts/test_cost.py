"""A large matrix costs few writes, and a clean run reassesses only what it can change."""

import pytest

from bot.demo.github import passed
from bot.service.comment.sync import SyncComment
from tests.support.stories import ON_SQLITE, assertion, headline, on_main, on_pull, verdicts

pytestmark = ON_SQLITE


def count_steps(bot, monkeypatch):
    steps, step = [], type(bot.queue).step

    async def counted(self, work):
        steps.append(work)
        await step(self, work)

    monkeypatch.setattr(type(bot.queue), "step", counted)
    return steps


async def test_jobs_that_fail_one_by_one_cost_at_most_ten_writes(bot, github, repo):
    pull, names = await repo.open_pull(), [f"test (cuda12.{n})" for n in range(12)]
    run = await repo.start_run(pull, names)
    for number, name in enumerate(names):
        await run.finish_job(name, assertion(f"Sort.Case{number}"))
        await bot.settle()
    await run.finish()
    await bot.settle()
    assert len(github.writes) <= 8
    assert (len(verdicts(pull)), "12 of 12 jobs failed" in pull.report) == (12, True)


async def test_news_that_changes_the_advice_never_waits(bot, repo):
    await on_main(bot, repo, {"test": assertion()})
    pull, names = await repo.open_pull(), [f"test (cuda12.{n})" for n in range(7)]
    run = await repo.start_run(pull, [*names, "other", "slow"])
    for name in names:
        await run.finish_job(name, assertion())
        await bot.settle()
    await run.finish_job("other", assertion("Join.Left"))
    await bot.settle()
    assert "Join.Left" in headline(pull)


@pytest.mark.parametrize("on_base", [assertion(), passed()], ids=["broken", "clean"])
async def test_later_green_runs_leave_a_settled_verdict_alone(bot, repo, monkeypatch, on_base):
    await on_main(bot, repo, {"test": on_base})
    await on_pull(bot, repo, {"test": assertion()})
    steps = count_steps(bot, monkeypatch)
    for reassessed in (on_base.conclusion == "failure", False):
        steps.clear()
        await on_main(bot, repo, {"test": passed()})
        assert any(isinstance(work, SyncComment) for work in steps) == reassessed
