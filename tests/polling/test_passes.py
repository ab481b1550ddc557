"""What a pass acts on, what it costs, and what it leaves for the next one."""

import asyncio
import time
from dataclasses import replace

import pytest

from bot.demo.github import failed, lost, passed
from bot.demo.github.auth import WORKFLOW
from bot.demo.github.world import MAINTAINER
from bot.github import connection
from bot.triage import cursors
from tests.support import experiments
from tests.support.chat import replies
from tests.support.stories import (
    ON_SQLITE,
    WRITE,
    assertion,
    configure,
    headline,
    on_main,
    on_pull,
    success,
    verdicts,
)


@pytest.fixture
def short_pages(monkeypatch):
    """A few runs then push an old one off the first page."""
    monkeypatch.setattr(connection, "PAGE_SIZE", 5)
    monkeypatch.setattr(cursors, "MAX_OVERLAP_ENTRIES", 3)


async def bury(bot, github, repo):
    for _ in range(6):
        github.clock.advance(minutes=1)
        await repo.run("main", {"test": passed()}, workflow="Labels", event="issue_comment")
    github.wall_clock.ahead += 600
    await bot.settle()


async def quiet_pass(bot, github, repo):
    github.calls.clear()
    result = await bot.one_pass(repo)
    assert (result.events, result.left, github.writes) == (0, 0, [])
    return [f"{call.path} {call.query}" for call in github.calls]


@ON_SQLITE
async def test_a_first_pass_learns_the_past_and_acts_on_the_last_hour(bot, github, repo):
    github.clock.advance(days=-2)
    run = await repo.run("main", {"test": assertion()})
    await run.rerun_by_person()
    await run.play({"test": success()})
    old = await repo.open_pull()
    await repo.run(old, {"test": lost()})
    await old.say(MAINTAINER, "/warpwatch rerun")
    github.clock.advance(days=2, minutes=-30)
    new = await repo.open_pull()
    await repo.run(new, {"test": assertion()})
    await bot.settle()
    await old.say("author-1", "Any news?")
    await bot.settle()
    assert (verdicts(new), old.bot_comments, len(repo.reruns)) == (["flaky"], [], 2)


@ON_SQLITE
async def test_a_quiet_pass_costs_6_calls_and_one_for_each_busy_pull(
    bot, github, repo, short_pages
):
    await on_main(bot, repo, {"memcheck": failed(WRITE)})
    for _ in range(3):
        await on_pull(bot, repo, {"test": passed()})
    await bury(bot, github, repo)
    assert len(calls := await quiet_pass(bot, github, repo)) <= 6, calls

    await on_pull(bot, repo, {"test": assertion()})
    going = await repo.open_pull()
    for workflow in ("CI", "Docs", "Lint"):
        await repo.start_run(going, ["test"], workflow=workflow)
    await bury(bot, github, repo)
    for _ in range(3):
        assert len(calls := await quiet_pass(bot, github, repo)) <= 6 + 2, calls


@ON_SQLITE
async def test_a_rerun_of_an_old_run_is_found(bot, github, repo, short_pages):
    red, red_run = await on_pull(bot, repo, {"test": assertion()})
    green, green_run = await on_pull(bot, repo, {"test": passed()})
    await bury(bot, github, repo)
    await red_run.rerun_by_person()
    await red_run.play({"test": success()})
    await bot.one_pass(repo)
    assert "comes and goes" in headline(red)

    await green_run.rerun_by_person("all")
    await green_run.play({"test": failed(WRITE)})
    await bot.one_pass(repo)
    assert verdicts(green) == ["new"]


@ON_SQLITE
async def test_the_runs_of_our_own_workflow_are_not_news(bot, github, repo):
    bot.ctx = replace(bot.ctx, own_workflow="warpwatch.yml")
    await bot.settle()
    await repo.run("main", {"sync": failed(WRITE)}, workflow="Warpwatch", event="schedule")
    await quiet_pass(bot, github, repo)


@ON_SQLITE
async def test_a_command_does_not_rerun_our_own_workflow(bot, repo):
    bot.ctx = replace(bot.ctx, own_workflow="warpwatch.yml")
    pull = await repo.open_pull()
    theirs = await repo.run(pull, {"test": failed(WRITE)})
    ours = await repo.run(pull, {"sync": failed(WRITE)}, workflow="Warpwatch")
    await bot.settle()
    await pull.say(MAINTAINER, "/warpwatch rerun")
    await bot.settle()
    assert (len(theirs.reruns), ours.reruns) == (1, [])


@ON_SQLITE
async def test_a_config_file_that_a_push_breaks_is_noticed_with_no_run(bot, repo):
    await bot.settle()
    configure(repo, "mode: [")
    await bot.settle()
    assert len(repo.issues) == 1


async def test_two_passes_at_once_do_nothing_twice(bot, repo):
    configure(repo, "rerun: {probe: false}")
    await repo.run("main", {"memcheck": failed(WRITE)})
    pull = await repo.open_pull()
    await repo.run(pull, {"test": lost()})
    await pull.say(MAINTAINER, "/warpwatch help")
    await asyncio.gather(bot.one_pass(repo), bot.one_pass(repo))
    assert (len(repo.issues), len(repo.reruns), len(pull.bot_comments)) == (1, 1, 2)


async def test_what_an_outage_holds_up_is_done_by_the_next_pass(bot, github, repo):
    pull = await repo.open_pull()
    await repo.run(pull, {"test": assertion()})
    github.faults.add("POST", "/comments$", times=None)
    assert (await bot.one_pass(repo)).left == 1
    github.faults.clear()
    assert (await bot.one_pass(repo)).left == 0 and verdicts(pull) == ["new"]


