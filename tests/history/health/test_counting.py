"""The daily counts depend on the stored facts alone."""

from datetime import date

from sqlalchemy import func, select

from bot.demo.github import passed
from bot.history.health.counting import forget, recount
from bot.history.tables import RunRow
from bot.history.tables.daily_counts import CountedRow, DailyCountRow, Measure
from tests.support.dashboard import failing, play_history
from tests.support.stories import configure, on_main


async def daily_counts(session):
    columns = (DailyCountRow.measure, DailyCountRow.day, DailyCountRow.name, DailyCountRow.value)
    return set(await session.execute(select(*columns).where(DailyCountRow.value != 0)))


async def total(bot, measure):
    async with bot.ctx.db.read() as session:
        return sum(row.value for row in await daily_counts(session) if row.measure is measure)


async def test_repeated_steps_give_what_one_count_at_the_end_would(bot, repo):
    bot.queue.repeat = True
    await play_history(bot, repo)

    async with bot.ctx.db.write() as session:
        kept = await daily_counts(session)
        runs = list(await session.scalars(select(RunRow.id)))
        await forget(session, repo.id, runs, before=date.max)
        for table in (DailyCountRow, CountedRow):
            assert await session.scalar(select(func.count()).select_from(table)) == 0
        await recount(session, runs)
        assert await daily_counts(session) == kept
    assert await total(bot, Measure.JOBS) == 9


async def test_a_rerun_moves_its_run_from_red_to_rescued(bot, repo):
    configure(repo, "mode: observe")
    run = await on_main(bot, repo, {"test": failing()})
    assert await total(bot, Measure.RED_RUNS) == 1

    await bot.replay(run, {"test": failing()})
    await bot.replay(run, {"test": passed()})

    measures = (Measure.RED_RUNS, Measure.RESCUED_RUNS, Measure.RERUNS, Measure.HELPFUL_RERUNS)
    assert [await total(bot, measure) for measure in measures] == [0, 1, 2, 1]


async def test_a_later_run_of_the_commit_counts_as_the_earlier_one_s_flip(bot, repo):
    configure(repo, "mode: observe")
    await on_main(bot, repo, {"test": failing()})
    await bot.run(repo, "main", {"test": passed()})

    assert await total(bot, Measure.FLIPS) == 1
