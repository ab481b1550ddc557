"""Telling whoever broke a config file."""

import pytest

from bot.config import CONFIG_PATH
from bot.demo.github import passed
from tests.support.maintenance import maintain
from tests.support.stories import ON_SQLITE, configure, on_main

BROKEN = {CONFIG_PATH: '"``` @victim #1 <!-- warpwatch:report -->": true\n'}


@pytest.fixture(autouse=True)
async def known(bot, repo):
    await on_main(bot, repo, {"test": passed()})


@ON_SQLITE
@pytest.mark.parametrize("lists_commits", [True, False])
async def test_a_merged_pull_request_is_told_once_with_no_run(bot, github, repo, lists_commits):
    bot.queue.repeat, github.webhooks.copies = True, 2
    github.faults.add("GET", "/commits$", status=404, times=0 if lists_commits else None)
    github.faults.add("POST", "/comments$", after=True)
    pull = await repo.open_pull(files=BROKEN, fork=True)
    await pull.merge()
    await bot.settle()
    [comment] = pull.bot_comments
    assert comment.body.startswith("@author-1:") and "````text\nline 1: " in comment.body
    await on_main(bot, repo, {"test": passed()})
    assert (len(pull.bot_comments), pull.report, repo.issues) == (1, None, [])


async def test_a_direct_push_gets_one_issue_until_the_file_is_mended(bot, github, repo):
    github.faults.add("POST", "/issues$", after=True)
    repo.push(files=BROKEN, by="pusher")
    repo.push(by="bystander")
    await maintain(bot)
    [issue] = repo.issues
    assert issue.body.startswith("@pusher:")
    repo.push(files={CONFIG_PATH: "\n" + BROKEN[CONFIG_PATH]}, by="bystander")
    await maintain(bot)
    assert "bystander" not in issue.body
    repo.push(files={CONFIG_PATH: "mdoe: active"}, by="mender")
    await maintain(bot)
    assert issue.body.startswith("@mender:") and "did you mean 'mode'" in issue.body
    for files in ({CONFIG_PATH: ""}, BROKEN):
        repo.push(files=files)
        await on_main(bot, repo, {"test": passed()})
    assert [each.state for each in repo.issues] == ["closed", "open"]


@ON_SQLITE
async def test_nobody_is_told_in_observe_mode(bot, github, repo):
    configure(repo, "mode: observe")
    await maintain(bot)
    await (await repo.open_pull(files=BROKEN)).merge()
    await maintain(bot)
    assert github.writes == []


@ON_SQLITE
@pytest.mark.parametrize("installed", [True, False])
async def test_the_owners_file_is_told_of_once(bot, github, repo, installed):
    shared, other = github.add_repo("acme/.github"), github.add_repo("acme/other")
    shared.installed = installed
    for files, state in (
        ({CONFIG_PATH: ""}, None),
        (BROKEN, "open"),
        ({CONFIG_PATH: ""}, "closed"),
    ):
        shared.push(files=files, by="pusher")
        for each in (repo, other):
            await bot.run(each, "main", {"memcheck": passed()})
        issues = [*shared.issues, *repo.issues, *other.issues]
        assert [issue.state for issue in issues] == ([state] if state else [])
    assert issues[0].repo is (shared if installed else repo)
    assert issues[0].body.startswith("@pusher:")
