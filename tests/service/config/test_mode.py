"""`WARPWATCH_MODE`, and going from `observe` to `active`."""

import pytest

from bot.demo.github import failed, lost, passed
from bot.demo.jenkins import FakeJenkins
from tests.support.chat import CHANNEL
from tests.support.dashboard import visiting
from tests.support.maintenance import maintain
from tests.support.service import open_bot
from tests.support.stories import (
    CLEAN,
    ON_SQLITE,
    RACE,
    READ,
    WRITE,
    assertion,
    configure,
    headline,
    on_main,
    on_pull,
    success,
    verdicts,
)

ALERTS = f"slack: {{channel: {CHANNEL}}}\n"


async def old_news(bot, repo):
    """A bug that main has mended, one that it still has, a sick pool, and an ignored command."""
    stale = await repo.open_pull()
    await on_main(bot, repo, {"gather": failed(READ), "race": passed()})
    await on_main(bot, repo, {"gather": passed(CLEAN), "race": failed(RACE)})
    old = [(await on_pull(bot, repo, {"test": each}))[0] for each in (assertion(), failed(WRITE))]
    old += [(await on_pull(bot, repo, {"test": lost()}))[0] for _ in range(3)]
    await old[0].say("maintainer", "/warpwatch rerun")
    await bot.settle()
    assert bot.github.writes == []
    return stale, old


async def expect_only_fresh_news(bot, repo, slack, stale, old):
    github, past = bot.github, list(bot.github.webhooks.events)
    pull, _ = await on_pull(bot, repo, {"fill": failed(WRITE)})
    assert verdicts(pull) == ["new"]
    for event in past:
        await github.webhooks.deliver(event)
    await maintain(bot)
    await bot.run(repo, stale, {"gather": failed(READ)})
    assert (repo.issues, repo.reruns, slack.messages) == ([], [], [])
    await on_main(bot, repo, {"race": failed(RACE), "test": assertion(), "gather": passed(CLEAN)})
    await bot.replay(repo.runs[-1], {"race": failed(RACE), "test": success()})
    assert [each.bot_comments for each in old] == [[]] * len(old)
    assert not [run for run in repo.runs[:-1] if run.reruns]
    titles = " ".join(issue.title for issue in repo.issues)
    assert "race" in titles.lower() and "gather" not in titles.lower()


@ON_SQLITE
@pytest.mark.parametrize(
    ("name", "before"),
    [("gpulib", "mode: observe"), (".github", "mode: observe"), ("gpulib", "mdoe: active")],
)
async def test_a_config_that_turns_active_brings_no_old_news(
    bot, github, repo, workspace, name, before
):
    holder = repo if name == "gpulib" else github.add_repo("acme/.github")
    configure(holder, ALERTS + before)
    past = await old_news(bot, repo)
    configure(holder, ALERTS)
    await expect_only_fresh_news(bot, repo, workspace, *past)


async def test_the_variable_wins_until_a_restart_without_it(github, repo, workspace, database_url):
    configure(repo, ALERTS + "mode: active")
    settings = {"DATABASE_URL": database_url, **workspace.environment}
    async with open_bot(github, WARPWATCH_MODE="observe", **settings) as bot:
        stale, old = await old_news(bot, repo)
        async with visiting(bot.url) as visitor:
            assert "WARPWATCH_MODE=observe" in (await visitor.page()).words
            assert (await visitor.json())["repository"]["mode"] == "observe"
        await old[1].say("maintainer", "/warpwatch rerun")
        pending = bot.queue.ready
    async with open_bot(github, **settings) as bot:
        bot.queue.ready += pending
        await bot.settle()
        await expect_only_fresh_news(bot, repo, workspace, stale, old)


@ON_SQLITE
@pytest.mark.parametrize(
    ("system", "switch", "is_lost"),
    [
        ("actions", "variable", False),
        ("jenkins", "variable", False),
        ("actions", "variable", True),
        ("actions", "file", False),
    ],
)
async def test_a_queued_or_redelivered_event_is_old_news(
    github, repo, database_url, system, switch, is_lost
):
    async with FakeJenkins(repo) as jenkins:
        ci = jenkins if system == "jenkins" else repo
        settings = {"DATABASE_URL": database_url, **jenkins.environment}
        configure(repo, "mode: observe" if switch == "file" else "")
        mode = "observe" if switch == "variable" else "active"
        async with open_bot(github, WARPWATCH_MODE=mode, **settings) as bot:
            old, unfinished = await repo.open_pull(), await repo.open_pull()
            await bot.settle()
            github.webhooks.drop = lambda _: is_lost
            going = await ci.start_run(unfinished, ["test"])
            await ci.run("main", {"memcheck": failed(WRITE)})
            run = await ci.run(old, {"test": lost(), "docs": passed()})
            await old.say("maintainer", "/warpwatch rerun")
            github.webhooks.drop, pending = lambda _: False, bot.queue.ready
        configure(repo, "")
        async with open_bot(github, **settings) as bot:
            bot.queue.ready += pending
            await maintain(bot)
            assert (old.bot_comments, run.reruns, repo.issues) == ([], [], [])
            await going.play({"test": failed(WRITE)})
            await bot.settle()
        assert verdicts(unfinished) == ["broken-base"]


@ON_SQLITE
async def test_events_that_come_only_after_the_switch_are_old_news_too(bot, github, repo):
    configure(repo, "mode: observe")
    github.webhooks.hold()
    pull, _ = await on_pull(bot, repo, {"test": lost()})
    await pull.say("maintainer", "/warpwatch rerun")
    late = github.webhooks.held
    await github.webhooks.release(lambda _: [])
    await on_main(bot, repo, {"test": passed()})
    configure(repo, "")
    for event in late:
        await github.webhooks.deliver(event)
    await bot.settle()
    assert github.writes == []


@ON_SQLITE
async def test_a_pause_reopens_no_ended_bug_and_a_later_run_corrects_a_comment(bot, repo):
    configure(repo, "rerun: {auto: false}")
    pull, _ = await on_pull(bot, repo, {"test": failed(READ)})
    for result in (failed(WRITE), failed(WRITE), *[passed(CLEAN)] * 3):
        await on_main(bot, repo, {"memcheck": result})
    configure(repo, "mode: observe")
    for result in (failed(WRITE), passed(CLEAN)):
        await on_main(bot, repo, {"memcheck": result})
    await pull.push()
    await bot.run(repo, pull, {"test": passed(CLEAN)})
    assert headline(pull).startswith("**Fix")
    configure(repo, "")
    await bot.run(repo, pull, {"docs": passed()}, workflow="Docs")
    await maintain(bot)
    assert "All 2 jobs passed" in headline(pull)
    assert [issue.state for issue in repo.issues] == ["closed"]


@ON_SQLITE
async def test_a_pool_that_fell_sick_while_observed_is_alerted_on_at_its_next_fault(bot, repo):
    configure(repo, "mode: observe")
    for _ in range(3):
        await on_pull(bot, repo, {"test": lost()})
    configure(repo, "")
    await on_pull(bot, repo, {"test": failed("This says nothing of the machine.\n")})
    assert repo.issues == []
    await on_pull(bot, repo, {"test": lost()})
    assert ["failing its jobs" in issue.title for issue in repo.issues] == [True]
