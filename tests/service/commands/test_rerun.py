"""`rerun`, from a comment and from Slack."""

import pytest

from bot.demo.github import failed, lost, passed
from bot.demo.github.world import MAINTAINER
from bot.demo.jenkins import FakeJenkins
from tests.support.chat import AUTHOR, READER, replies, set_up
from tests.support.service import open_bot
from tests.support.stories import ONCE_ON_POSTGRESQL, WRITE, assertion, on_main, on_pull

MATRIX = {"test (arm)": assertion(), "test (x86)": assertion(), "docs": assertion("Docs.Build")}


def reruns(repo):
    return [(rerun.kind, rerun.jobs) for rerun in repo.reruns]


async def test_it_reruns_once_and_the_result_goes_back(bot, repo, chat):
    bot.queue.repeat = True
    pull, run = await on_pull(bot, repo, {"build": passed(), "test": assertion()})
    await chat.obeys(pull, "rerun")
    await chat.obeys(pull, "rerun")
    assert f"**Rerun:** `{MAINTAINER}` asked for it." in pull.report
    await bot.replay(run, {"test": assertion()})
    assert reruns(repo) == [("failed", ("test",))]
    if chat.medium == "slack":
        [result] = chat.news(pull)
        assert f"The rerun of <{run.url}|CI>" in result
        assert "failed, in `test`" in result
    else:  # the report says it
        assert len(pull.bot_comments) == 1


@ONCE_ON_POSTGRESQL
async def test_it_waits_for_a_run_that_is_going(bot, repo, chat):
    pull = await repo.open_pull()
    run = await repo.start_run(pull, ["test", "slow"])
    await run.finish_job("test", assertion())
    await chat.obeys(pull, "rerun")
    assert (repo.reruns, await bot.queue.pending()) == ([], 0)
    await bot.replay(run)
    assert reruns(repo) == [("failed", ("test",))]
    await bot.replay(run)
    assert chat.medium == "github" or chat.news(pull)[0].endswith("passed.")


@ONCE_ON_POSTGRESQL
async def test_it_needs_write_access_or_an_allowed_author(bot, repo, chat):
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    assert "rerun.allow_authors" in await chat.declines(pull, "rerun", by=AUTHOR)
    set_up(repo, "rerun: {allow_authors: true}")
    assert "needs write access" in await chat.declines(pull, "rerun", by=READER)
    assert not repo.reruns
    await chat.obeys(pull, "rerun", by=AUTHOR)
    assert len(repo.reruns) == 1


@ONCE_ON_POSTGRESQL
@pytest.mark.parametrize(
    ("words", "made"),
    [
        ("all", ("all", ("test (arm)", "test (x86)", "docs", "build"))),
        ("*ARM*", ("job", ("test (arm)",))),
        ("build", ("job", ("build",))),
        ("*", ("failed", ("test (arm)", "test (x86)", "docs"))),
    ],
)
async def test_its_scope(bot, repo, words, made):
    pull, _ = await on_pull(bot, repo, MATRIX | {"build": passed()})
    await pull.say(MAINTAINER, f"/warpwatch rerun {words}")
    await bot.settle()
    assert reruns(repo) == [made]


@ONCE_ON_POSTGRESQL
async def test_what_cannot_be_rerun_gets_the_reason(bot, repo, chat):
    pull, _ = await on_pull(bot, repo, MATRIX)
    assert "no job matches `nope*`. The jobs are" in await chat.declines(pull, "rerun nope*")
    assert "matches 2 jobs" in await chat.declines(pull, "rerun test*")
    bot.github.clock.advance(days=31)
    said = (await chat.say(pull, "rerun")).text
    assert "too old" in said or "over a month ago" in said
    await pull.push()
    assert "no run is known" in await chat.declines(pull, "rerun")
    await bot.run(repo, pull, {"test": passed()})
    assert "no job has failed" in await chat.declines(pull, "rerun")
    await pull.close()
    assert "is closed" in await chat.declines(pull, "rerun")
    assert not repo.reruns


