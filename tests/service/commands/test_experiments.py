"""`reproduce`, `bisect` and `verify`: what is started, and what is refused."""

import asyncio
from datetime import timedelta

import pytest

from bot.demo.github import FakeGitHub, failed, passed
from bot.demo.github.world import MAINTAINER
from tests.support.chat import READER, fingerprint, replies, set_up
from tests.support.experiments import SOURCE, answer, install
from tests.support.stories import (
    COMPILE_ERROR,
    ON_SQLITE,
    RACE,
    assertion,
    flip_on_main,
    gtest,
    headline,
    on_main,
    on_pull,
    several_on_main,
    success,
    tracked,
)

pytestmark = ON_SQLITE


@pytest.fixture(autouse=True)
def workflow(repo, slack):
    install(repo)


async def say(bot, thread, command):
    """Give a command, and return the reply if there is one."""
    before = len(replies(thread))
    await thread.say(MAINTAINER, f"/warpwatch {command}")
    await bot.settle()
    return "".join(replies(thread)[before:])


async def regression(bot, repo, *, untested=2):
    """Break main after some commits that CI skipped. Return its issue, and the range's commits."""
    good = (await on_main(bot, repo, {"test": success()})).sha
    between = [repo.push() for _ in range(untested)]
    bad, _ = await several_on_main(bot, repo, 2, {"test": assertion()})
    return repo.issues[0], [good, *between, bad.sha]


async def test_an_issue_offers_bisect_and_then_names_the_culprit(bot, repo, chat):
    issue, (good, _, culprit, bad) = await regression(bot, repo)
    [name] = tracked(issue)
    assert f"`/warpwatch bisect {name}`" in issue.body
    bot.queue.repeat = True
    assert "needs write access" in await chat.declines(issue, "bisect", by=READER)
    await chat.obeys(issue, "bisect")
    assert "already running" in await chat.declines(issue, f"bisect {name}")
    [run] = repo.dispatches
    asked = [run.inputs[key] for key in ("experiment", "fingerprint", "before", "sha", "minutes")]
    assert (run.branch, asked) == ("main", ["bisect", name, good, bad, "120"])
    await answer(bot, run, outcome="found", culprit=culprit, builds=3, runs=9, failures=4)
    for text in (issue.body, chat.news(issue)[-1]):
        assert f"/commit/{culprit}" in text and "3 builds and 9 runs" in text
    assert "/warpwatch bisect" not in issue.body
    assert (repo.issues, run.reruns, len(repo.dispatches)) == ([issue], [], 1)


@pytest.mark.parametrize(("untested", "configured"), [(0, True), (2, False)])
async def test_bisect_is_offered_only_where_it_can_help(bot, repo, untested, configured):
    if not configured:
        set_up(repo)
    issue, _ = await regression(bot, repo, untested=untested)
    assert "/warpwatch bisect" not in issue.body
    assert ("/warpwatch reproduce" in issue.body) == configured


async def test_a_flake_is_bisected_from_well_before_its_first_failure(bot, repo):
    oldest, *_ = await several_on_main(bot, repo, 3, {"test": success()})
    await flip_on_main(bot, repo, assertion())
    await say(bot, repo.issues[0], "bisect")
    [run] = repo.dispatches
    assert (run.inputs["before"], run.inputs["sha"]) == (oldest.sha, repo.head())


async def test_a_pull_request_is_bisected_from_its_base_under_the_tool_that_showed_it(bot, repo):
    base = repo.head()
    pull, _ = await on_pull(bot, repo, {"racecheck": failed(RACE)})
    repo.push()
    await say(bot, pull, "bisect")
    [run] = repo.dispatches
    asked = [run.inputs[key] for key in ("fingerprint", "before", "sha", "tool")]
    assert asked == [fingerprint(pull), base, pull.sha, "racecheck"]
    assert "Bisecting the failure" in pull.report


