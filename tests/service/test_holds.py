"""Drafts, and the label that keeps us off a pull request."""

import pytest

from bot.demo.github import failed, lost, passed
from tests.support.chat import replies
from tests.support.stories import (
    CLEAN,
    ON_SQLITE,
    WRITE,
    configure,
    headline,
    on_pull,
    verdicts,
)

pytestmark = ON_SQLITE


@pytest.mark.parametrize("drafts", [True, False])
async def test_a_draft_gets_what_was_held_back_when_it_is_ready(bot, repo, drafts):
    configure(repo, f"pull_requests: {{drafts: {drafts}}}")
    pull, run = await on_pull(bot, repo, {"test": lost()}, draft=True)
    assert run.reruns == []
    assert ("**Not rerun:** the pull request is a draft" in (pull.report or "")) is drafts
    assert bool(pull.bot_comments) is drafts
    await pull.set_draft(draft=False)
    await bot.settle()
    assert len(run.reruns) == 1
    assert "being rerun" in headline(pull) and "draft" not in pull.report


async def test_a_person_can_rerun_a_draft_whose_event_was_lost(bot, repo):
    pull = await repo.open_pull()
    await bot.settle()
    pull.draft = True
    run = await bot.run(repo, pull, {"test": lost()})
    assert run.reruns == [] and "is a draft" in pull.report
    await pull.say("maintainer", "/warpwatch rerun")
    await bot.settle()
    assert len(run.reruns) == 1


async def test_the_label_stops_edits_until_it_is_off_though_no_event_says_so(bot, github, repo):
    configure(repo, "pull_requests: {ignore_label: Leave Me}")
    pull = await repo.open_pull()
    await bot.run(repo, pull, {"test": failed(WRITE)}, event="push")
    await pull.toggle_label("leave me")
    github.calls.clear()
    await pull.push()
    await bot.run(repo, pull, {"test": lost()}, event="push")
    assert github.writes == []
    await pull.say("maintainer", "/warpwatch explain")
    await bot.settle()
    assert "pull_requests.ignore_label" in replies(pull)[0] and verdicts(pull) == ["new"]
    await pull.push()
    pull.labels.clear()
    run = await bot.run(repo, pull, {"test": lost(), "memcheck": passed(CLEAN)}, event="push")
    assert (verdicts(pull), len(run.reruns)) == (["infrastructure"], 1)
