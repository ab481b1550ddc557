"""The five cases that Warpwatch was made for, from events to what people read."""

import pytest

from bot.demo import samples
from bot.demo.github import failed, passed
from bot.demo.samples import captured
from tests.support.stories import (
    CAPTURED,
    CLEAN,
    STICKY,
    headline,
    on_main,
    on_pull,
    tracked,
    verdicts,
)

FLOOD = captured("memcheck_not_ready_flood_one_write")
DEATH_TEST = captured("gtest_death_test_passes")


@pytest.fixture
def repo(github):
    files = {
        "src/grid.cu": "",
        "tests/reduce_tests.cpp": "",
        ".github/CODEOWNERS": "* @acme/maintainers\nsrc/grid.cu @acme/geometry\n",
        ".github/workflows/sanitize.yml": "",
        ".github/warpwatch.yml": "sanitize: {workflow: sanitize.yml}",
    }
    return github.add_repo(files=files)


@pytest.fixture
def environment(jenkins):
    return jenkins.environment


async def test_an_outside_library_errs_in_green_nightly_jobs(bot, github, repo):
    jobs = {
        f"memcheck ({program})": passed(captured(f"memcheck_cublas_api_error_{program}"))
        for program in ("solver", "projector")
    }
    first = await on_main(bot, repo, jobs, workflow="Nightly", event="schedule")
    (issue,) = repo.issues
    assert "libcublas" in issue.title and len(tracked(issue)) == 1

    first.logs_expired = True
    github.clock.advance(days=120)
    await on_main(bot, repo, jobs, workflow="Nightly", event="schedule")
    assert (repo.issues, issue.state, repo.reruns) == ([issue], "open", [])
    assert f"**First seen:** {first.created_at.date()}" in issue.body
    assert "Program hit cudaErrorInvalidValue" in issue.body


async def test_a_write_is_buried_in_harmless_reports(bot, repo):
    repo.head("release/1.4")
    clean = CLEAN.replace("FillTest/0.PartialBlock", "Frame.border_between_waits")
    for branch in ("release/1.4", "main"):
        await on_main(bot, repo, {"memcheck": passed(clean)}, branch)
    pull, _ = await on_pull(bot, repo, {"memcheck": failed(FLOOD)})
    assert headline(pull).startswith("**Fix the out-of-bounds write in `mark_border`")
    assert verdicts(pull) == ["new"] and "**Owner:** `@acme/geometry`" in pull.report
    (evidence,) = [line for line in pull.report.splitlines() if "Evidence" in line]
    assert "`main`" in evidence
    (noise,) = [line for line in pull.report.splitlines() if "cudaErrorNotReady" in line]
    assert "30 times" in noise and "--report-api-errors no" in noise

    await pull.merge()
    await bot.run(repo, "main", {"memcheck": failed(FLOOD)})
    (issue,) = repo.issues
    assert "seen on `main`; `release/1.4` [is clean]" in issue.body
    later, _ = await on_pull(bot, repo, {"memcheck": failed(FLOOD)}, author="author-2")
    assert verdicts(later) == ["broken-base"]


async def test_a_sticky_error_fails_every_later_test(bot, repo):
    pull, run = await on_pull(bot, repo, {"test": failed(DEATH_TEST + STICKY.read_text())})
    assert verdicts(pull) == ["new"] and run.reruns == []
    assert "DictionaryTest.DecodeWithNulls" in headline(pull)
    assert "**Suspect:** `IotaTest.Large`" in pull.report and "3 later tests" in pull.report
    assert "SequenceTest" not in pull.report and "slice" not in pull.report.lower()


async def test_an_error_that_does_not_stick_has_no_victims(bot, repo):
    pull, _ = await on_pull(
        bot, repo, {"test": failed(captured("gtest_non_sticky_invalid_launch"))}
    )
    assert "LaunchTest.WideBlock" in headline(pull)
    assert not any(word in pull.report for word in ("Fatal", "Suspect", "Victims"))


async def test_an_error_in_a_passing_death_test_is_no_failure(bot, github, repo):
    await on_pull(bot, repo, {"memcheck": passed(DEATH_TEST)})
    assert github.writes == []


async def test_a_pull_request_brings_a_flake_that_spreads(bot, repo):
    wrong_sum = {"test": failed(samples.WRONG_SUM)}
    await on_main(bot, repo, {"test": passed()})
    pull, run = await on_pull(bot, repo, wrong_sum)
    await bot.replay(run)
    assert verdicts(pull) == ["intermittent"] and "before merging" in headline(pull)
    await pull.push()
    await bot.run(repo, pull, {"test": passed()})
    assert (verdicts(pull), repo.issues) == (["intermittent"], [])

    await pull.merge()
    await bot.settle()
    assert [f"on #{pull.number}" in issue.body for issue in repo.issues] == [True]
    victim, run = await on_pull(bot, repo, wrong_sum, author="author-2")
    assert (verdicts(victim), len(run.reruns)) == (["flaky"], 1)
    (issue,) = repo.issues
    assert f"on #{pull.number}" in issue.body

    await issue.say("maintainer", f"/warpwatch sanitize {samples.RACY_TEST}")
    await bot.settle()
    (dispatched,) = repo.dispatches
    assert dispatched.inputs["test"] == samples.RACY_TEST
    await dispatched.play({"sanitize": failed(captured("sanitize_race"))})
    await bot.settle()
    assert "block_reduce_warp_reductions.cuh" in "".join(
        [issue.body, *(each.body for each in issue.bot_comments)]
    )


async def test_three_failures_in_one_jenkins_build(bot, repo, jenkins):
    pull = await repo.open_pull(fork=True)
    other_seed = passed(captured("gtest_shuffle_passing_seed"))
    jobs = {
        "CUDA-11.8-NVCC": other_seed,
        "CUDA-12.2-NVCC": failed(captured("gtest_shuffle_segfault")),
        "HIP-ROCm-6.2": failed(samples.timeout("SPILL_TEST")),
        "SYCL-OneAPI": failed(samples.SILENT_BUILD),
    }
    build = await bot.run(jenkins, pull, jobs)
    assert (verdicts(pull), build.reruns) == (["new", "new", "unknown"], [])
    _, crash, timeout, silent = pull.report.split("\n### ")
    assert "**Fails:** `CUDA-12.2-NVCC`" in crash and "**Passes:** `CUDA-11.8-NVCC`\n" in crash
    assert "-ex run -ex bt" in crash and "--gtest_random_seed=10008" in crash
    assert "`HIP-ROCm-6.2`" in timeout and "SPILL_TEST" in timeout
    assert silent.startswith("Cause unknown") and "`SYCL-OneAPI`" in silent

    for _ in range(2):
        await pull.say("maintainer", "/warpwatch rerun")
        await bot.settle()
    assert len(build.builds) == 2

    await bot.replay(build, {"CUDA-12.2-NVCC": other_seed})
    assert "All 4 jobs passed" in pull.report and "pipeline" not in pull.report
    assert "test order" in pull.report


async def test_a_backtrace_is_shown_where_the_log_has_one(bot, repo, jenkins):
    pull = await repo.open_pull()
    await bot.run(jenkins, pull, {"CUDA-12.2": failed(CAPTURED / "cuda_gdb_host_segfault.log")})
    assert "registry.cpp" in pull.report
