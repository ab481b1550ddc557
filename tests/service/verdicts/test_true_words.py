"""Every sentence is true, and a post is edited only when a person would act differently."""

import pytest

from bot.demo.github import failed, passed
from bot.demo.github.world import MAINTAINER
from tests.support.stories import (
    CAPTURED,
    COMPILE_ERROR,
    ON_SQLITE,
    STICKY,
    WRITE,
    advises,
    assertion,
    configure,
    headline,
    on_main,
    on_pull,
    success,
    verdicts,
)

pytestmark = ON_SQLITE

BROKEN, CLEAN = {"test": assertion()}, {"test": success()}


@pytest.mark.parametrize("starts", [False, True])
async def test_a_run_that_never_started_is_not_green(bot, repo, starts):
    pull, _ = await on_pull(bot, repo, BROKEN)
    await pull.push()
    await bot.run(repo, pull, CLEAN, workflow="Docs")
    await (repo.run(pull, CLEAN) if starts else repo.fail_to_start(pull))
    await bot.settle()
    assert (advises(pull, "Nothing to fix"), "never started" in headline(pull)) == (
        starts,
        not starts,
    )
    assert (verdicts(pull), repo.reruns) == ([] if starts else ["unknown"], [])
    assert ("1 of 1 job passed" in pull.report and "failed by itself" in pull.report) != starts


@pytest.mark.parametrize(
    ("workflow", "run_name", "watched"),
    [("GPU tests", "For kim", True), ("GPU tests", None, True), ("Docs", "GPU tests", False)],
)
async def test_a_workflow_is_watched_by_its_own_name(bot, repo, workflow, run_name, watched):
    configure(repo, "workflows: [GPU tests]\n")
    pull = await repo.open_pull()
    await bot.run(repo, pull, BROKEN, workflow=workflow, run_name=run_name)
    assert verdicts(pull) == (["new"] if watched else [])


@pytest.mark.parametrize(
    ("logged", "ours"),
    [
        ("/usr/local/cuda/include/thrust/detail/copy.h", False),
        ("/__w/gpulib/gpulib/src/copy.h", True),
    ],
)
async def test_a_librarys_header_is_not_our_file_of_that_name(bot, repo, logged, ours):
    repo.push(files={"src/copy.h": "", ".github/CODEOWNERS": "src/copy.h @acme/copies\n"})
    error = f'{logged}(6): error: identifier "num_keys" is undefined\n'
    pull, _ = await on_pull(bot, repo, {"build": failed(error)})
    assert ("/src/copy.h#L6" in pull.report, "@acme/copies" in pull.report) == (ours, ours)


@pytest.mark.parametrize("asked", [True, False])
async def test_a_rerun_keeps_the_warning_that_another_seed_only_hides_it(bot, repo, asked):
    pull, run = await on_pull(bot, repo, {"test": failed(CAPTURED / "gtest_shuffle_segfault.log")})
    if asked:
        await pull.say(MAINTAINER, "/warpwatch rerun")
        await bot.settle()
    assert len(run.reruns) == asked
    assert ("seed" in headline(pull), "flaky" in headline(pull)) == (True, False)


@pytest.mark.parametrize(
    ("file", "unlikely"),
    [("README.md", True), ("docs/install.rst", True), ("src/copying.cu", False)],
)
async def test_the_author_of_documentation_is_not_told_to_fix_a_kernel(bot, repo, file, unlikely):
    pull, run = await on_pull(bot, repo, {"test": failed(WRITE)}, files=[file])
    assert (verdicts(pull), len(run.reruns)) == (["new"], 1 if unlikely else 0)
    assert ("unlikely" in headline(pull), advises(pull, "Fix")) == (unlikely, not unlikely)


async def test_documentation_gets_one_probe_and_no_more(bot, repo):
    pull, run = await on_pull(bot, repo, BROKEN, files=["README.md"])
    await bot.replay(run, BROKEN)
    assert (verdicts(pull), len(run.reruns), advises(pull, "Fix")) == (["new"], 1, False)


