"""From a pool or a runner to its faults and its alert."""

import re

import pytest

from bot.demo.github import failed, lost, passed
from tests.support.buildkite import FakeBuildkite
from tests.support.dashboard import HOME
from tests.support.stories import DISK_FULL, ON_SQLITE, headline, on_main, on_pull


@pytest.fixture
async def buildkite(repo):
    async with FakeBuildkite(repo) as buildkite:
        buildkite.visibility = "private"
        yield buildkite


@pytest.fixture
def environment(buildkite):
    return buildkite.environment


async def test_a_lost_runner_that_a_rerun_cured_says_so(bot, repo, visitor):
    await on_main(bot, repo, {"build": failed(DISK_FULL, labels=["cpu"], runner="cpu-1")})
    pull, run = await on_pull(bot, repo, {"test": lost(labels=["gpu"], runner="gpu-1")})
    assert "the failed job is being rerun" in headline(pull)
    assert "[job](" in pull.report and "[log](" not in pull.report
    await bot.replay(run, {"test": passed(labels=["gpu"])})

    cpu, gpu = (await visitor.json("/pools"))["pools"]

    assert [(each["faults"], each["cured"]) for each in (cpu, gpu)] == [(1, 0), (1, 1)]
    (fault,) = (await visitor.json(gpu["page"]))["faults"]["items"]
    assert (fault["has_log"], fault["rerun"]["outcome"]) == (False, "passed")
    cause = f"/fingerprints/{fault['causes'][0]['fingerprint']}"
    assert (await visitor.json(cause))["failure"]["cured"] == 1
    page = await visitor.page(fault["runner_page"])
    assert all(each in page.text for each in ("gpu-1", "Cured by a rerun", fault["url"], cause))
    assert "cpu-1" not in page.text


@ON_SQLITE
async def test_a_private_pool_leads_to_its_faults_and_its_alert(bot, repo, visitor, buildkite):
    agent = {"runner": "canary-agent", "labels": ["canary-queue"]}
    for _ in range(3):
        await bot.run(buildkite, await repo.open_pull(), {"test": failed(DISK_FULL, **agent)})
    [alert] = repo.issues

    found = await visitor.json("/pools")

    assert "canary" not in str(found)
    for machines in (*found["pools"], *found["runners"]):
        page = await visitor.page(machines["page"])
        assert machines["name"] in page.words and "canary" not in page.text
        assert f"Its alert is issue #{alert.number}" in page.words
        assert len((await visitor.json(machines["page"]))["faults"]["items"]) == 3

    await bot.run(buildkite, "main", {"test": passed(**agent)})
    (pool,) = (await visitor.json("/pools"))["pools"]
    assert [(each["url"], each["recovered"]) for each in pool["alerts"]] == [(alert.url, True)]


@ON_SQLITE
async def test_another_repository_s_faults_and_alert_stay_hidden(bot, github, repo, visitor):
    secret = github.add_repo("acme/secret", private=True)
    for each in (repo, secret, secret):
        await on_main(bot, each, {"test": lost()})
    assert len(secret.issues) == 1

    (pool,) = (await visitor.json("/pools"))["pools"]

    assert (pool["sick"], pool["alerted"], pool["alerts"]) == (True, True, [])
    theirs = re.sub(r"\d+$", lambda ours: str(int(ours[0]) + 1), pool["page"])
    assert (await visitor.get(HOME + theirs)).status == 404