@ON_SQLITE
@pytest.mark.parametrize("calls", [6, 9, 12, 16, 20])
async def test_a_pass_that_is_killed_at_any_call_loses_nothing(bot, github, repo, calls):
    await bot.settle()
    pull = await repo.open_pull()
    await repo.run(pull, {"test": lost()})
    await pull.say(MAINTAINER, "/warpwatch help")
    github.calls.clear()
    cut = asyncio.create_task(bot.one_pass(repo))
    while len(github.calls) < calls and not cut.done():  # noqa: ASYNC110
        await asyncio.sleep(0)
    assert cut.cancel()
    await asyncio.wait([cut])
    await bot.settle()
    assert (verdicts(pull), len(repo.reruns), len(replies(pull))) == (["infrastructure"], 1, 1)


@ON_SQLITE
async def test_the_rate_limit_ends_a_pass_before_it_acts_on_half_the_news(bot, github, repo):
    await bot.settle()
    pull = await repo.open_pull()
    await repo.run(pull, {"test": lost(), "memcheck": failed(WRITE)})
    quota = github.auth.quota(WORKFLOW)
    quota.remaining, quota.resets_at = 5, int(time.time()) + 1800
    result = await bot.one_pass(repo)
    assert (result.problem, github.writes) == (None, []) and result.left


@ON_SQLITE
async def test_with_no_calls_for_a_backfill_the_base_is_still_learned(bot, github, repo):
    github.clock.advance(hours=-3)
    await repo.run("main", {"memcheck": failed(WRITE)})
    pull = await repo.open_pull()
    await repo.run(pull, {"sort": assertion()}, workflow="Unit")
    github.clock.advance(hours=2, minutes=30)
    await repo.run(pull, {"memcheck": failed(WRITE)})
    github.auth.quota(WORKFLOW).remaining = 400
    assert (await bot.one_pass(repo)).is_learning
    assert sorted(verdicts(pull)) == ["broken-base", "new"]


@ON_SQLITE
@pytest.mark.parametrize("seconds_apart", [0, 1])
async def test_a_burst_adds_no_page_to_a_quiet_pass(
    bot, github, repo, short_pages, monkeypatch, seconds_apart
):
    configure(repo, "rerun: {probe: false}")
    await on_main(bot, repo, {"memcheck": failed(WRITE)})
    github.clock.tick()
    monkeypatch.setattr(github.clock, "tick", lambda: github.clock.advance(seconds=seconds_apart))
    for _ in range(7):
        pull = await repo.open_pull()
        await repo.run(pull, {"test": passed()})
        await pull.say("author-1", "Please review")
    await bot.one_pass(repo)
    assert len(calls := await quiet_pass(bot, github, repo)) <= 6, calls


@ON_SQLITE
@pytest.mark.parametrize("command", [None, "/warpwatch rerun"])
async def test_the_newest_of_the_past_is_no_news_to_the_second_pass(bot, github, repo, command):
    github.clock.advance(days=-5)
    pull = await repo.open_pull()
    await repo.run(pull, {"test": assertion()})
    if command:
        await pull.say(MAINTAINER, command)
    await bot.one_pass(repo)
    await quiet_pass(bot, github, repo)


@ON_SQLITE
async def test_the_rerun_that_a_pass_starts_is_no_news_to_the_next(bot, github, repo):
    await repo.run("main", {"test": assertion()})
    await bot.one_pass(repo)
    assert len(repo.reruns) == 1
    assert len(calls := await quiet_pass(bot, github, repo)) <= 6, calls


@ON_SQLITE
async def test_a_comment_is_written_once_with_the_issue_of_the_same_pass(bot, repo):
    configure(repo, "rerun: {probe: false}")
    await bot.settle()
    await repo.run("main", {"memcheck": failed(WRITE)})
    pull, _ = await on_pull(bot, repo, {"memcheck": failed(WRITE)})
    assert f"#{repo.issues[0].number}" in pull.report and not pull.comments[0].earlier


@ON_SQLITE
@pytest.mark.parametrize("way_in", ["person"])
async def test_the_thumbs_up_of_the_tokens_owner_is_no_answer(bot, repo):
    experiments.install(repo)
    pull = await repo.open_pull()
    await repo.run(pull, {"memcheck": failed(WRITE)})
    for command in ("help", "reproduce"):
        comment = await pull.say(MAINTAINER, f"/warpwatch {command}")
        comment.reacted.append((MAINTAINER, "+1"))
    await bot.settle()
    assert (len(replies(pull)), len(repo.dispatches)) == (1, 1)


@ON_SQLITE
class TestWithJenkins:
    @pytest.fixture
    def environment(self, jenkins):
        return jenkins.environment

    async def test_pulls_that_it_never_builds_cost_no_calls(self, bot, github, repo):
        for _ in range(3):
            await on_pull(bot, repo, {"test": passed()})
            await repo.open_pull()
        await bot.settle()
        assert len(calls := await quiet_pass(bot, github, repo)) <= 6, calls

    async def test_old_builds_are_no_news_to_a_later_look(self, bot, github, repo, jenkins):
        github.clock.advance(days=-5)
        await jenkins.run(await repo.open_pull(), {"test": assertion()})
        await jenkins.run("main", {"memcheck": failed(WRITE)})
        await bot.one_pass(repo)
        await quiet_pass(bot, github, repo)

    async def test_it_needs_no_actions(self, bot, github, repo, jenkins):
        github.faults.add("GET", "/actions/runs$", status=404, times=None)
        pull = await repo.open_pull()
        await bot.run(jenkins, pull, {"test": assertion()})
        assert verdicts(pull) == ["new"]
