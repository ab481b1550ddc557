"""Installs, uninstalls, renames and transfers, with their events and without."""

import pytest

from bot.demo.github import failed, lost, passed
from bot.history.repos import as_repo
from bot.history.tables import RepoRow
from tests.support.maintenance import maintain
from tests.support.stories import ONCE_ON_POSTGRESQL, WRITE, on_main, on_pull, verdicts


async def served(bot, repo):
    async with bot.ctx.db.read() as session:
        row = await session.get(RepoRow, repo.id)
    return as_repo(row) if row and not row.removed_at else None


@pytest.fixture(params=["heard", "missed"])
def recover_runs(request, bot, github):
    """Wraps a change on GitHub, whose event either comes or is lost for good."""

    async def after(change):
        if request.param == "heard":
            await change
            await bot.settle()
        else:
            github.webhooks.hold()
            await change
            await github.webhooks.release(lambda events: [])
            await maintain(bot)

    return after


async def test_an_installation_is_found(bot, github, repo, recover_runs):
    await recover_runs(github.install())
    assert await served(bot, repo) == repo.model


@pytest.mark.parametrize(("name", "moves"), [("acme/kernels", 0), ("newco/gpulib", 1)])
async def test_history_follows_a_rename_or_a_transfer(bot, repo, recover_runs, name, moves):
    await on_main(bot, repo, {"test": failed(WRITE)})
    repo.installation += moves
    await recover_runs(repo.rename(name))
    assert await served(bot, repo) == repo.model
    pull, _ = await on_pull(bot, repo, {"test": failed(WRITE)})
    assert verdicts(pull) == ["broken-base"]
    assert f"/{name}/" in pull.report
    assert len(repo.issues) == 1


async def test_a_removed_repository_is_dropped_and_can_come_back(bot, github, repo, recover_runs):
    other = github.add_repo("acme/other")
    await maintain(bot)
    await recover_runs(github.revoke(repo))
    assert (await served(bot, repo), await served(bot, other)) == (None, other.model)
    await recover_runs(github.grant(repo))
    assert await served(bot, repo) == repo.model


async def test_an_uninstall_leaves_issues_alone(bot, github, repo, recover_runs):
    await on_main(bot, repo, {"test": failed(WRITE)})
    github.calls.clear()
    await recover_runs(github.uninstall())
    assert await served(bot, repo) is None
    await maintain(bot, days=31)
    assert [issue.state for issue in repo.issues] == ["open"]
    assert not github.writes


@pytest.mark.parametrize("result", [failed(WRITE), lost()])
async def test_an_uninstall_cancels_pending_writes(bot, github, repo, result):
    github.faults.throttle("POST", "/repos/", retry_after=3000)
    await on_pull(bot, repo, {"test": result})
    waiting, bot.queue.delayed = bot.queue.delayed, []
    assert waiting
    await github.uninstall()
    await bot.settle()
    github.calls.clear()
    bot.queue.ready = [work for _, work in waiting]
    await bot.settle()
    assert (github.calls, bot.queue.delayed) == ([], [])


async def test_a_name_that_is_reused_is_another_repository(bot, github, repo):
    await on_main(bot, repo, {"test": passed()})
    github.repos.remove(repo)
    namesake = github.add_repo(repo.name)
    await maintain(bot)
    assert (await served(bot, repo), await served(bot, namesake)) == (None, namesake.model)


@ONCE_ON_POSTGRESQL
@pytest.mark.parametrize("status", [404, 502])
@pytest.mark.parametrize("listing", ["/app/installations$", "/repositories$", "/deliveries$"])
async def test_a_listing_that_fails_removes_nothing(bot, github, repo, listing, status):
    await maintain(bot)
    fault = github.faults.add("GET", listing, status=status, times=None)
    await maintain(bot)
    assert fault.hits
    assert await served(bot, repo) == repo.model
    assert not bot.queue.delayed


async def test_a_repository_that_a_listing_skips_is_kept(bot, repo, monkeypatch):
    async def nothing(installation):
        return []

    await maintain(bot)
    monkeypatch.setattr(bot.ctx.github, "repositories", nothing)
    await maintain(bot)
    assert await served(bot, repo) == repo.model
