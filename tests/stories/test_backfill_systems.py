"""Learning from the past builds of Jenkins and Buildkite."""

import pytest

from bot.ci.jenkins import past
from bot.demo.github import passed
from bot.history import backfill_summary
from tests.support.stories import ON_SQLITE, assertion, configure, success, verdicts

pytestmark = ON_SQLITE


@pytest.fixture
def environment(jenkins, buildkite):
    return jenkins.environment | buildkite.environment


@pytest.fixture
def install(bot, github, repo):
    """Until this is called, nothing sends a webhook. It returns the backfill's summary."""
    github.clock.advance(days=-3)
    configure(repo, "backfill_days: 4")
    url, github.webhooks.url = github.webhooks.url, None

    async def install():
        github.webhooks.url = url
        await github.install()
        await bot.settle()
        assert github.writes == []
        async with bot.ctx.db.read() as session:
            return await backfill_summary.of_backfill(session, repo.id)

    return install


async def flip(ci, target, test):
    run = await ci.run(target, {"test": assertion(test)})
    await run.rerun_by_person()
    await run.play({"test": success(test)})


@pytest.mark.parametrize("lacks", [None, "tree", "statuses", "the root's listing"])
async def test_jenkins_teaches_its_flakes(bot, github, repo, jenkins, install, lacks):
    await flip(jenkins, "main", "Sort.Stable")
    merged = await repo.open_pull()
    await flip(jenkins, merged, "Scan.Empty")
    await merged.merge()
    jenkins.ignores_tree = lacks == "tree"
    if lacks == "statuses":
        repo.statuses.clear()
    if lacks == "the root's listing":
        jenkins.faults.add("GET", "^/jenkins/api/json", status=404, times=None)

    learnt = await install()
    assert (learnt.runs, learnt.repeated_jobs, learnt.problems) == (2, 2, ())
    assert {call.method for call in jenkins.calls} == {"GET"}
    pull = await repo.open_pull()
    await bot.run(jenkins, pull, {"test": assertion("Sort.Stable"), "b": assertion("Scan.Empty")})
    assert verdicts(pull) == ["flaky", "flaky"]


@pytest.mark.parametrize("ignores_tree", [False, True])
async def test_another_repositorys_jobs_are_left_out(github, repo, jenkins, install, ignores_tree):
    await jenkins.run("main", {"test": passed()})
    jenkins.repo, jenkins.ignores_tree = github.add_repo("acme/secret"), ignores_tree
    theirs = await jenkins.run("main", {"test": assertion()}, workflow="Secret")
    await repo.status(repo.head("main"), "forged", "failure", theirs.url)

    learnt = await install()
    assert (learnt.runs, learnt.failed_jobs, learnt.unread_runs) == (1, 0, 0)


async def test_a_jenkins_that_is_down_does_not_stop_the_others(repo, jenkins, buildkite, install):
    for ci in (repo, jenkins, buildkite):
        await ci.run("main", {"test": assertion()})
    jenkins.faults.add("GET", status=503, times=None)
    learnt = await install()
    assert (learnt.runs, learnt.problems) == (2, ("Jenkins is down (HTTP 503).",))


async def test_a_search_that_is_cut_short_keeps_what_it_found_and_says_so(
    jenkins, install, monkeypatch
):
    monkeypatch.setattr(past, "MAX_REQUESTS", 1)
    await jenkins.run("main", {"test": passed()})
    learnt = await install()
    assert learnt.runs == 1 and "stopped after" in learnt.problems[0]


async def test_buildkite_covers_a_release_branch(repo, buildkite, install):
    repo.protected = ["release/*"]
    for branch in ("release/1.0", "wip"):
        repo.git.branches[branch] = repo.head("main")
        repo.push(branch)
        await flip(buildkite, branch, "Sort.Stable")
    learnt = await install()
    assert (learnt.runs, learnt.flakes.total) == (1, 1)
    assert not any(call.path.endswith("builds/2") for call in buildkite.calls)


async def test_a_build_that_passed_on_a_mended_base_teaches_no_flake(repo, jenkins, install):
    await jenkins.run("main", {"test": assertion()})
    pull = await repo.open_pull()
    await jenkins.run(pull, {"test": assertion()})
    repo.push()
    await jenkins.run("main", {"test": success()})
    await jenkins.run(pull, {"test": success()})
    await pull.merge()
    assert (await install()).flakes.total == 0
