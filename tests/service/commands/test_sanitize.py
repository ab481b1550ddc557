"""`sanitize`, with the shipped workflow's real output."""

from pathlib import Path

import pytest

from bot.demo.github import FakeGitHub, cancelled, failed, passed
from bot.demo.github.world import MAINTAINER
from bot.service.retries import SHORT_RETRIES
from tests.support.chat import READER, replies, set_up
from tests.support.stories import (
    ON_SQLITE,
    ONCE_ON_POSTGRESQL,
    assertion,
    flip_on_main,
    headline,
    on_pull,
)

ROOT = Path(__file__).parents[3]
LOGS = ROOT / "tests/fixtures/sanitize"
WORKFLOW = "warpwatch-sanitize.yml"
TEST = "FragmentTest.ManyFragments"


@pytest.fixture(autouse=True)
def workflow(repo, slack):
    repo.push(files={f".github/workflows/{WORKFLOW}": (ROOT / "deploy" / WORKFLOW).read_text()})
    set_up(repo, f"sanitize: {{workflow: {WORKFLOW}}}")


@ONCE_ON_POSTGRESQL
@pytest.mark.parametrize("fork", [False, True])
async def test_the_race_reaches_the_report_the_asker_and_unless_a_fork_s_the_issue(
    bot, repo, chat, fork
):
    await flip_on_main(bot, repo, assertion(TEST))
    [issue] = repo.issues
    assert f"`/warpwatch sanitize {TEST}`" in issue.body
    pull, _ = await on_pull(bot, repo, {"test": passed()}, fork=fork)
    bot.queue.repeat = True
    assert "needs write access" in await chat.declines(pull, f"sanitize {TEST}", by=READER)
    await chat.obeys(pull, f"sanitize {TEST}")
    assert "already running" in await chat.declines(pull, f"sanitize {TEST}")
    [run] = repo.dispatches
    assert (run.branch, run.inputs["sha"], run.inputs["test"]) == ("main", pull.sha, TEST)
    await bot.replay(run, {"sanitize": failed(LOGS / "gtest_race.log")})
    assert "shared-memory race" in headline(pull)
    assert "Race reported between" in pull.report
    assert ("Race reported between" in issue.body) != fork
    assert sum("Shared-memory race" in each for each in chat.news(pull)) == 1
    assert (repo.issues, run.reruns) == ([issue], [])


@ONCE_ON_POSTGRESQL
@pytest.mark.parametrize(
    ("result", "said"),
    [
        (passed(LOGS / "gtest_clean.log"), "found nothing"),
        (failed(LOGS / "ctest_invalid_access.log"), "found 1 fault"),
        (failed(LOGS / "no_match.log"), "No tool checked it"),
        (passed("It printed nothing of use"), "No tool checked it"),
        (cancelled(LOGS / "gtest_clean.log"), "was cancelled"),
        (failed(None), "could not be read"),
    ],
)
async def test_only_a_full_check_counts_as_clean(bot, repo, result, said):
    pull = await repo.open_pull()
    await pull.say(MAINTAINER, "/warpwatch sanitize Any.Test")
    await bot.settle()
    await bot.replay(repo.dispatches[0], {"sanitize": result})
    assert said in pull.report
    assert said in replies(pull)[0]


@ONCE_ON_POSTGRESQL
@pytest.mark.parametrize("medium", ["github", "slack"])
async def test_a_commit_pushed_after_the_command_is_not_run(bot, repo, slack, medium):
    pull, _ = await on_pull(bot, repo, {"test": passed()}, fork=True)
    if medium == "github":
        await pull.say(MAINTAINER, f"/warpwatch sanitize {TEST}")
    else:
        await slack.command("U0MAINTAINER", f"sanitize {TEST} {pull.url}")
    await pull.push()
    await bot.run(repo, pull, {"test": passed()})
    assert not repo.dispatches
    [said] = [*replies(pull), *(each.text for each in slack.responses)]
    assert "changed since you asked" in said


