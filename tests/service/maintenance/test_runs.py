"""Runs that never reported their end, logs that could not be had, and things that wait."""

import pytest
from sqlalchemy import update

from bot.demo.github import failed, lost
from bot.history.tables import DecisionRow
from bot.models.decisions import Choice, Subject
from bot.service.maintenance.runs import UNENDED_RUNS, UNREAD_LOGS
from tests.support.maintenance import counts, maintain
from tests.support.stories import RACE, WRITE, configure, headline, on_main, on_pull, verdicts


def looks_at(github, run):
    return sum(call.path.endswith(f"/runs/{run.id}") for call in github.calls)


@pytest.mark.parametrize("crashes", [False, True])
async def test_a_run_whose_end_was_never_sent_is_finished(bot, github, repo, crashes):
    bot.queue.repeat = crashes
    pull = await repo.open_pull(fork=True)
    run = await repo.start_run(pull, ["test"])
    await bot.settle()
    github.webhooks.hold()
    await run.play({"test": failed(WRITE)})
    await maintain(bot)
    assert verdicts(pull) == ["new"]
    await maintain(bot)
    assert "recovery_attempts" not in await counts(bot, "repo_id", repo.id)


async def test_a_run_that_never_ends_is_asked_about_less_and_less(bot, github, repo):
    pull = await repo.open_pull()
    run = await repo.start_run(pull, ["test", "stuck"])
    await run.finish_job("test", failed(WRITE))
    await bot.settle()
    github.calls.clear()
    for _ in range(4):
        await maintain(bot)
    assert looks_at(github, run) == 2
    assert "still going" in pull.report
    for day in range(1, len(UNENDED_RUNS.waits) + 2):
        await maintain(bot, days=day * 1.01)
    assert looks_at(github, run) == len(UNENDED_RUNS.waits)
    assert "still going" not in pull.report
    assert not repo.reruns


async def test_a_log_is_read_once_its_server_is_back(bot, github, repo):
    github.storage.faults.add(status=503, times=None)
    pull, _ = await on_pull(bot, repo, {"test": failed(WRITE)})
    assert verdicts(pull) == ["unknown"]
    github.storage.faults.clear()
    await maintain(bot)
    assert verdicts(pull) == ["new"]
    assert headline(pull).startswith("**Fix the")


async def test_a_log_that_never_comes_is_given_up(bot, github, repo):
    configure(repo, "rerun: {auto: false}")
    github.faults.add("GET", "/logs$", status=403, times=None)
    _, run = await on_pull(bot, repo, {"test": failed(WRITE)})
    github.calls.clear()
    for day in range(len(UNREAD_LOGS.waits) + 2):
        await maintain(bot, days=day)
    assert looks_at(github, run) == len(UNREAD_LOGS.waits)


async def test_a_bug_that_waited_its_turn_is_filed(bot, github, repo):
    configure(repo, "issues: {per_day: 1}\nrerun: {auto: false}")
    await on_main(bot, repo, {"memcheck": failed(WRITE), "racecheck": failed(RACE)})
    assert len(repo.issues) == 1
    configure(repo, "issues: {per_day: 2}\nrerun: {auto: false}")
    await bot.ctx.project(repo.id, refresh=True)
    await maintain(bot)
    assert len(repo.issues) == 2


async def test_a_rerun_whose_wait_is_over_is_made(bot, github, repo):
    configure(repo, "rerun: {auto: false}")
    await on_pull(bot, repo, {"test": lost()})
    configure(repo, "")
    await bot.ctx.project(repo.id, refresh=True)
    await maintain(bot)
    assert not repo.reruns
    async with bot.ctx.db.write() as session:
        reruns = update(DecisionRow).where(DecisionRow.subject == Subject.RERUN)
        await session.execute(reruns.values(choice=Choice.WAITING))
    await maintain(bot)
    assert len(repo.reruns) == 1