@pytest.mark.parametrize("fork", [False, True])
async def test_a_green_fix_is_offered_verify_and_a_fork_s_result_stays_on_it(bot, repo, fork):
    await flip_on_main(bot, repo, assertion())
    [issue], base = repo.issues, repo.head()
    pull = await repo.open_pull(body=f"Sorts stably.\n\nFixes: {issue.url}", fork=fork)
    await bot.settle()
    assert pull.report is None
    await bot.run(repo, pull, {"test": success()})
    assert f"`/warpwatch verify #{issue.number}`" in pull.report
    body = issue.body
    await say(bot, pull, "verify" if fork else f"verify #{issue.number}")
    [run] = repo.dispatches
    assert (run.inputs["before"], run.inputs["sha"]) == (base, pull.sha)
    before, after = {"runs": 20, "failures": 5}, {"runs": 60, "failures": 1}
    await answer(bot, run, outcome="not-fixed", before=before, after=after)
    assert "still fails with this change" in headline(pull)
    assert "5 of 20 runs" in pull.report and "/warpwatch verify" not in pull.report
    assert issue.body == body if fork else "Not fixed" in issue.body
    await pull.push()
    await bot.run(repo, pull, {"test": success()})
    assert "Not fixed" not in pull.report and "/warpwatch verify" in pull.report


async def test_verify_is_offered_only_for_our_open_issue_and_with_a_workflow(bot, repo):
    await flip_on_main(bot, repo, assertion())
    [ours], theirs = repo.issues, await repo.open_issue("Sorting is slow")
    pull, _ = await on_pull(bot, repo, {"test": success()}, body=f"Fixes #{theirs.number}, see #1")
    assert pull.report is None
    await pull.describe(f"Closes #{ours.number}")
    await bot.settle()
    assert "/warpwatch verify #1" in pull.report
    set_up(repo)
    other, _ = await on_pull(bot, repo, {"test": success()}, body=f"Closes #{ours.number}")
    assert other.report is None


async def test_a_command_that_cannot_be_run_gets_the_reason(bot, repo):
    await flip_on_main(bot, repo, assertion())
    [issue], plain = repo.issues, await repo.open_issue("A question")
    green, _ = await on_pull(bot, repo, {"test": success()})
    two, _ = await on_pull(bot, repo, {"a": failed(RACE), "b": assertion("Scan.Sums")})
    unbuilt, _ = await on_pull(bot, repo, {"build": failed(COMPILE_ERROR)})
    forked = await repo.open_pull(fork=True)
    await forked.push()
    for thread, command, said in (
        (forked, f"bisect {fingerprint(two)}", "a fork's earlier commits"),
        (plain, "reproduce", "Give a fingerprint"),
        (green, "verify", "shows no failure"),
        (green, f"verify #{plain.number}", "no issue that tracks a failure"),
        (green, "bisect v1-0123456789ab", "is unknown in this repository"),
        (green, "reproduce Sort.Stable", "Start with the finding's fingerprint"),
        (two, "reproduce", f"`{fingerprint(two)}`"),
        (unbuilt, "reproduce", "no known failure of a running test"),
        (issue, "bisect", "No good commit is known"),
        (issue, "verify", "no fix to verify"),
        (plain, f"bisect {fingerprint(two)}", "No tracked branch has shown"),
    ):
        assert said in await say(bot, thread, command), command
    set_up(repo)
    assert "experiments.workflow" in await say(bot, issue, "reproduce")
    assert not repo.dispatches


async def test_minutes_are_reserved_settled_and_come_back_in_a_day(bot, repo, github):
    install(repo, minutes=75)
    pulls = [(await on_pull(bot, repo, {"test": assertion()}))[0] for _ in range(3)]
    for pull in pulls:
        await pull.say(MAINTAINER, "/warpwatch reproduce")
    await github.webhooks.drain()
    commands, bot.queue.ready = bot.queue.ready, []
    for following in await asyncio.gather(*(each.handle(bot.ctx) for each in commands)):
        bot.queue.ready += following
    await bot.settle()
    assert sorted(run.inputs["minutes"] for run in repo.dispatches) == ["15", "60"]
    [refused] = [pull for pull in pulls if replies(pull)]
    assert "experiments.minutes_per_day" in replies(refused)[0]
    for run in list(repo.dispatches):
        await answer(bot, run, outcome="not-reproduced", runs=3, failures=0, minutes=14.5)
    await say(bot, refused, "reproduce")
    assert repo.dispatches[2].inputs["minutes"] == "45"
    await answer(bot, repo.dispatches[2], outcome="not-reproduced", minutes=40)
    assert "Nothing was started" in await say(bot, refused, "sanitize Sort.Stable")
    github.clock.now += timedelta(days=1)
    await say(bot, refused, "sanitize Sort.Stable")
    assert repo.dispatches[3].inputs["minutes"] == "60"


