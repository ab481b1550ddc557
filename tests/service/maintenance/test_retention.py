"""What is deleted, when, and what is not."""

from bot.demo.github import failed, lost, passed
from bot.history.maintenance import retention
from bot.history.tables import Base
from tests.support.maintenance import counts, dump, maintain
from tests.support.stories import WRITE, assertion, on_main, on_pull


async def test_old_runs_go_and_their_bugs_stay(bot, github, repo, monkeypatch):
    monkeypatch.setattr(retention, "RUNS_AT_ONCE", 1)
    for _ in range(2):
        await on_pull(bot, repo, {"test": assertion()})
    github.clock.advance(days=179)
    await on_main(bot, repo, {"test": passed()})
    await maintain(bot)
    assert (await counts(bot, "repo_id", repo.id))["runs"] == 3
    github.clock.advance(days=2)
    await on_main(bot, repo, {"test": passed()})
    await maintain(bot)
    left = await counts(bot, "repo_id", repo.id)
    assert (left["runs"], left["jobs"], left["fingerprints"]) == (2, 2, 1)
    assert not left.keys() & {"sightings", "failed_tests", "decisions"}


async def test_an_uninstalled_repository_is_forgotten_after_30_days(bot, github, repo, monkeypatch):
    monkeypatch.setattr(retention, "ROWS_AT_ONCE", 2)
    other = github.add_repo("acme/other")
    await on_main(bot, other, {"test": failed(WRITE)})
    await on_main(bot, repo, {"test": assertion()})
    for number in range(3):
        await on_pull(bot, repo, {"test": lost()}, author=f"author-{number}")
    assert "runner_outages" in await counts(bot, "installation", repo.installation)
    await github.revoke(repo)
    await bot.settle()
    before = await counts(bot, "repo_id", repo.id)
    await maintain(bot, days=29)
    assert await counts(bot, "repo_id", repo.id) == before
    others = await counts(bot, "repo_id", other.id)

    await maintain(bot, days=31)
    stored = dump(bot.ctx.db.url)
    assert repo.name not in stored
    assert await counts(bot, "repo_id", repo.id) == {}
    assert await counts(bot, "repo_id", other.id) == others
    assert "github_write_log" in await counts(bot, "installation", repo.installation)

    await github.uninstall()
    await bot.settle()
    await maintain(bot, days=31)
    tables = {line.partition(":")[0] for line in dump(bot.ctx.db.url).splitlines()}
    assert tables == {"warpwatch_version", "delivery_scans"}


async def test_a_repository_that_came_back_keeps_its_history(bot, github, repo):
    await on_main(bot, repo, {"test": failed(WRITE)})
    for change in (github.revoke, github.grant):
        await change(repo)
        await bot.settle()
    await maintain(bot, days=31)
    assert (await counts(bot, "repo_id", repo.id))["fingerprints"] == 1


def test_a_table_that_refers_to_a_repositorys_rows_names_it_or_its_run():
    """Or forgetting the repository would miss it."""
    columns = {table.name: set(table.c.keys()) for table in Base.metadata.sorted_tables}
    referring = {n for n, of in columns.items() if of & {"job_id", "fingerprint", "pull", "repo"}}
    assert {"sightings", "fingerprints"} <= referring
    assert [name for name in referring if not columns[name] & {"repo_id", "run_id"}] == []
