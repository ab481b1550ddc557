"""Where each job ran is kept once for all the jobs that share it, and as long as they are."""

from sqlalchemy import select

from bot.demo.github import failed, passed
from bot.history import environments
from bot.history.tables import JobRow
from bot.models.environments import Environment, Package
from tests.support.maintenance import counts, maintain
from tests.support.stories import WRITE, on_main


def installing(version):
    return f"Successfully installed mesh-{version}\n"


def having(version):
    return Environment(packages=(Package("mesh", version),))


async def stored(bot):
    async with bot.ctx.db.read() as session:
        jobs = await session.scalars(select(JobRow).order_by(JobRow.run_at, JobRow.name))
        return [await environments.of_job(session, job.id) for job in jobs.all()]


async def test_jobs_share_an_environment_until_the_last_of_them_is_deleted(bot, github, repo):
    old, new = installing("1.0"), installing("2.0")
    await on_main(bot, repo, {"a": failed(old), "b": failed(new), "c": failed(WRITE)})
    github.clock.advance(days=100)
    await on_main(bot, repo, {"a": failed(new)})
    assert await stored(bot) == [having("1.0"), having("2.0"), None, having("2.0")]
    assert (await counts(bot, "repo_id", repo.id))["environments"] == 2

    github.clock.advance(days=81)
    await on_main(bot, repo, {"a": passed()})
    await maintain(bot)
    assert await stored(bot) == [having("2.0"), None]
    assert (await counts(bot, "repo_id", repo.id))["environments"] == 1
