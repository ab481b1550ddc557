"""Five things that happened to real GPU projects, retold with our own logs."""

from collections.abc import AsyncIterator

from bot.demo import project, samples
from bot.demo.chapters import Chapter
from bot.demo.github import failed, passed
from bot.demo.past import CUBLAS_ERROR_BEGAN
from bot.demo.project import AMD_NEW, AMD_OLD, GRID_MEMCHECK, green, red
from bot.demo.samples import RACY_TEST, captured
from bot.demo.sandbox import Sandbox
from bot.demo.stories.experiments import ask, prove_the_fix, replay

_CRASHING_TEST = "RegistryTest.FindsBuiltinCodec"


async def error_in_a_green_job(sandbox: Sandbox, chapter: Chapter) -> AsyncIterator[None]:
    chapter.title = "An error that hides in green jobs (as in cuDF)"
    chapter.say(
        f"For {CUBLAS_ERROR_BEGAN} days the nightly memcheck has reported an error inside cuBLAS, "
        "under a different test in each of two programs. Its jobs pass, so nobody looks. "
        "Tonight it runs again."
    )
    repo = sandbox.repo
    jobs = project.nightly(erring=samples.LINALG_PROGRAMS, new_cublas=True)
    await repo.run("main", jobs, workflow="Nightly", event="schedule")
    yield
    issue = chapter.only_issue(repo, "libcublas")
    chapter.outcome(
        f"Issue #{issue.number} names both programs, and the package that changed that night.",
        only_if=all(each in issue.body for each in (*samples.LINALG_PROGRAMS, samples.NEW_CUBLAS)),
    )
    chapter.say("A change mends one of the two programs, and the memcheck runs again.")
    repo.push()
    jobs = project.nightly(erring=["SOLVER_TEST"], new_cublas=True)
    await repo.run("main", jobs, workflow="Nightly", event="schedule")
    yield
    chapter.issue(
        issue,
        saying=(
            "inside libcublas",
            f"`libcublas`: `{samples.OLD_CUBLAS}` → `{samples.NEW_CUBLAS}`",
            "Still has it\n- the program `SOLVER_TEST`",
            "Mended\n- the program `PROJECTOR_TEST`",
        ),
    )


async def write_in_a_flood(sandbox: Sandbox, chapter: Chapter) -> AsyncIterator[None]:
    chapter.title = "A real fault in a flood of harmless reports (as in RAFT)"
    chapter.say("Memcheck prints thirty cudaErrorNotReady reports, and one out-of-bounds write.")
    pull = await sandbox.repo.open_pull(author="author-4", title="Mark the border of a grid")
    jobs = red(GRID_MEMCHECK, captured("memcheck_not_ready_flood_one_write"))
    await sandbox.repo.run(pull, jobs, workflow="Sanitizers")
    yield
    chapter.comment(
        pull, saying=("mark_border", "@acme/geometry", "`main`", "30 times", "--report-api-errors")
    )


async def sticky_error(sandbox: Sandbox, chapter: Chapter) -> AsyncIterator[None]:
    chapter.title = "One fatal error, and its victims (as in cuDF)"
    chapter.say(
        "One job runs three test programs. The first raises a fatal error on purpose, in a death "
        "test. In the second a real one fails every later test. The third has an error that does "
        "not stick."
    )
    programs = ("death_test_passes", "sticky_illegal_address_victims", "non_sticky_invalid_launch")
    log = "".join(captured(f"gtest_{name}") for name in programs)
    pull = await sandbox.repo.open_pull(author="author-5", title="Decode dictionaries with nulls")
    await sandbox.repo.run(pull, project.ci() | red(AMD_OLD, log))
    yield
    chapter.comment(
        pull, saying=("DecodeWithNulls", "Suspect", "3 later tests", "LaunchTest.WideBlock")
    )
    chapter.outcome(
        "The death test is not reported.", only_if="SliceDeath" not in (pull.report or "")
    )


