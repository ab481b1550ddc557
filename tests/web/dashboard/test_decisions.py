"""What the page of decisions and the comment say about a rerun, as events overtake it."""

import pytest

from bot.demo.github import lost, passed
from tests.support.dashboard import failing
from tests.support.stories import ON_SQLITE, configure, headline, on_main, on_pull


async def rerun_decisions(visitor, **query):
    return (await visitor.json("/decisions", subject="rerun", **query))["decisions"]["items"]


async def sicken_the_pool(bot, repo):
    """Three pull requests lose their runners, and the last one's rerun waits for the pool."""
    for _ in range(3):
        pull, run = await on_pull(bot, repo, {"test": lost()})
    return pull, run


async def test_a_rerun_names_its_place_and_says_what_a_person_then_did(bot, repo, visitor):
    await bot.replay(await on_main(bot, repo, {"test": lost()}))
    pull, run = await on_pull(bot, repo, {"test": failing()})
    await bot.replay(run)

    withheld, made = await rerun_decisions(visitor)

    assert (made["branch"], made["pull"], made["since"]) == ("main", None, "rerun-helped")
    assert (withheld["branch"], withheld["pull"]) == (None, pull.number)
    words = (await visitor.page("/decisions?subject=rerun")).words
    assert f"Rerun by hand #{pull.number}" in words
    assert "maintainer then reran it, and that turned the run green" in words


@ON_SQLITE
@pytest.mark.parametrize("since", ["rerun-helped", "superseded", "closed"])
@pytest.mark.parametrize("draft", [False, True])
async def test_a_rerun_stops_waiting_when_it_is_overtaken(bot, repo, visitor, draft, since):
    held = on_pull(bot, repo, {"test": lost()}, draft=True) if draft else sicken_the_pool(bot, repo)
    pull, run = await held

    async def ours(**query):
        return [e for e in await rerun_decisions(visitor, **query) if e["pull"] == pull.number]

    assert "wait" in (await ours())[0]["reason"]

    if since == "rerun-helped":
        await bot.replay(run, {"test": passed()})
    else:
        await (pull.push() if since == "superseded" else pull.close())
        await bot.settle()

    (decision,) = await ours()
    assert (decision["choice"], decision["since"]) == ("withheld", since)
    assert "wait" not in decision["reason"]
    assert await ours(choice="waiting") == []
    assert "rerun waits" not in pull.report


@ON_SQLITE
async def test_a_newer_run_of_a_branch_ends_the_wait(bot, repo, visitor):
    await sicken_the_pool(bot, repo)
    await on_main(bot, repo, {"test": lost()})
    newer = await on_main(bot, repo, {"test": lost()})

    waiting = await rerun_decisions(visitor, choice="waiting")

    assert [each["sha"] for each in waiting if each["branch"]] == [newer.sha]


@ON_SQLITE
async def test_the_comment_says_how_many_jobs_a_rerun_has(bot, repo):
    configure(repo, "rerun: {auto: false}")
    pull, _ = await on_pull(bot, repo, {"arm": lost(), "x86": lost()})

    await pull.say("maintainer", "/warpwatch rerun arm")
    await bot.settle()

    assert "1 of the 2 failed jobs is being rerun" in headline(pull)
