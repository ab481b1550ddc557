"""The Jenkins adapter, from the statuses that its stand-in posts."""

from contextlib import AsyncExitStack
from datetime import timedelta
from types import SimpleNamespace
from unittest.mock import AsyncMock

import aiohttp
import pytest
from defusedxml.ElementTree import fromstring

from bot.ci.jenkins import Jenkins
from bot.demo.github import FakeGitHub, cancelled, failed, lost, passed, skipped, timed_out
from bot.demo.jenkins import USER, FakeJenkins
from bot.models.errors import RefusedError, UnavailableError
from bot.models.runs import Trigger
from tests.support.canned import posted, read

PLUGINS = ["graph-view", "blue-ocean", "stage-view"]


@pytest.fixture
async def world():
    async with AsyncExitStack() as stack:
        repo = FakeGitHub().add_repo()
        jenkins = await stack.enter_async_context(FakeJenkins(repo))
        session = await stack.enter_async_context(aiohttp.ClientSession())
        ci = Jenkins(
            session,
            url=jenkins.url,
            user=USER,
            token=jenkins.token,
            repos=[repo.name],
            before_write=AsyncMock(),
        )
        pull = await repo.open_pull(fork=True)
        yield SimpleNamespace(repo=repo, jenkins=jenkins, ci=ci, pull=pull, model=repo.model)


async def latest(world, run):
    return await world.ci.fetch(world.model, world.ci.claim(world.model, posted(run)[-1]))


async def log_of(world, seen, job):
    return await read(world.ci.log(world.model, seen.ref, job))


def outcomes(seen):
    return {job.name: job.outcome for job in seen.jobs if job.outcome != "skipped"}


@pytest.mark.parametrize("plugin", PLUGINS)
async def test_each_branch_is_a_job_with_its_own_whole_log(world, plugin):
    world.jenkins.plugins = [plugin]
    results = {
        "CUDA-12.2": failed("first line\n" + "filler\n" * 30_000),
        "HIP": timed_out("stuck"),
        "SYCL": passed("fine"),
        "OpenACC": skipped(),
    }
    seen = await latest(world, await world.jenkins.run(world.pull, results))
    assert (seen.trigger, seen.pull, seen.sha) == (Trigger.PULL, world.pull.number, world.pull.sha)
    assert outcomes(seen) == {"CUDA-12.2": "failed", "HIP": "failed", "SYCL": "passed"}
    cuda, hip = [await log_of(world, seen, job) for job in seen.jobs if job.outcome == "failed"]
    assert (b"first line" in cuda, b"stuck" in cuda) == (True, False)
    assert (b"first line" in hip, b"stuck" in hip) == (False, True)


async def test_without_plugins_the_console_is_one_job(world):
    world.jenkins.plugins = []
    run = await world.jenkins.run(world.pull, {"a": failed("boom"), "b": passed("fine")})
    seen = await latest(world, run)
    assert outcomes(seen) == {"pipeline": "failed"}
    assert b"Failed in branch a" in await log_of(world, seen, seen.jobs[0])


async def test_blue_ocean_is_paged_and_a_branch_may_have_a_slash(world):
    world.jenkins.plugins = ["blue-ocean"]
    run = await world.jenkins.run("release/1.0", {f"job {n}": passed() for n in range(150)})
    seen = await latest(world, run)
    assert (seen.trigger, seen.branch, len(seen.jobs)) == (Trigger.BRANCH, "release/1.0", 150)


@pytest.mark.parametrize("plugin", PLUGINS)
async def test_a_rerun_is_one_new_build_and_another_attempt(world, plugin):
    world.jenkins.plugins = [plugin]
    run = await world.jenkins.run(world.pull, {"a": failed("boom"), "b": lost(), "c": passed()})
    first = await latest(world, run)
    assert not await world.ci.was_rerun(world.model, first)
    await world.ci.rerun(world.model, first, [job for job in first.jobs if job.outcome == "failed"])
    assert [rerun.kind for rerun in run.reruns] == ["all"]
    assert await world.ci.was_rerun(world.model, first)  # still in the queue

    await run.play()
    second = await latest(world, run)
    assert await world.ci.was_rerun(world.model, first)
    assert (second.id, second.attempt, second.is_rerun) == (first.id, 2, True)
    assert set(outcomes(second).values()) == {"passed"}
    assert not {job.id for job in first.jobs} & {job.id for job in second.jobs}
    earlier = next(job for job in first.jobs if job.name == "a")
    assert b"boom" in await log_of(world, second, earlier)


async def test_a_rerun_with_a_lost_answer_can_be_found(world):
    run = await world.jenkins.run(world.pull, {"a": failed()})
    seen = await latest(world, run)
    world.jenkins.faults.add("POST", status=None, after=True)
    with pytest.raises(UnavailableError):
        await world.ci.rerun(world.model, seen, None)
    assert await world.ci.was_rerun(world.model, seen)
    assert len(run.reruns) == 1


