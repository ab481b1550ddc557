"""`explain` finds the builds of Jenkins and Buildkite by their statuses."""

import pytest

from tests.stories.conftest import buildkite, jenkins
from tests.support.stories import assertion, success

__all__ = ["buildkite", "jenkins"]

BROKEN, CLEAN = {"test": assertion()}, {"test": success()}


@pytest.fixture
def environment(jenkins, buildkite):
    return jenkins.environment | buildkite.environment


@pytest.fixture(params=["jenkins", "buildkite"])
def ci(request, jenkins, buildkite):
    return {"jenkins": jenkins, "buildkite": buildkite}[request.param]


async def test_the_base_is_judged_by_its_nearest_builds(repo, ci, explain):
    await ci.run("main", BROKEN)
    repo.push()
    early = await repo.open_pull()
    await ci.run(early, BROKEN)
    assert (await explain(early)).verdicts == ["broken-base"]
    repo.push()
    await ci.run("main", CLEAN)
    repo.push()
    late = await repo.open_pull()
    build = await ci.run(late, BROKEN)
    assert (await explain(late)).verdicts == ["new"]
    await build.rerun_by_person()
    await build.play(CLEAN)
    assert (await explain(late, afresh=True)).verdicts == ["intermittent"]


async def test_a_flip_on_the_base_is_found(repo, ci, explain):
    flake = await ci.run("main", BROKEN)
    await flake.rerun_by_person()
    await flake.play(CLEAN)
    repo.push()
    await ci.run("main", CLEAN)
    pull = await repo.open_pull()
    await ci.run(pull, BROKEN)
    assert (await explain(pull)).verdicts == ["flaky"]
