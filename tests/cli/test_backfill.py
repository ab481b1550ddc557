"""`warpwatch backfill`, against the stand-in."""

import asyncio

import pytest

from bot.cli import startup
from bot.demo.github import passed
from bot.service import backfill
from bot.service.backfill import recording
from tests.support.cli import warpwatch
from tests.support.stories import RACE, assertion, configure, on_pull, verdicts


@pytest.fixture
def command(github, database_url, monkeypatch):
    github.clock.advance(days=-3)
    monkeypatch.setattr(startup, "configure_logs", lambda level: None)
    variables = {"DATABASE_URL": database_url, "WARPWATCH_ENV_FILE": "/dev/null"}
    for name, value in (github.environment | variables).items():
        monkeypatch.setenv(name, value)
    return lambda *args: asyncio.to_thread(warpwatch, "backfill", *args)


async def test_beside_a_server_it_writes_nothing_and_the_server_catches_up(
    command, bot, github, repo
):
    github.webhooks.hold()
    run = await repo.run("main", {"test": assertion(), "racecheck": passed(RACE)})
    await run.rerun_by_person()
    await run.play()
    await github.webhooks.release(lambda events: [])
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    writes = len(github.writes)

    done = await command(repo.name, "--days", "4")
    assert done.status == 0 and "Listing runs" in done.err
    for words in (
        "Worst flakes\n  1. Failed assertion in Sort.Stable",
        "in 1 green job",
        "Lost to",
    ):
        assert words in done.out
    assert (len(github.writes), verdicts(pull)) == (writes, ["new"])

    for work in await backfill.pending_refreshes(bot.ctx):
        bot.queue.put(work)
    await bot.settle()
    assert (verdicts(pull), await backfill.pending_refreshes(bot.ctx)) == (["flaky"], [])


async def test_it_goes_on_from_where_it_was_stopped(command, github, repo, monkeypatch):
    runs = [await repo.run("main", {"test": passed()}) for _ in range(3)]
    save_run = recording.save_run

    async def stop_at_the_oldest(project, run, **options):
        if run.id == str(runs[0].id):
            raise KeyboardInterrupt
        return await save_run(project, run, **options)

    with monkeypatch.context() as patch:
        patch.setattr(recording, "save_run", stop_at_the_oldest)
        stopped = await command(repo.name)
    assert stopped.status == 130 and "again" in stopped.err

    github.calls.clear()
    assert "3 runs with 3 jobs" in (await command(repo.name)).out
    fetched = [any(str(run.id) in call.path for call in github.calls) for run in runs]
    assert fetched == [True, False, False]


async def test_what_is_wrong_is_named(command, github, repo):
    for name in ("acme/other", "gpulib"):
        done = await command(name)
        assert done.status == 1 and "the App is not installed" in done.err
    assert (await command(repo.name, "--days", "0")).status == 2

    configure(repo, "backfill_days: 0")
    assert "--days" in (await command(repo.name)).err

    del github.app.permissions["actions"]
    done = await command(repo.name, "--days", "1")
    assert done.status == 1 and "could not be listed" in done.out
