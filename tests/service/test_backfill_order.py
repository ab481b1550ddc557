"""A backfill goes newest first, and must end with the facts that live runs would have given."""

from sqlalchemy import select

from bot.demo.github import FakeGitHub, failed, passed, timed_out
from bot.history.tables import CommitRow, FingerprintRow, JobRow, PullRow, SightingRow
from tests.support.databases import fresh_database
from tests.support.service import open_bot
from tests.support.stories import assertion, configure, success


async def play(repo, settle):
    async def run(target, results, **options):
        played = await repo.run(target, results, **options)
        await settle()
        repo.world.clock.advance(hours=2)
        return played

    repo.push()
    await run("main", {"test": assertion("Nightly.Flip")})
    await run("main", {"test": success("Nightly.Flip")}, event="schedule")
    kept = repo.head()
    repo.push()
    await run("main", {"test": timed_out()})
    repo.git.branches["main"] = kept  # The next push is a force-push.
    repo.push()
    await run("main", {"test": passed(), "beta": failed("?", continue_on_error=True)})

    lower = await repo.open_pull(author="author-1")
    await run(lower, {"test": passed()})
    for author in ("author-2", "author-3"):
        upper = await repo.open_pull(author=author, base=lower.branch)
        await run(upper, {"test": assertion("Stacked.Case")})
    await upper.merge()
    await settle()
    await run(lower, {"test": passed()})

    repo.push()
    await run("main", {"test": assertion(), "beta": failed("?", continue_on_error=True)})


async def facts_after(url, *, live, start):
    async with FakeGitHub() as github, open_bot(github, DATABASE_URL=url) as bot:
        github.clock.now = start
        repo = github.add_repo()
        configure(repo, "mode: observe")
        hook, github.webhooks.url = github.webhooks.url, github.webhooks.url if live else None
        await play(repo, bot.settle)
        if not live:
            github.webhooks.url = hook
            await github.install()
            await bot.settle()
        compared = sum("/compare/" in call.path for call in github.calls)
        async with bot.ctx.db.read() as session:

            async def rows(*columns):
                return sorted(map(tuple, await session.execute(select(*columns))), key=str)

            jobs = (JobRow.at, JobRow.name, JobRow.outcome, JobRow.landed_at, JobRow.tolerated)
            bugs = await rows(FingerprintRow.fingerprint, FingerprintRow.first)
            return compared, {
                "commits": await rows(CommitRow.landed_at, CommitRow.placement),
                "jobs": await rows(*jobs),
                "flips": await rows(SightingRow.at, SightingRow.fingerprint, SightingRow.flipped),
                "first": [(key, first.at, first.landed_at) for key, first in bugs],
                "last": await rows(FingerprintRow.fingerprint, FingerprintRow.last_at),
                "pulls": await rows(PullRow.author, PullRow.stacked, PullRow.reached),
            }


async def test_it_ends_with_the_facts_of_live_runs(github, database_url, tmp_path):
    start = github.clock.advance(days=-2)
    compared, backfilled = await facts_after(database_url, live=False, start=start)
    with fresh_database("sqlite", tmp_path / "live") as url:
        assert backfilled == (await facts_after(url, live=True, start=start))[1]
    assert compared == len(backfilled["commits"]) - 1