@pytest.mark.parametrize("way_in", ["workflow"])
async def test_a_command_that_comes_before_the_verdict_means_the_head_s_failure(bot, repo):
    pull, _ = await on_pull(bot, repo, {"test": assertion("Scan.Sums")})
    await pull.push()
    await repo.run(pull, {"test": assertion()})
    assert not await say(bot, pull, "reproduce")
    [run] = repo.dispatches
    assert (run.inputs["sha"], run.inputs["fingerprint"]) == (pull.sha, fingerprint(pull))


async def test_a_refused_dispatch_costs_no_minutes(bot, repo, github):
    install(repo, minutes=60)
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    github.faults.add("POST", "/dispatches", status=403)
    assert "would not start" in await say(bot, pull, "reproduce")
    await say(bot, pull, "reproduce")
    assert len(repo.dispatches) == 1


async def test_nothing_starts_in_observe_mode(bot, repo, chat):
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    install(repo, more="mode: observe")
    await chat.declines(pull, "reproduce")
    assert not repo.dispatches


async def test_code_that_github_holds_is_not_run_even_if_we_never_heard(bot, repo, github):
    pull = await repo.open_pull(fork=True)
    held = await repo.hold_run(pull)
    await github.webhooks.drain()
    bot.queue.ready.clear()
    assert "for approval" in await say(bot, pull, "sanitize Sort.Stable")
    assert not repo.dispatches
    await held.approve(["test"])
    await say(bot, pull, "sanitize Sort.Stable")
    assert [run.inputs["experiment"] for run in repo.dispatches] == ["sanitize"]


@pytest.mark.parametrize("meanwhile", ["a comment", "a push", "a push of an older head"])
async def test_a_late_command_runs_only_the_head_that_was_seen(bot, repo, github, meanwhile):
    pull, older = await on_pull(bot, repo, {"test": assertion()}, fork=True)
    name = fingerprint(pull)
    await pull.push()
    await repo.run(pull, {"test": assertion()})
    await pull.say(MAINTAINER, f"/warpwatch reproduce {name}")
    if meanwhile == "a comment":
        await pull.say(READER, "Thanks")
    else:
        await pull.push()
        pull.sha = older.sha if "older" in meanwhile else pull.sha
        await repo.run(pull, {"test": assertion()})
    await github.webhooks.drain()  # As after a polling pass, the command is all that is known.
    bot.queue.ready = [each for each in bot.queue.ready if each.kind == "comment-seen"]
    await bot.settle()
    if meanwhile == "a comment":
        assert [run.inputs["sha"] for run in repo.dispatches] == [pull.sha]
    else:
        assert (repo.dispatches, "changed since you asked" in replies(pull)[0]) == ([], True)


async def test_its_run_is_no_ci_and_is_never_rerun(bot, repo, slack):
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    await say(bot, pull, "reproduce")
    [run] = repo.dispatches
    set_up(repo)
    await bot.replay(run, {"experiment": failed(RACE, checkout=repo.head())})
    await slack.command("U0MAINTAINER", f"rerun {run.url}")
    await bot.settle()
    assert "it is an experiment" in slack.responses[-1].text
    assert (repo.issues, run.reruns) == ([], [])
    assert "has no answer" in pull.report


class TestOnAnEnterpriseServer:
    @pytest.fixture
    async def github(self):
        async with FakeGitHub(api_path="/api/v3") as github:
            yield github

    async def test_the_run_is_found_by_its_title_on_its_own_branch(self, bot, repo):
        install(repo, source=SOURCE.replace("\ncache-mode: none", ""))
        repo.push("warpwatch-experiments")
        pull, _ = await on_pull(bot, repo, {"test": failed(gtest(fails=["A.B"]))}, fork=True)
        await say(bot, pull, "reproduce")
        [run] = repo.dispatches
        assert run.branch == "warpwatch-experiments"
        fake = await repo.start_run(
            "main", ["a"], workflow="Other", event="workflow_dispatch", run_name=run.title
        )
        await bot.replay(fake, {"a": passed()})
        assert not replies(pull)
        await answer(bot, run, outcome="steady", runs=3, failures=3)
        assert "is steady" in pull.report
