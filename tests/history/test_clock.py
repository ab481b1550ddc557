"""A CI system's clock, or ours, a year ahead."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from bot.demo.github import failed, passed
from bot.demo.jenkins import FakeJenkins
from bot.history import clock
from bot.history.tables import Base
from bot.history.tables.base import Moment
from bot.service.maintenance import maintenance_tasks
from tests.support.buildkite import FakeBuildkite
from tests.support.maintenance import counts, maintain
from tests.support.stories import ON_SQLITE, WRITE, assertion, on_main, success, verdicts

YEAR = timedelta(days=365)


@pytest.fixture
async def systems(repo):
    async with FakeJenkins(repo) as jenkins, FakeBuildkite(repo, rate_limit=10_000) as buildkite:
        yield {"actions": repo, "jenkins": jenkins, "buildkite": buildkite}


@pytest.fixture
def environment(systems):
    return systems["jenkins"].environment | systems["buildkite"].environment


@pytest.fixture(autouse=True)
def wall_clock(bot, github, monkeypatch):
    github.clock.advance(hours=-1)
    monkeypatch.setattr(clock, "now", lambda: datetime.now(UTC))


@contextmanager
def a_year_ahead(github):
    github.clock.now += YEAR
    yield
    github.clock.now -= YEAR


async def in_the_future(bot):
    """The columns that hold a time over a month ahead."""
    limit = datetime.now(UTC) + timedelta(days=40)
    columns = [c for t in Base.metadata.sorted_tables for c in t.c if isinstance(c.type, Moment)]
    async with bot.ctx.db.read() as session:
        return [str(c) for c in columns if await session.scalar(sa.select(c).where(c > limit))]


@ON_SQLITE
@pytest.mark.parametrize("system", ["actions", "jenkins", "buildkite"])
async def test_one_run_a_year_ahead_changes_nothing(bot, github, repo, systems, system):
    ci = systems[system]
    await bot.run(ci, "main", {"test": assertion()})
    await bot.run(ci, "main", {"test": success()})
    repo.push()
    with a_year_ahead(github):
        await bot.run(ci, "main", {"test": success()})
    before = await counts(bot, "repo_id", repo.id)
    await maintain(bot)
    assert (await counts(bot, "repo_id", repo.id)).items() >= before.items()
    assert await in_the_future(bot) == []
    pull = await repo.open_pull()
    await bot.run(ci, pull, {"test": assertion()})
    assert (verdicts(pull), [issue.state for issue in repo.issues]) == (["flaky"], ["open"])


async def test_times_that_were_stored_ahead_are_brought_back(bot, github, repo, monkeypatch):
    await on_main(bot, repo, {"test": passed(), "memcheck": passed()})
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(clock, "MAX_SKEW", 2 * YEAR)
        with a_year_ahead(github):
            await on_main(bot, repo, {"test": passed(), "memcheck": failed(WRITE)})
        await on_main(bot, repo, {"test": passed(), "memcheck": failed(WRITE)})
    assert {"runs.at", "jobs.landed_at", "issues.opened_at"} <= set(await in_the_future(bot))
    await maintain(bot)
    assert (await counts(bot, "repo_id", repo.id))["runs"] == 3
    assert await in_the_future(bot) == []
    pull = await repo.open_pull()
    await bot.run(repo, pull, {"memcheck": failed(WRITE)})
    assert verdicts(pull) == ["broken-base"]
    for _ in range(3):
        await on_main(bot, repo, {"test": passed(), "memcheck": passed()})
    [issue] = repo.issues
    assert issue.state == "closed"
    assert str((github.clock.now + YEAR).date()) not in issue.body


@ON_SQLITE
async def test_our_own_clock_a_year_ahead_deletes_nothing(bot, github, repo, monkeypatch):
    left = github.add_repo("acme/left")
    for each in (repo, left):
        await on_main(bot, each, {"memcheck": failed(WRITE)})
    await repo.issues[0].say("maintainer", "/warpwatch help")
    await github.revoke(left)
    await bot.settle()
    monkeypatch.setattr(clock, "now", lambda: datetime.now(UTC) + YEAR)
    with a_year_ahead(github):  # The CI shares our machine.
        await on_main(bot, repo, {"test": passed()})
    before = [await counts(bot, "repo_id", each.id) for each in (repo, left)]
    for work in await maintenance_tasks(bot.ctx, clock.now()):
        bot.queue.put(work)
    await bot.settle()
    assert [await counts(bot, "repo_id", each.id) for each in (repo, left)] == before
