"""A pass whose history is lost, or is an old copy, repeats nothing and forgets no override."""

import pytest

from bot.demo.github import failed, lost, passed
from bot.demo.github.world import MAINTAINER
from bot.history.tables import Base
from tests.support import experiments
from tests.support.chat import READER, fingerprint
from tests.support.stories import (
    CLEAN,
    NO_GPU,
    ON_SQLITE,
    READ,
    WRITE,
    assertion,
    configure,
    gtest,
    headline,
    on_main,
    on_pull,
    several_on_main,
    success,
    tracked,
    verdicts,
)

pytestmark = ON_SQLITE


async def copy_of_history(bot):
    async with bot.ctx.db.read() as session:
        tables = Base.metadata.sorted_tables
        return {each: (await session.execute(each.select())).mappings().all() for each in tables}


async def lose_history(bot, back_to=None):
    async with bot.ctx.db.write() as session:
        for table in Base.metadata.sorted_tables:
            await session.execute(table.delete())
            if rows := (back_to or {}).get(table):
                await session.execute(table.insert(), [dict(row) for row in rows])


def pass_time(github, **span):
    github.wall_clock.ahead = (
        github.clock.advance(**span) - github.wall_clock.now()
    ).total_seconds()


@pytest.mark.parametrize("way_in", ["person", "workflow"])
@pytest.mark.parametrize("has_an_old_copy", [False, True])
async def test_no_comment_issue_reply_or_rerun_is_repeated(bot, github, repo, has_an_old_copy):
    configure(repo, "rerun: {per_commit: 1, probe: false}")
    await on_main(bot, repo, {"test": success()})
    copy = await copy_of_history(bot) if has_an_old_copy else None
    await on_main(bot, repo, {"memcheck": failed(WRITE)})
    _, run = await on_pull(bot, repo, {"test": lost()})
    await bot.replay(run, {"test": lost()})
    pull, run = await on_pull(bot, repo, {"test": failed(READ)})
    await pull.say(MAINTAINER, "/warpwatch rerun")
    await pull.say(READER, "/warpwatch help")
    await pull.say(READER, "/warpwatch rerun")
    await bot.settle()
    await bot.replay(run, {"test": failed(READ)})
    assert (len(repo.issues), len(repo.reruns), len(pull.bot_comments)) == (1, 2, 4)

    await lose_history(bot, copy)
    github.calls.clear()
    await bot.settle()
    assert [call for call in github.writes if call.method == "POST"] == []


async def test_mutes_and_marks_still_hold_but_no_strangers(bot, github, repo):
    logs = {"mute": failed(WRITE), "mark": assertion(), "stranger": failed(READ)}
    pulls = {name: (await on_pull(bot, repo, {name: log}))[0] for name, log in logs.items()}
    await pulls["mute"].say(MAINTAINER, f"/warpwatch mute {fingerprint(pulls['mute'])} known")
    await pulls["mark"].say(MAINTAINER, f"/warpwatch mark {fingerprint(pulls['mark'])} flaky why")
    await pulls["stranger"].say(READER, f"/warpwatch mute {fingerprint(pulls['stranger'])} please")
    await bot.settle()
    pass_time(github, days=20)  # The runs that showed them are too old to be learned again.
    await lose_history(bot)
    github.calls.clear()
    await bot.settle()
    assert github.writes == []
    again = [(await on_pull(bot, repo, {name: log}))[0] for name, log in logs.items()]
    assert [verdicts(pull) for pull in again] == [["muted"], ["flaky"], ["new"]]


async def test_an_unmute_still_holds(bot, github, repo):
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    for command in (f"mute {fingerprint(pull)} known", f"unmute {fingerprint(pull)}"):
        await pull.say(MAINTAINER, f"/warpwatch {command}")
        await bot.settle()
    pass_time(github, hours=2)
    await lose_history(bot)
    assert verdicts((await on_pull(bot, repo, {"test": assertion()}))[0]) == ["new"]


async def test_a_mute_that_is_put_back_covers_no_more_than_it_did(bot, github, repo):
    def failing(count):
        return {"test": failed(gtest(fails=[f"Sizes/Sort.Stable/{n}" for n in range(count)]))}

    pull, _ = await on_pull(bot, repo, failing(1))
    await pull.say(MAINTAINER, f"/warpwatch mute {fingerprint(pull)} known")
    await bot.settle()
    pass_time(github, hours=2)
    await lose_history(bot)
    assert verdicts((await on_pull(bot, repo, failing(12)))[0]) == ["new"]


async def test_an_old_issue_is_linked_again_and_an_old_comment_is_mended(bot, github, repo):
    await on_main(bot, repo, {"memcheck": failed(WRITE)})
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    pass_time(github, days=20)
    await lose_history(bot)
    await pull.push()
    await bot.run(repo, pull, {"test": passed()})
    assert "passed" in headline(pull)
    other, _ = await on_pull(bot, repo, {"memcheck": failed(WRITE)})
    (issue,) = repo.issues
    assert f"#{issue.number}" in other.report


async def test_a_bug_is_probed_once(bot, github, repo):
    await bot.replay(await on_main(bot, repo, {"test": assertion()}), {"test": assertion()})
    pass_time(github, hours=5)
    await lose_history(bot)
    await on_main(bot, repo, {"test": assertion()})
    assert [rerun.by for rerun in repo.reruns] == ["github-actions[bot]"]


async def test_an_unmute_reopens_the_issue_that_the_mute_closed(bot, github, repo):
    configure(repo, "rerun: {probe: false}")
    await on_main(bot, repo, {"memcheck": failed(WRITE)})
    (issue,) = repo.issues
    for command, state in (("mute {} known", "closed"), ("unmute {}", "open")):
        await issue.say(MAINTAINER, f"/warpwatch {command.format(*tracked(issue))}")
        await bot.settle()
        pass_time(github, hours=2)
        await lose_history(bot)
        await bot.settle()
        assert issue.state == state


async def test_an_issue_that_a_person_reopened_stays_open(bot, repo):
    configure(repo, "rerun: {probe: false}")
    await several_on_main(bot, repo, 4, {"memcheck": failed(WRITE)})
    await several_on_main(bot, repo, 3, {"memcheck": passed(CLEAN)})
    (issue,) = repo.issues
    assert issue.state == "closed"
    await issue.reopen()
    await lose_history(bot)
    await on_main(bot, repo, {"memcheck": passed(CLEAN)})
    assert issue.state == "open"


async def test_a_sick_pool_has_one_issue_which_its_recovery_closes(bot, repo):
    configure(repo, "rerun: {per_commit: 0}")
    for _ in range(4):
        await on_pull(bot, repo, {"test": failed(NO_GPU)})
    await lose_history(bot)
    await bot.settle()
    assert [issue.state for issue in repo.issues] == ["open"]
    await lose_history(bot)
    await on_pull(bot, repo, {"test": passed()})
    assert [issue.state for issue in repo.issues] == ["closed"]


async def test_an_experiment_is_started_once_and_still_reported(bot, repo):
    experiments.install(repo)
    pull, _ = await on_pull(bot, repo, {"memcheck": failed(WRITE)})
    await pull.say(MAINTAINER, "/warpwatch reproduce")
    await bot.settle()
    await lose_history(bot)
    await bot.settle()
    (run,) = repo.dispatches
    await experiments.answer(bot, run, outcome="steady", runs=3, failures=3)
    assert "3 of 3 runs" in pull.report