async def flake_that_spreads(sandbox: Sandbox, chapter: Chapter) -> AsyncIterator[None]:
    chapter.title = "A new flake, merged, run down and fixed (as in cuDF's Parquet writer)"
    repo, wrong_sum = sandbox.repo, red(AMD_NEW, samples.WRONG_SUM)
    chapter.say("A pull request brings a test that fails at random.")
    pull = await repo.open_pull(author="author-6", title="Size the fragments in one pass")
    run = await repo.run(pull, project.ci() | wrong_sum)
    yield
    chapter.expect(not run.reruns, "a new failure would not be rerun unasked")
    command = f"rerun {repo.name}#{pull.number}"
    chapter.say(f"In Slack, a maintainer types: /warpwatch {command}")
    await sandbox.slack.command(project.MAINTAINER_IN_SLACK, command)
    yield
    chapter.outcome(f"Rerun, from Slack: {AMD_NEW}.", only_if=len(run.reruns) == 1)
    await run.play({AMD_NEW: green(AMD_NEW)})
    yield
    chapter.slack([*sandbox.slack.responses, *sandbox.slack.messages], saying=("passed",))
    chapter.comment(pull, saying=("Intermittent", "before merging"))
    chapter.say("It is merged all the same.")
    await pull.merge()
    yield
    issue = chapter.only_issue(sandbox.repo, RACY_TEST)
    chapter.say(f"Issue #{issue.number} is opened at the merge. Then the test fails on main.")
    run = await repo.run("main", project.ci() | wrong_sum)
    yield
    chapter.outcome("Main is rerun.", only_if=run.reruns)
    await run.play({AMD_NEW: green(AMD_NEW)})
    await ask(chapter, issue, "reproduce")
    yield
    await replay(chapter, repo, RACY_TEST, "race_ctest")
    title, body = "Wait for the block between the two sums", f"Fixes #{issue.number}"
    fix = await repo.open_pull(author="author-6", title=title, body=body, files=["src/reduce.cu"])
    await repo.run(fix, project.ci())
    yield
    found = ("15 of 44 runs", "Shared-memory race in CUB")
    chapter.issue(issue, saying=(f"on #{pull.number}", *found))
    async for _ in prove_the_fix(chapter, repo, fix, RACY_TEST, "race_verify"):
        yield
    chapter.say("It is merged, and GitHub closes the issue that it fixes.")
    await fix.merge()
    await issue.close()


async def three_failures_on_jenkins(sandbox: Sandbox, chapter: Chapter) -> AsyncIterator[None]:
    chapter.title = "Three failures in one Jenkins build (as in Kokkos)"
    chapter.say(
        "A segfault under one shuffle seed in one CUDA configuration, a timeout on HIP, and a "
        "build that fails without a word."
    )
    repo, jenkins = sandbox.repo, sandbox.jenkins
    pull = await repo.open_pull(author="author-7", title="Register codecs lazily")
    other_seed = passed(captured("gtest_shuffle_passing_seed"), minutes=17)
    jobs = {
        "CUDA-11.8-NVCC": other_seed,
        "CUDA-12.2-NVCC": failed(captured("gtest_shuffle_segfault"), minutes=16),
        "CUDA-13.0-NVCC": other_seed,
        "HIP-ROCm-6.2": failed(samples.timeout("SPILL_TEST"), minutes=31),
        "SYCL-OneAPI": failed(samples.SILENT_BUILD, minutes=4),
    }
    build = await jenkins.run(pull, jobs)
    yield
    chapter.comment(
        pull, saying=("--gtest_random_seed=10008", "CUDA-13.0-NVCC", "SPILL_TEST", "Cause unknown")
    )
    chapter.expect(not build.reruns, "nothing would be rerun unasked")
    asked = await ask(chapter, pull, "rerun")
    yield
    done = len(build.builds) == 2 and asked.reactions
    chapter.outcome("The comment gets a reaction, and Jenkins starts one build.", only_if=done)
    chapter.say("It draws another seed and passes, so the change is merged. Then main segfaults.")
    all_pass = dict.fromkeys(jobs, passed(minutes=30)) | dict.fromkeys(list(jobs)[:3], other_seed)
    await build.play(all_pass)
    await pull.merge()
    for _ in range(2):
        await jenkins.run("main", all_pass | {"CUDA-12.2-NVCC": jobs["CUDA-12.2-NVCC"]})
    yield
    issue = chapter.only_issue(repo, "SIGSEGV")
    await ask(chapter, issue, "reproduce")
    yield
    await replay(chapter, repo, _CRASHING_TEST, "segfault_ctest")
    title, body = "Make the registry again after a shutdown", f"Fixes #{issue.number}"
    fix = await repo.open_pull(
        author="author-7", title=title, body=body, files=["src/registry.cpp"]
    )
    await jenkins.run(fix, all_pass)
    yield
    chapter.issue(issue, saying=("needs `RegistryTest.Shutdown` to run first", "20 of 20 runs"))
    async for _ in prove_the_fix(chapter, repo, fix, _CRASHING_TEST, "segfault_verify"):
        yield
    chapter.say("It is merged, and GitHub closes the issue that it fixes.")
    await fix.merge()
    await issue.close()