async def test_a_waiting_command_outranks_the_automatic_rerun(bot, repo):
    pull = await repo.open_pull()
    run = await repo.start_run(pull, ["build", "test"])
    await pull.say(MAINTAINER, "/warpwatch rerun all")
    await bot.settle()
    await bot.replay(run, {"test": lost()})
    assert reruns(repo) == [("all", ("build", "test"))]


async def test_a_waiting_command_lapses_with_its_commit(bot, repo):
    pull = await repo.open_pull()
    run = await repo.start_run(pull, ["test"])
    await pull.say(MAINTAINER, "/retest")
    await bot.settle()
    await pull.push()
    await bot.replay(run, {"test": assertion()})
    assert not repo.reruns
    assert "the pull request has moved on" in replies(pull)[0]


async def test_a_second_job_waits_for_the_first(bot, repo):
    pull, run = await on_pull(bot, repo, MATRIX)
    await pull.say(MAINTAINER, "/warpwatch rerun docs\n/warpwatch rerun *x86*")
    await bot.settle()
    await bot.replay(run)
    assert reruns(repo) == [("job", ("docs",)), ("job", ("test (x86)",))]


@ONCE_ON_POSTGRESQL
async def test_a_steady_defect_is_rerun_with_one_warning(bot, repo, chat):
    pull, run = await on_pull(bot, repo, {"test": failed(WRITE)})
    for _ in range(2):
        await chat.obeys(pull, "rerun")
        await bot.replay(run, {"test": failed(WRITE)})
    assert len(repo.reruns) == 2
    assert sum("probably fail again" in each for each in chat.news(pull)) == 1


async def test_a_run_whose_events_were_lost_is_found(bot, repo):
    repo.installed = False
    pull = await repo.open_pull(fork=True)
    await repo.run(pull, {"test": assertion()})
    repo.installed = True
    await pull.say(MAINTAINER, "Retest this please")
    await bot.settle()
    assert len(repo.reruns) == 1


@ONCE_ON_POSTGRESQL
async def test_on_a_tracking_issue_it_reruns_the_branch(bot, repo, chat):
    set_up(repo, "rerun: {auto: false}")
    run = await on_main(bot, repo, {"test": failed(WRITE)})
    [issue] = repo.issues
    await chat.obeys(issue, "rerun")
    await bot.replay(run)
    assert chat.news(issue)[-1].count("passed.") == 1
    assert "no run of a tracked" in await chat.declines(await repo.open_issue("Other"), "rerun")


async def test_slack_can_name_a_run_on_any_branch(bot, repo, slack):
    run = await on_main(bot, repo, {"test": assertion()}, branch="experiment")
    await slack.command("U0MAINTAINER", f"rerun <{run.url}>")
    await bot.settle()
    await bot.replay(run)
    assert len(repo.reruns) == 1
    assert slack.messages[0].text.endswith("passed.")


async def test_aliases_can_be_turned_off(bot, repo):
    set_up(repo, "commands: {aliases: false}")
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    comment = await pull.say(MAINTAINER, "/retest")
    await bot.settle()
    assert (repo.reruns, comment.reactions, replies(pull)) == ([], [], [])


async def test_jenkins_is_left_to_obey_its_own_phrase(github, repo, database_url):
    async with (
        FakeJenkins(repo) as jenkins,
        open_bot(github, DATABASE_URL=database_url, **jenkins.environment) as bot,
    ):
        pull = await repo.open_pull()
        await bot.run(jenkins, pull, {"CUDA": assertion(), "HIP": assertion("Hip.Copy")})
        await pull.say(READER, "retest this please")
        await pull.say(MAINTAINER, "retest this please")
        await bot.settle()
        assert (jenkins.reruns, replies(pull)) == ([], [])
        await pull.say(MAINTAINER, "/warpwatch rerun HIP")
        await bot.settle()
        assert "only rerun a whole build" in replies(pull)[0]
        await pull.say(MAINTAINER, "/warpwatch rerun")
        await bot.settle()
        assert len(jenkins.reruns) == 1