async def test_on_an_issue_it_runs_the_branch_and_the_name_stays_data(bot, repo):
    await flip_on_main(bot, repo, assertion(TEST))
    [issue], name = repo.issues, "a$(reboot); b"
    await issue.say(MAINTAINER, f"/warpwatch sanitize {name}")
    await bot.settle()
    [run] = repo.dispatches
    assert (run.inputs["test"], run.inputs["sha"]) == (name, repo.head())
    await bot.replay(run, {"sanitize": failed(LOGS / "gtest_race.log")})
    assert "Race reported between" in issue.body


async def test_a_dispatch_whose_answer_is_lost_is_not_repeated(bot, repo, github):
    pull = await repo.open_pull()
    github.faults.add("POST", "/dispatches", status=None, after=True)
    await pull.say(MAINTAINER, f"/warpwatch sanitize {TEST}")
    await bot.settle()
    [run] = repo.dispatches
    await bot.replay(run, {"sanitize": passed(LOGS / "gtest_clean.log")})
    assert "found nothing" in pull.report


@ONCE_ON_POSTGRESQL
async def test_a_missing_workflow_gets_the_way_to_add_it(repo, chat):
    pull = await repo.open_pull()
    set_up(repo)
    assert "experiments.workflow" in await chat.declines(pull, f"sanitize {TEST}")
    set_up(repo, "sanitize: {workflow: gone.yml}")
    assert "would not start `gone.yml`" in await chat.declines(pull, f"sanitize {TEST}")


@ON_SQLITE
async def test_a_run_that_is_listed_late_is_not_started_again(bot, repo, github):
    pull = await repo.open_pull()
    github.faults.add("POST", "/dispatches", status=None, after=True)
    github.faults.add("GET", f"{WORKFLOW}/runs", status=404, times=3)
    await pull.say(MAINTAINER, f"/warpwatch sanitize {TEST}")
    await bot.settle()
    assert len(repo.dispatches) == 1


@ON_SQLITE
async def test_a_dispatch_that_never_arrived_is_sent_again_and_its_late_log_read(bot, repo, github):
    pull = await repo.open_pull()
    github.faults.add("POST", "/dispatches", status=502)
    await pull.say(MAINTAINER, f"/warpwatch sanitize {TEST}")
    await bot.settle()
    [run] = repo.dispatches
    assert sum(call.path.endswith(f"{WORKFLOW}/runs") for call in github.calls) == SHORT_RETRIES + 1
    await bot.replay(run, {"sanitize": passed(LOGS / "gtest_clean.log", log_delay=9)})
    unread, read = replies(pull)
    assert "could not be read" in unread
    assert "found nothing" in read and "found nothing" in pull.report


@ON_SQLITE
class TestOnAnEnterpriseServer:
    @pytest.fixture
    async def github(self):
        async with FakeGitHub(api_path="/api/v3") as github:
            yield github

    async def ask(self, bot, repo, *, without):
        """Ask about a fork's code, with some lines deleted from the shipped workflow."""
        lines = (ROOT / "deploy" / WORKFLOW).read_text().splitlines(keepends=True)
        text = "".join(line for line in lines if not any(each in line for each in without))
        repo.push(files={f".github/workflows/{WORKFLOW}": text})
        pull, _ = await on_pull(bot, repo, {"test": passed()}, fork=True)
        bot.queue.repeat = True
        await pull.say(MAINTAINER, f"/warpwatch sanitize {TEST}")
        await bot.settle()
        return pull

    async def test_it_runs_once_from_a_branch_that_shares_no_cache(self, bot, repo):
        repo.push("warpwatch-sanitize")
        pull = await self.ask(bot, repo, without=["cache-mode"])
        [run] = repo.dispatches
        assert run.branch == "warpwatch-sanitize"
        await bot.replay(run, {"sanitize": failed(LOGS / "gtest_race.log")})
        assert "shared-memory race" in headline(pull)

    @pytest.mark.parametrize("without", [[], ["cache-mode", "refs/heads/"]])
    async def test_a_copy_that_cannot_run_safely_gets_the_way_to_mend_it(self, bot, repo, without):
        pull = await self.ask(bot, repo, without=without)
        assert (repo.dispatches, "orphan branch" in replies(pull)[0]) == ([], True)
