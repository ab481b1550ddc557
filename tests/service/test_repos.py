"""Only GitHub's present answer opens a repository's pages."""

import asyncio

import pytest

from bot.service.ingest.installations import InstallationChanged
from tests.support.dashboard import HOME, visiting
from tests.support.maintenance import maintain
from tests.support.stories import ON_SQLITE


async def is_open(bot):
    async with visiting(bot.url) as visitor:
        listed = "gpulib" in (await visitor.get("/api/repos")).text
        assert listed is ((await visitor.get(HOME)).status == 200)
    return listed


async def late_event(github, repo):
    """An event from while the repository was public, which has not arrived."""
    github.webhooks.hold()
    await repo.open_pull()
    (event,) = github.webhooks.held
    await github.webhooks.release(lambda _: [])
    return event


@ON_SQLITE
@pytest.mark.parametrize("status", [None, 403, 404])
@pytest.mark.parametrize("is_known", [True, False])
async def test_a_late_event_opens_nothing(bot, github, repo, is_known, status):
    event = await late_event(github, repo)
    repo.private = True
    if is_known:
        await repo.set_private(True)
        await bot.settle()
    if status:
        github.faults.add("GET", "/gpulib/installation", status=status, times=None)
    await github.webhooks.deliver(event)
    await bot.settle()
    assert not await is_open(bot)

    github.faults.clear()
    repo.private = False
    await maintain(bot)
    assert await is_open(bot)


@ON_SQLITE
async def test_pages_close_while_github_is_down(bot, github, repo):
    await repo.open_pull()
    await bot.settle()
    assert await is_open(bot)
    github.faults.add("GET", "/gpulib/installation", times=None)
    await repo.set_private(True)
    await bot.settle(failures=1)
    assert not await is_open(bot)


@pytest.mark.parametrize("was_private", [True, False])
async def test_a_slow_answer_does_not_undo_a_later_one(bot, repo, monkeypatch, was_private):
    await repo.set_private(was_private)
    await bot.settle()
    repo.private = False
    find_repo, answered, go_on = bot.ctx.github.find_repo, asyncio.Event(), asyncio.Event()

    async def first_is_slow(name):
        found = await find_repo(name)
        if not answered.is_set():
            answered.set()
            await go_on.wait()
        return found

    monkeypatch.setattr(bot.ctx.github, "find_repo", first_is_slow)
    added = InstallationChanged(installation=repo.installation, added=(repo.name,))
    slow = asyncio.create_task(added.handle(bot.ctx))
    await answered.wait()
    await repo.set_private(True)
    await bot.settle()
    go_on.set()
    await slow
    assert not await is_open(bot)
