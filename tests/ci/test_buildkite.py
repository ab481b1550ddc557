"""The Buildkite adapter, from the statuses that its stand-in posts."""

from contextlib import AsyncExitStack
from datetime import timedelta
from types import SimpleNamespace
from unittest.mock import AsyncMock

import aiohttp
import pytest

from bot.ci.buildkite import Buildkite
from bot.demo.github import FakeGitHub, failed, lost, passed
from bot.models.errors import RefusedError, ThrottledError, UnavailableError
from tests.support.buildkite import FakeBuildkite
from tests.support.canned import posted, read


@pytest.fixture
async def world():
    async with AsyncExitStack() as stack:
        repo = FakeGitHub().add_repo()
        world = SimpleNamespace(repo=repo, model=repo.model, seconds=0)
        world.pull = await repo.open_pull(fork=True)
        fake = FakeBuildkite(repo, clock=lambda: world.seconds)
        world.buildkite = await stack.enter_async_context(fake)
        world.ci = Buildkite(
            await stack.enter_async_context(aiohttp.ClientSession()),
            api_url=fake.origin,
            token=fake.token,
            org=fake.org,
            repos=[repo.name],
            clock=lambda: world.seconds,
            before_write=AsyncMock(),
        )
        yield world


async def latest(world, run):
    return await world.ci.fetch(world.model, world.ci.claim(world.model, posted(run)[-1]))


def red(seen):
    return [job for job in seen.jobs if job.outcome == "failed"]


async def test_many_statuses_need_one_request(world):
    results = {f"test {n}": passed() for n in range(80)} | {"kernels": failed("boom")}
    run = await world.buildkite.run(world.pull, results)
    assert len(posted(run)) == 83
    (ref,) = {world.ci.claim(world.model, status) for status in posted(run)}
    seen = await world.ci.fetch(world.model, ref)
    assert (len(seen.jobs), seen.pull, seen.fork) == (81, world.pull.number, world.pull.author)
    assert len(world.buildkite.calls) == 1
    assert b"\x07boom\r\n" in await read(world.ci.log(world.model, ref, red(seen)[0]))


async def test_a_soft_failure_leaves_the_build_green(world):
    world.buildkite.soft_fail = {"amd"}
    seen = await latest(world, await world.buildkite.run("main", {"amd": failed(), "b": passed()}))
    assert (seen.outcome, [job.soft_failed for job in red(seen)]) == ("passed", [True])


async def test_single_jobs_are_retried_as_further_attempts(world):
    run = await world.buildkite.run(world.pull, {"a": lost(), "b": failed(), "c": failed()})
    first = await latest(world, run)
    assert not await world.ci.was_rerun(world.model, first)
    await world.ci.rerun(world.model, first, red(first)[:2])
    assert [rerun.jobs for rerun in run.reruns] == [("a", "b")]
    assert await world.ci.was_rerun(world.model, first)
    assert (await latest(world, run)).outcome == "pending"

    await run.play({"b": failed()})
    second = await latest(world, run)
    assert (second.id, second.attempt, second.outcome) == (first.id, 3, "failed")
    assert second.started_at > first.started_at
    assert [(job.name, job.attempt, job.outcome) for job in second.jobs] == [
        ("a", 1, "failed"),
        ("a", 2, "passed"),
        ("b", 1, "failed"),
        ("b", 2, "failed"),
        ("c", 1, "failed"),
    ]


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ({"status": 429}, ThrottledError),
        ({"status": 403}, RefusedError),
        ({"status": None, "after": True}, UnavailableError),
    ],
    ids=["throttled", "refused", "answer lost"],
)
async def test_a_rerun_that_stops_half_way_can_be_asked_again(world, fault, error):
    run = await world.buildkite.run(world.pull, {"a": failed(), "b": failed(), "c": failed()})
    seen = await latest(world, run)
    world.buildkite.faults.add("PUT", seen.jobs[1].id, **fault)
    with pytest.raises(error):
        await world.ci.rerun(world.model, seen, seen.jobs)
    world.seconds += 60
    await world.ci.rerun(world.model, seen, seen.jobs)
    assert [rerun.jobs for rerun in run.reruns] == [("a", "b", "c")]


