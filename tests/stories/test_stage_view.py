"""A Jenkins with only Stage View, which lists the first hundred steps of a stage."""

import pytest

from bot.demo.github import failed, passed
from bot.demo.jenkins import FakeJenkins
from tests.support.stories import (
    CLEAN,
    COMPILE_ERROR,
    ON_SQLITE,
    RACE,
    WRITE,
    assertion,
    success,
    verdicts,
)

pytestmark = ON_SQLITE


@pytest.fixture
async def jenkins(repo):
    async with FakeJenkins(repo, plugins=["stage-view"]) as jenkins:
        yield jenkins


@pytest.fixture
def environment(jenkins):
    return jenkins.environment | {"WARPWATCH_PUBLISH_LOGS": "jenkins"}


def entry(pull, words):
    (found,) = [part for part in pull.report.split("\n### ")[1:] if words in part]
    return found


@pytest.mark.parametrize(
    ("labels", "long"),
    [(True, ["CUDA", "HIP", "SYCL"]), (False, ["CUDA"])],
    ids=["labelled console", "plain console"],
)
async def test_each_branch_gets_its_own_late_failure(bot, repo, jenkins, labels, long):
    jenkins.labels_console, jenkins.quiet_steps = labels, dict.fromkeys(long, 120)
    pull = await repo.open_pull()
    jobs = {"CUDA": failed(WRITE), "HIP": failed(COMPILE_ERROR), "SYCL": passed(RACE)}
    await bot.run(jenkins, pull, jobs)
    assert (verdicts(pull), jenkins.reruns) == (["new", "new"], [])
    write = entry(pull, "src/copying.cu:14")
    assert "`CUDA`" in write and "`HIP`" not in write


async def test_branches_that_cannot_be_told_apart_are_one_job(bot, repo, jenkins):
    jenkins.labels_console, jenkins.quiet_steps = False, {"CUDA": 120, "HIP": 120}
    pull = await repo.open_pull()
    await bot.run(jenkins, pull, {"CUDA": failed(WRITE), "HIP": passed()})
    assert verdicts(pull) == ["new"]
    assert "`pipeline`" in entry(pull, "src/copying.cu:14")


async def test_a_defect_late_in_a_green_stage_gets_its_issue(bot, repo, jenkins):
    jenkins.quiet_steps = {"racecheck": 120}
    for _ in range(2):
        repo.push()
        await bot.run(jenkins, "main", {"racecheck": passed(RACE)})
    assert len(repo.issues) == 1


@pytest.mark.parametrize(
    ("first", "second"), [(failed(WRITE), passed(CLEAN)), (assertion(), success())]
)
@pytest.mark.parametrize("labels", [True, False])
async def test_a_stage_that_was_read_in_part_is_no_pass(bot, repo, jenkins, labels, first, second):
    jenkins.labels_console = labels
    pull = await repo.open_pull()
    run = await bot.run(jenkins, pull, {"CUDA": first, "HIP": passed()})
    jenkins.quiet_steps = {"CUDA": 120, "HIP": 120}
    await bot.replay(run, {"CUDA": second})
    assert ("intermittent" in verdicts(pull)) is labels, pull.report
