"""Anyone can print anything in their own log, so a stranger's is evidence only about itself."""

import pytest

from bot.demo.github import failed
from tests.support.stories import (
    DISK_FULL,
    ON_SQLITE,
    WRITE,
    assertion,
    flip_on_main,
    on_pull,
    success,
    verdicts,
)

pytestmark = ON_SQLITE

# How an author who works from a fork stands with the project, and whether that earns trust.
STANDINGS = {"stranger": False, "turned down": False, "contributor": True, "writer": True}


async def from_fork(bot, repo, results, author, standing="stranger"):
    if standing == "writer":
        repo.permissions[author] = "write"
    elif standing != "stranger":
        earlier = await repo.open_pull(author=author, fork=True)
        await (earlier.merge() if standing == "contributor" else earlier.close())
    return await on_pull(bot, repo, results, author=author, fork=True)


async def flip_from_fork(bot, repo, author, standing="stranger"):
    pull, run = await from_fork(bot, repo, {"test": assertion()}, author, standing)
    await bot.replay(run, {"test": success()})
    return pull


@pytest.mark.parametrize(("standing", "trusted"), STANDINGS.items())
async def test_two_strangers_cannot_plant_a_flake(bot, repo, standing, trusted):
    flipped = [await flip_from_fork(bot, repo, author, standing) for author in ("kim", "lee")]
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    assert (verdicts(pull), bool(repo.issues)) == (["flaky" if trusted else "new"], trusted)
    assert trusted or [verdicts(each) for each in flipped] == [["intermittent"]] * 2


async def test_a_contribution_from_before_the_app_was_installed_counts(bot, repo):
    repo.installed = False
    for author in ("kim", "lee"):
        await (await repo.open_pull(author=author, fork=True)).merge()
    repo.installed = True
    for author in ("kim", "lee"):
        await flip_from_fork(bot, repo, author)
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    assert verdicts(pull) == ["flaky"]


@pytest.mark.parametrize(("merged", "verdict"), [(True, "flaky"), (False, "new")])
async def test_a_strangers_flip_counts_once_it_is_merged(bot, repo, merged, verdict):
    theirs = await flip_from_fork(bot, repo, "kim")
    await (theirs.merge() if merged else theirs.close())
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    assert (verdicts(pull), bool(repo.issues)) == ([verdict], merged)


@pytest.mark.parametrize(("standing", "verdict"), [("stranger", "new"), ("writer", "widespread")])
async def test_strangers_cannot_make_a_failure_widespread(bot, repo, standing, verdict):
    pull, _ = await on_pull(bot, repo, {"test": failed(WRITE)})
    for author in ("kim", "lee", "max"):
        await from_fork(bot, repo, {"test": failed(WRITE)}, author, standing)
    assert (verdicts(pull), bool(repo.issues)) == ([verdict], standing == "writer")


@pytest.mark.parametrize(("standing", "sick"), [("stranger", False), ("contributor", True)])
async def test_a_stranger_cannot_make_a_pool_sick(bot, repo, standing, sick):
    for _ in range(3):
        await from_fork(bot, repo, {"test": failed(DISK_FULL)}, "kim", standing)
    _, run = await on_pull(bot, repo, {"test": failed(DISK_FULL)})
    assert (bool(repo.issues), len(run.reruns)) == (sick, 0 if sick else 1)


@pytest.mark.parametrize("fork", [True, False])
async def test_a_stranger_is_excused_by_what_the_project_knows(bot, repo, fork):
    await flip_on_main(bot, repo, assertion())
    pull, run = await on_pull(bot, repo, {"test": assertion()}, author="kim", fork=fork)
    assert (verdicts(pull), len(run.reruns)) == (["flaky"], 1)