async def test_documentation_beside_code_is_a_change_of_code(bot, repo):
    pull, run = await on_pull(bot, repo, BROKEN, files=["README.md", "src/change.cu"])
    assert (advises(pull, "Fix"), run.reruns) == (True, [])


@pytest.mark.parametrize(("mends", "advice"), [(True, "Update your"), (False, "Wait for")])
async def test_later_runs_of_main_edit_a_comment_only_if_its_advice_changes(
    bot, repo, mends, advice
):
    for _ in range(2):  # The second run opens the issue that the comment links to.
        await on_main(bot, repo, BROKEN)
    pull, _ = await on_pull(bot, repo, BROKEN)
    [comment] = pull.bot_comments
    before = len(comment.earlier)
    for _ in range(3):
        await on_main(bot, repo, CLEAN if mends else BROKEN)
    assert (advises(pull, advice), len(comment.earlier) - before) == (True, 1 if mends else 0)


@pytest.mark.parametrize(("count", "days"), [(1, 0), (14, 0), (1, 20)])
async def test_every_open_pull_request_hears_that_main_is_mended(bot, repo, github, count, days):
    await on_main(bot, repo, BROKEN)
    pulls = [(await on_pull(bot, repo, BROKEN))[0] for _ in range(count)]
    github.clock.advance(days=days)
    await on_main(bot, repo, CLEAN)
    assert [advises(pull, "Update your branch") for pull in pulls] == [True] * count


@pytest.mark.parametrize("count", [1, 13])
async def test_every_open_pull_request_hears_of_a_flake_that_others_found(bot, repo, count):
    configure(repo, "rerun: {auto: false}\n")
    pulls = [(await on_pull(bot, repo, BROKEN))[0] for _ in range(count)]
    for author in ("author-2", "author-3"):
        await bot.replay((await on_pull(bot, repo, BROKEN, author=author))[1], CLEAN)
    assert [verdicts(pull) for pull in pulls] == [["flaky"]] * count


@pytest.mark.parametrize(("ran", "clean"), [("Sort.Stable", True), ("Scan.Sum", False)])
async def test_main_is_called_clean_only_where_it_ran_the_test(bot, repo, ran, clean):
    await on_main(bot, repo, BROKEN)
    later = await on_main(bot, repo, {"test": success(ran)})
    pull, _ = await on_pull(bot, repo, BROKEN)
    assert (f"[was clean]({later.url}" in pull.report) == clean


@pytest.mark.parametrize(("log", "certain"), [(COMPILE_ERROR, True), (STICKY, False)])
async def test_only_a_steady_failure_is_said_to_be_beyond_a_rerun(bot, repo, log, certain):
    pull, _ = await on_pull(bot, repo, {"test": failed(log)})
    assert ("will not help" in pull.report) == certain


# The matrix values of the jobs that fail, and of those that pass; then whether arm64 is named.
MATRICES = {
    "it alone separates them": (["12, arm64", "13, arm64"], ["12, amd64", "13, amd64"], True),
    "one job fails": (["12, arm64"], ["12, amd64", "13, amd64"], False),
    "another value does too": (["12, arm64, l4", "13, arm64, l4"], ["12, amd64, h100"], False),
    "it passes somewhere": (["12, arm64", "13, arm64"], ["12, amd64", "11, arm64"], False),
}


@pytest.mark.parametrize(("red", "green", "named"), MATRICES.values(), ids=MATRICES)
async def test_only_on_arm64_needs_evidence(bot, repo, red, green, named):
    results = {f"test ({values})": assertion() for values in red}
    pull, _ = await on_pull(bot, repo, results | {f"test ({values})": passed() for values in green})
    assert ("only `" in pull.report, "only `arm64`" in pull.report) == (named, named)
    assert named or all(job in pull.report for job in results)
