"""Which of the branches that match the default globs are tracked."""

import pytest

from bot.demo.github import failed
from tests.support.stories import ON_SQLITE, WRITE, configure, on_main, on_pull, verdicts

pytestmark = ON_SQLITE

BROKEN = {"memcheck": failed(WRITE)}


def branch_calls(github):
    return [call for call in github.calls if "/branches/" in call.path]


@pytest.mark.parametrize(
    ("branch", "config", "issues"),
    [
        ("branch-experiment", "", 0),
        ("branch-experiment", "branches: ['branch-*']", 1),
        ("release/2.4", "", 1),
        ("main", "", 1),
    ],
)
async def test_a_default_glob_is_not_enough(bot, github, repo, branch, config, issues):
    configure(repo, config)
    await on_main(bot, repo, BROKEN, branch)
    await on_main(bot, repo, BROKEN, branch)
    assert len(repo.issues) == issues
    assert len(branch_calls(github)) == (branch != "main" and not config)


async def test_its_first_pull_request_makes_a_branch_tracked(bot, repo):
    await on_main(bot, repo, BROKEN, "branch-2.4")
    assert repo.issues == []
    pull, _ = await on_pull(bot, repo, BROKEN, base="branch-2.4")
    assert (len(repo.issues), verdicts(pull)) == (1, ["broken-base"])


@pytest.mark.parametrize("stacked", [False, True])
async def test_a_personal_branch_is_its_pull_requests(bot, repo, stacked):
    pull = await repo.open_pull(branch="branch-experiment")
    await bot.settle()
    if stacked:
        await (await repo.open_pull(base="branch-experiment")).merge()
        await repo.open_pull(base="branch-experiment")
        await pull.push()
        await bot.settle()
    await bot.run(repo, "branch-experiment", BROKEN)
    assert (repo.issues, verdicts(pull)) == ([], ["new"])


async def test_a_release_branch_stays_tracked_while_it_is_merged_forward(bot, repo):
    await (await repo.open_pull(base="branch-2.4")).merge()
    await repo.open_pull(branch="branch-2.4")
    await bot.settle()
    await on_main(bot, repo, BROKEN, "branch-2.4")
    assert len(repo.issues) == 1


async def test_an_outage_does_not_drop_a_release_branchs_run(bot, github, repo):
    outage = github.faults.add("GET", "/branches/", times=6)
    await on_main(bot, repo, BROKEN, "release/2.4")
    assert (outage.hits, len(repo.issues)) == (6, 1)


@pytest.mark.parametrize("was_a_base", [True, False])
async def test_a_backfill_reads_a_deleted_branch_that_was_a_base(bot, github, repo, was_a_base):
    url, github.webhooks.url = github.webhooks.url, None
    github.clock.advance(days=-1)
    if was_a_base:
        await (await repo.open_pull(base="branch-2.4")).merge()
    repo.push("branch-2.4")
    await repo.run("branch-2.4", BROKEN)
    del repo.git.branches["branch-2.4"]
    github.webhooks.url = url
    await github.install()
    await bot.settle()
    assert [call.status for call in branch_calls(github)] == [404]
    assert any(call.path.endswith("/logs") for call in github.calls) == was_a_base
