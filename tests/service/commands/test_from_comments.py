"""Which comments are answered, and how often."""

import pytest

from bot.demo.github.world import MAINTAINER
from bot.triage.commands import limits
from tests.support.chat import READER, replies, set_up
from tests.support.stories import assertion, on_pull


async def test_code_quotes_edits_and_bots_give_no_commands(bot, repo, github):
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    repo.permissions["helper[bot]"] = "write"
    calls = len(github.calls)
    await pull.say(MAINTAINER, "```\n/warpwatch rerun\n```\n> /retest")
    await pull.say(MAINTAINER, pull.report)
    await pull.say("helper[bot]", "/warpwatch rerun")
    await (await pull.say(MAINTAINER, "Hello")).edit("/warpwatch rerun")
    await bot.settle()
    assert github.calls[calls:] == []


async def test_observe_mode_ignores_commands(bot, repo, github):
    set_up(repo, "mode: observe")
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    await pull.say(MAINTAINER, "/warpwatch rerun\n/warpwatch help")
    await bot.settle()
    assert github.writes == []


async def test_a_comment_delivered_again_is_not_obeyed_again(bot, repo):
    pull, run = await on_pull(bot, repo, {"test": assertion()})
    comment = await pull.say(MAINTAINER, "/warpwatch rerun\n/warpwatch help")
    await bot.settle()
    await bot.replay(run, {"test": assertion()})
    await repo.send("issue_comment", comment.event("created"))
    await bot.settle()
    assert (len(repo.reruns), len(replies(pull))) == (1, 1)


@pytest.mark.parametrize("applied", [True, False])
async def test_a_reply_is_posted_once_though_github_fails(bot, repo, github, applied):
    bot.queue.repeat = True
    pull = await repo.open_pull()
    github.faults.add("POST", r"/\d+/comments$", after=applied)
    await pull.say(READER, "/warpwatch help")
    await bot.settle()
    assert len(replies(pull)) == 1


async def test_only_the_redacted_command_is_queued(bot, repo):
    pull = await repo.open_pull()
    await pull.say(MAINTAINER, f"Private words\n/warpwatch mute v1-abc see ghp_{'a' * 36}")
    queued = str(bot.queue.ready)
    assert "v1-abc" in queued
    assert "Private" not in queued
    assert "ghp_" not in queued


async def test_a_stranger_cannot_flood_a_thread_or_drain_the_limit(bot, repo, github):
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    calls = len(github.calls)
    for _ in range(30):
        await pull.say(READER, "/retest")
        await bot.settle()
    assert len(replies(pull)) == 1
    assert len(github.calls) - calls <= 4 * limits.FROM_A_PERSON
    for stranger in range(15):
        await pull.say(f"stranger-{stranger}", "/warpwatch help")
    await pull.say(MAINTAINER, "/retest")
    await bot.settle()
    assert len(replies(pull)) == 1 + limits.ON_A_THREAD - limits.FROM_A_PERSON
    assert len(repo.reruns) == 1


def test_many_strangers_on_many_threads_share_a_limit():
    answered = [limits.AnsweredComment(f"stranger-{n}", n) for n in range(limits.IN_A_REPO)]
    assert limits.is_a_flood(limits.AnsweredComment("another", 99), answered)
    assert not limits.is_a_flood(limits.AnsweredComment("another", 99), answered[1:])