async def test_a_step_that_forbids_retries_does_not_stop_the_others(world):
    world.buildkite.no_retry = {"a"}
    run = await world.buildkite.run(world.pull, {"a": failed(), "b": failed()})
    seen = await latest(world, run)
    with pytest.raises(RefusedError, match="would not retry 1 of 2 jobs"):
        await world.ci.rerun(world.model, seen, seen.jobs)
    assert [rerun.jobs for rerun in run.reruns] == [("b",)]


async def test_the_whole_run_is_rebuilt_once(world):
    run = await world.buildkite.run(world.pull, {"a": failed(), "b": passed()})
    first = await latest(world, run)
    await world.ci.rerun(world.model, first, None)
    await world.ci.rerun(world.model, first, None)
    assert [rerun.kind for rerun in run.reruns] == ["all"]
    assert await world.ci.was_rerun(world.model, first)
    await run.play()
    second = await latest(world, run)
    assert (second.sha, second.is_rerun, second.outcome) == (first.sha, True, "passed")


async def test_only_a_build_of_the_same_branch_and_fork_is_newer(world):
    pull = await world.repo.open_pull(fork=True, branch="main")
    of_fork = await latest(world, await world.buildkite.run(pull, {"a": failed()}))
    ours = await latest(world, await world.buildkite.run("main", {"a": failed()}))
    assert not await world.ci.has_newer(world.model, of_fork)
    await pull.push()
    await world.buildkite.start_run(pull, ["a"])
    assert await world.ci.has_newer(world.model, of_fork)
    assert not await world.ci.has_newer(world.model, ours)


async def test_the_rate_limit_is_never_reached(world):
    run = await world.buildkite.run(world.pull, {"a": failed()})
    for _ in range(45):
        await latest(world, run)
    world.seconds += 15
    with pytest.raises(ThrottledError) as caught:
        await latest(world, run)
    assert caught.value.seconds == 45
    world.seconds += 45
    await latest(world, run)
    assert [call.status for call in world.buildkite.calls] == [200] * 46


async def test_retries_wait_until_all_of_them_fit(world):
    world.buildkite.rate_limit = 4
    run = await world.buildkite.run(world.pull, {"a": failed(), "b": failed(), "c": failed()})
    seen = await latest(world, run)
    with pytest.raises(ThrottledError):
        await world.ci.rerun(world.model, seen, seen.jobs)
    assert run.reruns == []
    world.seconds += 60
    await world.ci.rerun(world.model, seen, seen.jobs)
    assert [rerun.jobs for rerun in run.reruns] == [("a", "b", "c")]


async def test_past_runs_are_the_default_branchs_finished_builds(world):
    clock = world.repo.world.clock
    await world.buildkite.run("main", {"too old": passed()})
    since = clock.advance(days=1)
    runs = []
    for result in (failed(), passed()):
        world.repo.push()
        runs.append(await world.buildkite.run("main", {"a": result}))
    await world.buildkite.run(world.pull, {"a": failed()})
    world.repo.push()
    await world.buildkite.start_run("main", ["a"])
    past = await world.ci.past_runs(world.model, since=since, until=since + timedelta(days=1))
    assert [each.ref for each in past] == [
        world.ci.claim(world.model, posted(run)[-1]) for run in runs
    ]


async def test_a_busy_day_is_listed_whole_across_rate_limits(world):
    since = world.repo.world.clock.now
    for _ in range(620):
        await world.buildkite.run("main", {})
    world.buildkite.rate_limit = 24  # This leaves a backfill two calls a minute.
    past = None
    while past is None and world.seconds < 600:
        try:
            past = await world.ci.past_runs(world.model, since=since, until=since + timedelta(1))
        except ThrottledError as error:
            world.seconds += error.seconds
    assert [int(each.ref.locator.split("/")[1]) for each in past] == list(range(1, 621))
    assert world.seconds > 0 and len(world.buildkite.calls) == 7
