"""Five things that happened to real GPU projects, retold with our own logs."""

from collections.abc import AsyncIterator

from bot.demo import project, samples
from bot.demo.chapters import Chapter
from bot.demo.github import failed, passed
from bot.demo.github.world import MAINTAINER
from bot.demo.past import CUBLAS_ERROR_BEGAN
from bot.demo.project import AMD_NEW, AMD_OLD, GRID_MEMCHECK, green, red
from bot.demo.samples import RACY_TEST, captured
from bot.demo.stage import Stage


async def error_in_a_green_job(stage: Stage, tell: Chapter) -> AsyncIterator[None]:
    tell.title = "An error that hides in green jobs (as in cuDF)"
    tell.say(
        f"For {CUBLAS_ERROR_BEGAN} days the nightly memcheck has reported an error inside cuBLAS, "
        "under a different test in each of two programs. Its jobs pass, so nobody looks. "
        "Tonight it runs again."
    )
    jobs = project.nightly(cublas_error=True)
    await stage.repo.run("main", jobs, workflow="Nightly", event="schedule")
    yield
    issue = tell.only_issue(stage.repo, "libcublas")
    tell.issue(issue, saying=("inside libcublas", "First seen", "solver", "projector"))


async def write_in_a_flood(stage: Stage, tell: Chapter) -> AsyncIterator[None]:
    tell.title = "A real fault in a flood of harmless reports (as in RAFT)"
    tell.say("Memcheck prints thirty cudaErrorNotReady reports, and one out-of-bounds write.")
    pull = await stage.repo.open_pull(author="author-4", title="Mark the border of a grid")
    jobs = red(GRID_MEMCHECK, captured("memcheck_not_ready_flood_one_write"))
    await stage.repo.run(pull, jobs, workflow="Sanitizers")
    yield
    tell.comment(
        pull, saying=("mark_border", "@acme/geometry", "`main`", "30 times", "--report-api-errors")
    )


async def sticky_error(stage: Stage, tell: Chapter) -> AsyncIterator[None]:
    tell.title = "One fatal error, and its victims (as in cuDF)"
    tell.say(
        "One job runs three test programs. The first raises a fatal error on purpose, in a death "
        "test. In the second a real one fails every later test. The third has an error that does "
        "not stick."
    )
    programs = ("death_test_passes", "sticky_illegal_address_victims", "non_sticky_invalid_launch")
    log = "".join(captured(f"gtest_{name}") for name in programs)
    pull = await stage.repo.open_pull(author="author-5", title="Decode dictionaries with nulls")
    await stage.repo.run(pull, project.ci() | red(AMD_OLD, log))
    yield
    tell.comment(
        pull, saying=("DecodeWithNulls", "Suspect", "3 later tests", "LaunchTest.WideBlock")
    )
    tell.deed("The death test is not reported.", only_if="SliceDeath" not in (pull.report or ""))


async def flake_that_spreads(stage: Stage, tell: Chapter) -> AsyncIterator[None]:
    tell.title = "A new flake, merged and run down (as in cuDF's Parquet writer)"
    repo, wrong_sum = stage.repo, red(AMD_NEW, samples.WRONG_SUM)
    tell.say("A pull request brings a test that fails at random.")
    pull = await repo.open_pull(author="author-6", title="Size the fragments in one pass")
    run = await repo.run(pull, project.ci() | wrong_sum)
    yield
    tell.expect(not run.reruns, "a new failure would not be rerun unasked")
    command = f"rerun {repo.name}#{pull.number}"
    tell.say(f"In Slack, a maintainer types: /warpwatch {command}")
    await stage.slack.command(project.MAINTAINER_IN_SLACK, command)
    yield
    tell.deed(f"Rerun, from Slack: {AMD_NEW}.", only_if=len(run.reruns) == 1)
    await run.play({AMD_NEW: green(AMD_NEW)})
    yield
    tell.slack([*stage.slack.responses, *stage.slack.messages], saying=("passed",))
    tell.comment(pull, saying=("Intermittent", "before merging"))
    tell.say("It is merged all the same, and the test fails on main.")
    await pull.merge()
    run = await repo.run("main", project.ci() | wrong_sum)
    yield
    issue = tell.only_issue(stage.repo, RACY_TEST)
    tell.deed(f"Issue #{issue.number} is opened, and main is rerun.", only_if=run.reruns)
    await run.play({AMD_NEW: green(AMD_NEW)})
    command = f"/warpwatch sanitize {RACY_TEST}"
    tell.say(f"On the issue, a maintainer comments: {command}")
    await issue.say(MAINTAINER, command)
    yield
    tell.deed("The test is run under the four sanitizers.", only_if=len(repo.dispatches) == 1)
    await repo.dispatches[0].play(red("sanitize", captured("sanitize_race"), minutes=11))
    yield
    tell.issue(issue, saying=(f"on #{pull.number}", "block_reduce_warp_reductions.cuh"))


async def three_failures_on_jenkins(stage: Stage, tell: Chapter) -> AsyncIterator[None]:
    tell.title = "Three failures in one Jenkins build (as in Kokkos)"
    tell.say(
        "A segfault under one shuffle seed in one CUDA configuration, a timeout on HIP, and a "
        "build that fails without a word."
    )
    pull = await stage.repo.open_pull(author="author-7", title="Register codecs lazily")
    other_seed = passed(captured("gtest_shuffle_passing_seed"), minutes=17)
    jobs = {
        "CUDA-11.8-NVCC": other_seed,
        "CUDA-12.2-NVCC": failed(captured("gtest_shuffle_segfault"), minutes=16),
        "CUDA-13.0-NVCC": other_seed,
        "HIP-ROCm-6.2": failed(samples.timeout("SPILL_TEST"), minutes=31),
        "SYCL-OneAPI": failed(samples.SILENT_BUILD, minutes=4),
    }
    build = await stage.jenkins.run(pull, jobs)
    yield
    tell.comment(
        pull, saying=("--gtest_random_seed=10008", "CUDA-13.0-NVCC", "SPILL_TEST", "Cause unknown")
    )
    tell.expect(not build.reruns, "nothing would be rerun unasked")
    tell.say("A maintainer comments: /warpwatch rerun")
    asked = await pull.say(MAINTAINER, "/warpwatch rerun")
    yield
    done = len(build.builds) == 2 and asked.reactions
    tell.deed("The comment gets a reaction, and Jenkins starts one build.", only_if=done)
