"""What a repository's channel is told, and its Rerun button."""

import pytest

from bot.demo.github import failed, lost, passed
from bot.history import outbox
from bot.service.backfill import BeginBackfill
from bot.service.outbox import SendOutbox
from tests.support.chat import CHANNEL, set_up
from tests.support.stories import (
    COMPILE_ERROR,
    ONCE_ON_POSTGRESQL,
    RACE,
    WRITE,
    assertion,
    on_main,
    on_pull,
)

ADMIN = "U0MAINTAINER"


@pytest.fixture(autouse=True)
def channel(repo, slack):
    set_up(repo, "rerun: {auto: false}", channel=CHANNEL)


def threads(slack):
    """Each message in the channel, with the texts of its follow-ups."""
    return [
        (root, [each.text for each in slack.messages if each.thread_ts == root.ts])
        for root in slack.messages
        if root.channel == CHANNEL and root.thread_ts is None
    ]


async def test_a_new_defect_has_one_message_and_its_story_in_the_thread(bot, repo, slack):
    bot.queue.repeat = True
    await on_pull(bot, repo, {"test": failed(WRITE)})
    assert not slack.messages
    for _ in range(2):
        await on_main(bot, repo, {"test (arm)": failed(WRITE), "test (x86)": failed(WRITE)})
    for _ in range(3):
        await on_main(bot, repo, {"test (arm)": passed(), "test (x86)": passed()})
    [(root, follow_ups)] = threads(slack)
    assert root.text.startswith("New defect on `main`")
    assert "`fill_kernel`" in root.text
    assert len(follow_ups) == 4
    for words in ("is broken", "Tracked in", "is green again", "has been closed"):
        assert any(words in each for each in follow_ups), words


async def test_a_defect_in_a_green_job_has_no_button(bot, repo, slack):
    await on_main(bot, repo, {"racecheck": passed(RACE)})
    [(root, _)] = threads(slack)
    assert "passed all the same" in root.text
    assert root.button is None


async def test_each_breakage_has_its_own_thread(bot, repo, slack):
    for result in (failed(COMPILE_ERROR), failed(COMPILE_ERROR), passed(), assertion()):
        await on_main(bot, repo, {"build": result})
    [(first, mended), (second, nothing)] = threads(slack)
    assert "is broken" in first.text
    assert "`Sort.Stable`" in second.text
    assert (len(mended), nothing) == (1, [])


async def test_a_flake_or_a_lost_runner_is_no_breakage(bot, repo, slack):
    set_up(repo, channel=CHANNEL)
    await bot.replay(await on_main(bot, repo, {"test": assertion()}))
    await bot.replay(await on_main(bot, repo, {"test": lost()}))
    assert not slack.messages
    run = await on_main(bot, repo, {"test": assertion("Copy.Empty")})
    await bot.replay(run, {"test": assertion("Copy.Empty")})
    assert len(threads(slack)) == 1


async def test_a_late_failure_does_not_break_a_green_branch(bot, repo, slack):
    slow = await repo.start_run("main", ["test"])
    await on_main(bot, repo, {"test": passed()})
    await bot.replay(slow, {"test": assertion()})
    assert not slack.messages
    await on_main(bot, repo, {"test": assertion()})
    [(root, _)] = threads(slack)
    assert "is broken" in root.text


async def test_a_backfill_says_nothing(bot, repo, slack):
    repo.installed = False
    await repo.run("main", {"test": failed(WRITE)})
    repo.installed = True
    await on_pull(bot, repo, {"test": passed()})
    bot.queue.put(BeginBackfill(repo=repo.id))
    await bot.settle()
    assert any("/logs" in call.path for call in bot.github.calls)
    assert not slack.messages


async def test_the_button_reruns_once_and_the_result_goes_to_its_thread(bot, repo, slack):
    run = await on_main(bot, repo, {"test": assertion()})
    [alert] = slack.messages
    await slack.press("U0READER", alert)
    await bot.settle()
    assert "needs write access" in slack.responses[0].text
    assert not repo.reruns
    for presses in (2, 1):
        for _ in range(presses):
            assert (await slack.press(ADMIN, alert)).status == 200
        await bot.settle()
    await bot.replay(run, {"test": assertion()})
    await slack.press(ADMIN, alert)
    await bot.settle()
    assert len(repo.reruns) == 1
    assert "rerun since that message" in slack.responses[-1].text
    [(_, [result])] = threads(slack)
    assert result.startswith(f"<@{ADMIN}> The rerun of")
    await on_main(bot, repo, {"test": assertion()})
    await slack.press(ADMIN, slack.messages[-1])
    await bot.settle()
    assert "has a newer run" in slack.responses[-1].text


@ONCE_ON_POSTGRESQL
@pytest.mark.parametrize(
    "fault",
    [
        {"status": 503},
        {"status": 429},
        {"status": 500, "after": True},
        {"status": None, "after": True},
    ],
)
async def test_a_message_is_posted_once_though_slack_fails(bot, repo, slack, fault):
    slack.faults.add("POST", "chat.postMessage", **fault)
    await on_main(bot, repo, {"test": assertion()})
    assert len(slack.messages) == 1


@pytest.mark.parametrize("invited", [True, False])
async def test_a_sick_pool_is_told_in_slack_or_else_in_an_issue(bot, repo, slack, invited):
    if not invited:
        slack.closed_channels.add(CHANNEL)
    for _ in range(4):
        await on_pull(bot, repo, {"test": lost()})
    await on_pull(bot, repo, {"test": passed()})
    assert [issue.state for issue in repo.issues] == ([] if invited else ["closed"])
    if invited:
        [(root, [follow_up])] = threads(slack)
        assert root.text.startswith("Check pool `gpu,self-hosted`")
        assert "has recovered" in follow_up


async def test_an_unsent_alert_stays_unsent_once_observe_is_set(bot, repo, slack):
    bot.queue.accepts = lambda work: not isinstance(work, SendOutbox)
    await on_main(bot, repo, {"racecheck": passed(RACE)})
    set_up(repo, "mode: observe", channel=CHANNEL)
    await on_main(bot, repo, {"test": passed()})
    async with bot.ctx.db.read() as session:
        [topic] = await outbox.unsent_topics(session, "alert:")
    await SendOutbox(topic=topic).handle(bot.ctx)
    assert slack.messages == []
