"""How the last good run and the first bad one differ, and which programs still have a bug."""

from bot.demo.github import failed, passed
from bot.demo.samples import LINALG_PROGRAMS, NEW_CUBLAS, OLD_CUBLAS, linalg_memcheck
from tests.support.stories import ON_SQLITE, gtest, on_main, section, several_on_main

pytestmark = ON_SQLITE


def setup(*, driver="550.54.15", image="acme/ci:1", **packages):
    rows = "".join(f"{name}=={version}\n" for name, version in packages.items())
    return (
        f"+ docker run --gpus all {image} ci/test.sh\n"
        f"name, driver_version\nNVIDIA L4, {driver}\n" + (f"+ pip freeze\n{rows}" if rows else "")
    )


async def break_main(bot, repo, good, bad):
    await on_main(bot, repo, {"test": passed(good + gtest(passes=["Sort.Stable"]))})
    await several_on_main(bot, repo, 2, {"test": failed(bad + gtest(fails=["Sort.Stable"]))})
    [issue] = repo.issues
    return issue


async def test_only_what_differs_is_listed_from_a_green_log_that_was_not_kept(bot, repo):
    good = setup(numpy="2.1.0", scipy="1.14.0", six="1.16.0")
    bad = setup(driver="570.86.15", image="acme/ci:2", numpy="2.2.0", scipy="1.14.0", rmm="25.2")
    issue = await break_main(bot, repo, good, bad)
    changes = issue.body.partition("### What changed")[2].partition("\n\n")[0]
    assert changes.splitlines()[2:] == [
        "- image: `acme/ci:1` → `acme/ci:2`",
        "- driver: `550.54.15` → `570.86.15`",
        "- `numpy`: `2.1.0` → `2.2.0`",
        "- `rmm`: added, `25.2`",
        "- `six`: removed, was `1.16.0`",
    ]
    assert "It ran on image `acme/ci:2`, driver `570.86.15`, GPU `NVIDIA L4`." in issue.body


async def test_a_log_with_no_packages_gives_no_comparison(bot, repo):
    issue = await break_main(bot, repo, setup(), setup(numpy="2.2.0", scipy="1.14.0"))
    assert "What changed" not in issue.body and "numpy" not in issue.body
    assert "driver `550.54.15`, GPU `NVIDIA L4`." in issue.body  # The rest of the log was read.


async def test_what_an_installer_did_not_mention_was_not_removed(bot, repo):
    good = "Successfully installed numpy-2.1.0 scipy-1.14.0\n"
    issue = await break_main(bot, repo, good, "Successfully installed numpy-2.2.0\n")
    assert "`2.1.0` → `2.2.0`" in issue.body and "scipy" not in issue.body


async def test_a_package_breaks_two_programs_and_one_is_mended_first(bot, repo):
    async def nights(count, erring, *, new_cublas=True):
        log = linalg_memcheck(erring=erring, new_cublas=new_cublas)
        for _ in range(count):
            await bot.run(repo, "main", {"memcheck": passed(log)}, event="schedule")

    await nights(1, (), new_cublas=False)
    await nights(2, LINALG_PROGRAMS)
    [issue] = repo.issues
    assert "with no new commit" in issue.body
    assert f"`libcublas`: `{OLD_CUBLAS}` → `{NEW_CUBLAS}`" in issue.body
    assert section(issue, "Still has it") == ["PROJECTOR_TEST", "SOLVER_TEST"]
    repo.push()
    await nights(3, ["PROJECTOR_TEST"])
    assert (section(issue, "Still has it"), section(issue, "Mended"), issue.state) == (
        ["PROJECTOR_TEST"],
        ["SOLVER_TEST"],
        "open",
    )
    await nights(3, (), new_cublas=False)
    assert issue.state == "closed" and "comes and goes" not in issue.body


async def test_a_program_that_no_longer_runs_is_not_called_mended(bot, repo):
    both = linalg_memcheck(erring=LINALG_PROGRAMS, new_cublas=True)
    await several_on_main(bot, repo, 2, {"memcheck": passed(both)})
    await on_main(bot, repo, {"memcheck": passed(both.rpartition("+ compute-sanitizer")[0])})
    assert section(repo.issues[0], "Mended") == []


async def test_with_a_job_for_each_program_one_is_mended_first(bot, repo):
    def jobs(*erring):
        runs = linalg_memcheck(erring=erring, new_cublas=True).split("+ compute")[1:]
        names = (f"memcheck ({program})" for program in LINALG_PROGRAMS)
        return {name: passed(f"+ compute{run}") for name, run in zip(names, runs, strict=True)}

    await several_on_main(bot, repo, 2, jobs(*LINALG_PROGRAMS))
    await on_main(bot, repo, jobs("PROJECTOR_TEST"))
    [issue] = repo.issues
    assert section(issue, "Mended") == ["SOLVER_TEST"]
    assert "**Seen in:** `memcheck (PROJECTOR_TEST)`\n" in issue.body


async def test_the_first_bad_run_goes_by_its_commit_and_not_by_when_it_ended(bot, repo):
    await on_main(bot, repo, {"test": passed(setup(numpy="2.0") + gtest(passes=["Sort.Stable"]))})
    runs = []
    for _ in range(3):
        repo.push()
        runs.append(await repo.start_run("main", ["test"]))
    for minor, run in reversed(list(enumerate(runs, start=1))):
        await run.play({"test": failed(setup(numpy=f"2.{minor}") + gtest(fails=["Sort.Stable"]))})
        await bot.settle()
    [issue] = repo.issues
    assert f"first bad `{runs[0].sha[:7]}`" in issue.body and "`2.0` → `2.1`" in issue.body
