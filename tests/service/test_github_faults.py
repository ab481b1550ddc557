"""GitHub's bad habits: costly pages and diffs, a limit in disguise, and a clock unlike ours."""

import time

import pytest

from bot.demo.github import FakeGitHub, failed, lost, passed
from bot.demo.github.world import MAINTAINER
from bot.service import commits
from tests.support.chat import replies
from tests.support.maintenance import maintain
from tests.support.service import open_bot
from tests.support.stories import (
    ON_SQLITE,
    WRITE,
    assertion,
    configure,
    flip_on_main,
    on_main,
    on_pull,
    several_on_main,
    success,
    verdicts,
)

pytestmark = ON_SQLITE


@pytest.mark.parametrize(("status", "over", "served"), [(502, 30, 0), (504, 10, 1)])
async def test_a_page_that_always_fails_is_fetched_in_smaller_ones(
    bot, github, repo, status, over, served
):
    fault = github.faults.add("GET", "/jobs$", status=status, times=None, pages_over=over)
    fault.spared = served
    jobs = {f"test ({n})": failed(WRITE) if n in (0, 100, 129) else passed() for n in range(130)}
    pull, run = await on_pull(bot, repo, jobs)
    assert (verdicts(pull), fault.hits > 0) == (["new"], True)
    assert "3 of 130 jobs failed" in pull.report
    hits = fault.hits
    await repo.send("workflow_run", run.run_event("completed"))
    await bot.settle()
    assert fault.hits == hits


async def test_a_reply_that_is_posted_too_quickly_waits_and_is_sent_once(
    bot, github, repo, monkeypatch
):
    pull = await repo.open_pull()
    github.faults.too_quick("POST", "/comments$", times=3)
    real_time, waits = time.time, []

    async def wait(_work, seconds):
        waits.append(seconds)

    monkeypatch.setattr(time, "time", lambda: real_time() + sum(waits))
    bot.queue.wait = wait
    await pull.say(MAINTAINER, "/warpwatch help")
    await bot.settle()
    assert len(replies(pull)) == 1
    assert [call.status for call in github.writes][-4:] == [422, 422, 422, 201]
    assert sum(waits) > 60 + 120 + 240 - 5


@pytest.mark.parametrize("status", [422, 500, 503])
async def test_no_optional_evidence_loses_the_comment_the_issue_or_the_rerun(
    bot, github, repo, status
):
    costly = "/compare/|/files$|/trees/|CODEOWNERS|/annotations$|/artifacts$|/permission$"
    github.faults.add("GET", costly, status=status, times=None)
    await several_on_main(bot, repo, 2, {"memcheck": failed(WRITE)})
    [issue] = repo.issues
    await issue.close()
    await on_main(bot, repo, {"memcheck": failed(WRITE)})
    assert issue.state == "open"
    pull, _ = await on_pull(bot, repo, {"test": assertion()}, fork=True)
    assert verdicts(pull) == ["new"]
    pull, run = await on_pull(bot, repo, {"test": lost()})
    assert (verdicts(pull), len(run.reruns)) == (["unknown"], 1)


@pytest.mark.parametrize(
    ("edits", "failing", "verdict"),
    [
        ("src/runtime.cu", "/files$|/compare/", "flaky"),
        ("tests/runtime_tests.cpp", "/files$", "new"),
        ("tests/runtime_tests.cpp", "/files$|/compare/", "new"),
        ("tests/runtime_tests.cpp", "/files$|/trees/", "new"),
    ],
)
async def test_a_diff_that_cannot_be_listed_hides_no_edit_of_a_flaky_test(
    bot, github, repo, edits, failing, verdict
):
    await flip_on_main(bot, repo, assertion())
    github.faults.add("GET", failing, status=500, times=None)
    pull, _ = await on_pull(bot, repo, {"test": assertion()}, files=[edits])
    assert verdicts(pull) == [verdict]


async def test_a_verdict_without_a_comparison_is_corrected_when_github_recovers(bot, github, repo):
    configure(repo, "rerun: {auto: false}")
    await several_on_main(bot, repo, 2, {"test": failed(WRITE)})
    github.faults.add("GET", "/compare/", status=503, times=None)
    pull = await repo.open_pull()
    await bot.run(repo, pull, {"test": failed(WRITE)}, event="push")
    await maintain(bot)
    assert verdicts(pull) == ["new"]
    github.faults.clear()
    await maintain(bot, minutes=5)
    assert verdicts(pull) == ["broken-base"]


async def test_a_comparison_that_hangs_is_waited_for_once(bot, github, repo, monkeypatch):
    await on_main(bot, repo, {"test": assertion()})
    monkeypatch.setattr(commits, "COMPARE_SECONDS", 0.3)
    fault = github.faults.add("GET", "/compare/", hang=60, times=None)
    pull = await repo.open_pull()
    await bot.run(repo, pull, {"test": assertion()}, event="push")
    assert (verdicts(pull), fault.hits) == (["new"], 1)


@pytest.mark.parametrize("status", [403, 503])
async def test_an_author_whose_permission_was_not_given_is_asked_about_again(
    bot, github, repo, status
):
    github.faults.add("GET", "/permission$", status=status, times=None)
    for author in ("kim", "lee"):
        repo.permissions[author] = "write"
        _, run = await on_pull(bot, repo, {"test": assertion()}, author=author, fork=True)
        await bot.replay(run, {"test": success()})
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    assert (verdicts(pull), repo.issues) == (["new"], [])
    github.faults.clear()
    await maintain(bot)
    assert (verdicts(pull), len(repo.issues)) == (["flaky"], 1)


@pytest.mark.parametrize("ahead", [-120, 120, -600, 600, -7200])
async def test_a_wrong_clock_costs_one_call(database_url, ahead):
    async with FakeGitHub(clock_ahead=ahead) as github:
        repo = github.add_repo()
        async with open_bot(github, DATABASE_URL=database_url) as bot:
            pull, _ = await on_pull(bot, repo, {"test": failed(WRITE)})
    assert verdicts(pull) == ["new"]
    assert sum(call.status == 401 for call in github.calls) <= 1
    assert len(github.auth.tokens) == 1


@pytest.mark.parametrize(("ahead", "error"), [(-120, 120), (-600, 600), (900, -900), (0, -86400)])
async def test_a_date_header_that_is_wrong_loses_no_work(database_url, ahead, error):
    async with FakeGitHub(clock_ahead=ahead) as github:
        github.date_error = error
        repo = github.add_repo()
        async with open_bot(github, DATABASE_URL=database_url) as bot:
            pull, _ = await on_pull(bot, repo, {"test": failed(WRITE)})
            refused = sum(call.status == 401 for call in github.calls)
            github.auth.expire_tokens()
            await pull.say(MAINTAINER, "/warpwatch help")
            await bot.settle()
    assert (verdicts(pull), len(replies(pull))) == (["new"], 1)
    assert sum(call.status == 401 for call in github.calls) == refused + 1