async def test_a_build_aborted_by_a_newer_one_is_no_evidence(world):
    old = await world.jenkins.start_run(world.pull, ["a", "b", "c"])
    await old.finish_job("a", failed())
    await old.finish_job("b", passed())
    await world.pull.push()
    new = await world.jenkins.run(world.pull, {"a": passed()})
    seen = await latest(world, old)
    assert (seen.outcome, set(outcomes(seen).values())) == ("cancelled", {"cancelled"})
    assert await world.ci.has_newer(world.model, seen)
    assert not await world.ci.was_rerun(world.model, seen)
    newest = await latest(world, new)
    assert newest.id != seen.id
    assert not await world.ci.has_newer(world.model, newest)


@pytest.mark.parametrize("plugin", PLUGINS)
async def test_a_time_out_fails_the_branch_that_was_running(world, plugin):
    world.jenkins.plugins = [plugin]
    run = await world.jenkins.run(world.pull, {"a": timed_out(), "b": passed()})
    assert outcomes(await latest(world, run)) == {"a": "failed", "b": "passed"}


async def test_a_refused_log_is_not_called_missing(world):
    seen = await latest(world, await world.jenkins.run(world.pull, {"a": failed()}))
    world.jenkins.faults.add("GET", "stages/log", status=403)
    with pytest.raises(RefusedError, match="refused us"):
        await log_of(world, seen, seen.jobs[0])


async def test_fail_fast_cancels_the_other_branches(world):
    run = await world.jenkins.run(world.pull, {"a": failed(), "b": cancelled()})
    assert outcomes(await latest(world, run)) == {"a": "failed", "b": "cancelled"}


async def test_a_job_gets_the_failures_that_it_published(world):
    def publishing(test):
        cases = f'<testcase name="ok"/><testcase name="{test}"><failure message="m">t</failure>'
        return failed(artifacts={"junit": {"r.xml": f"<testsuite>{cases}</testcase></testsuite>"}})

    run = await world.jenkins.run(
        world.pull, {"a": publishing("x"), "b": publishing("y"), "c": failed()}
    )
    seen = await latest(world, run)
    found = {
        job.name: [
            (case.get("name"), case[0].get("message"), case[0].text)
            async for report in world.ci.reports(world.model, seen.ref, job)
            for case in fromstring(await read(report)).iter("testcase")
        ]
        for job in seen.jobs
    }
    assert found == {"a": [("x", "m", "t")], "b": [("y", "m", "t")], "c": []}


async def test_a_build_without_a_report_has_none(world):
    seen = await latest(world, await world.jenkins.run(world.pull, {"a": failed()}))
    assert [report async for report in world.ci.reports(world.model, seen.ref, seen.jobs[0])] == []


async def test_a_plugin_that_is_down_does_not_change_the_jobs(world):
    run = await world.jenkins.run(world.pull, {"a": failed()})
    world.jenkins.faults.add("GET", "stages/tree")
    with pytest.raises(UnavailableError):
        await latest(world, run)


async def test_a_login_page_is_named(world):
    run = await world.jenkins.run(world.pull, {"a": failed()})
    world.jenkins.behind_login = True
    with pytest.raises(RefusedError, match=r"^Jenkins answered with a login page\.$"):
        await latest(world, run)


@pytest.mark.parametrize("ignores_tree", [False, True])
async def test_past_runs_reach_beyond_the_newest_hundred_builds(world, ignores_tree):
    jenkins, clock = world.jenkins, world.repo.world.clock
    await jenkins.run("main", {"too old": passed()})
    since = clock.advance(days=1)
    world.repo.push()
    runs = [await jenkins.run("main", results) for results in ({}, {"a": passed()})]
    runs[0].build.conclusion = "failure"  # It failed outside any stage.
    world.repo.push()
    runs += [await jenkins.run("main", {}) for _ in range(120)]
    await jenkins.start_run("main", ["still running"])
    jenkins.ignores_tree = ignores_tree
    jenkins.deleted = [runs.pop(place).build for place in (50, 5)]

    leads = AsyncMock(**{"status_links.return_value": [runs[0].url]})
    leads.recent_commits.return_value = [runs[0].sha]
    until = since + timedelta(days=30)
    past = await world.ci.past_runs(world.model, since=since, until=until, leads=leads)
    refs = [each.ref for each in past]
    assert [ref.locator for ref in refs] == [
        f"{run.job_path}/{run.build.number}@{run.sha}" for run in runs
    ]
    mended = await world.ci.fetch(world.model, refs[1])
    assert outcomes(mended) == {"a": "passed", "pipeline": "passed"}


async def test_a_job_that_only_clones_the_repository_has_no_past_runs(world):
    since = world.repo.world.clock.now
    await world.jenkins.run("main", {"a": failed()})
    world.jenkins.ignores_tree = True  # So nothing but the clone ties the job to the repository.
    assert await world.ci.past_runs(world.model, since=since, until=since + timedelta(1)) == []
