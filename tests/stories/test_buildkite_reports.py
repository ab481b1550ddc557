"""A Buildkite job whose log names no cause, and whose artifacts do."""

import pytest
from structlog.testing import capture_logs

from bot.ci.buildkite.artifacts import MAX_REPORTS
from bot.demo.github import failed
from tests.support.buildkite import SIGNATURE, FakeBuildkite
from tests.support.canned import reply
from tests.support.stories import ON_SQLITE, configure, gtest, verdicts

pytestmark = ON_SQLITE

LOG = gtest(passes=["Sort.Stable"]) + "Running tests\n"


@pytest.fixture
async def buildkite(repo):
    configure(repo, "rerun: {auto: false}")
    async with FakeBuildkite(repo, rate_limit=10_000) as buildkite:
        yield buildkite


@pytest.fixture
def environment(buildkite):
    return buildkite.environment | {"WARPWATCH_PUBLISH_LOGS": "buildkite"}


def report(test):
    failure = '<failure message="assert 3 == 4">E   assert 3 == 4</failure>'
    case = f'<testcase classname="tests.test_sort" name="{test}">{failure}</testcase>'
    return f'<testsuites><testsuite name="pytest">{case}</testsuite></testsuites>'


def publishing(test, **others):
    files = {"junit.xml": report(test)} | {f"{name}.xml": text for name, text in others.items()}
    return failed(LOG, artifacts={"out": files, "dist": {"gpulib.tar.gz": "x"}})


async def test_each_attempt_has_its_own_reports_and_the_storage_gets_no_token(bot, repo, buildkite):
    pull = await repo.open_pull()
    run = await bot.run(buildkite, pull, {"test": publishing("test_stable", coverage="<x/>")})
    assert verdicts(pull) == ["new"] and "test_stable" in pull.report
    (download,) = buildkite.storage.requests
    assert "Authorization" not in download.headers
    assert download.raw_path.endswith(f"?Signature={SIGNATURE}")

    await bot.replay(run, {"test": publishing("test_empty")})
    assert "test_empty" in pull.report and len(buildkite.storage.requests) == 2


@pytest.mark.parametrize(("listings", "verdict"), [(2, "new"), (1000, "unknown")])
async def test_an_upload_is_waited_for_briefly(bot, repo, buildkite, listings, verdict):
    buildkite.uploading = listings
    pull = await repo.open_pull()
    await bot.run(buildkite, pull, {"test": publishing("test_stable")})
    assert verdicts(pull) == [verdict]


async def test_the_verdict_comes_without_the_scope(bot, repo, buildkite):
    buildkite.scopes.remove("read_artifacts")
    pull = await repo.open_pull()
    await bot.run(buildkite, pull, {"test": publishing("test_stable")})
    assert verdicts(pull) == ["unknown"] and "Running tests" in pull.report


@pytest.mark.parametrize(
    "answer",
    [reply(403), reply(503), reply(302, Location="file:///report.xml")],
    ids=["private", "down", "another scheme"],
)
async def test_storage_that_fails_costs_only_the_report(bot, repo, buildkite, answer):
    pull = await repo.open_pull()
    run = await buildkite.run(pull, {"test": publishing("test_stable")})
    buildkite.storage.answers[f"/{run.jobs['test'].id}/0"] = answer
    with capture_logs() as logs:
        await bot.settle()
    assert verdicts(pull) == ["unknown"] and "Running tests" in pull.report
    assert buildkite.storage.requests and "Signature" not in f"{logs} {pull.report}"


@pytest.mark.parametrize(("others", "verdict"), [(1, "broken-base"), (MAX_REPORTS + 5, "new")])
async def test_nothing_is_excused_while_reports_are_left_unread(
    bot, repo, buildkite, others, verdict
):
    await bot.run(buildkite, "main", {"test": publishing("test_stable")})
    buildkite.storage.requests.clear()
    pull = await repo.open_pull()
    passing = {f"junit{n}": "<testsuites/>" for n in range(others)}
    job = publishing("test_stable", topology="<system><cpu/></system>", **passing)
    await bot.run(buildkite, pull, {"test": job})
    assert verdicts(pull) == [verdict] and len(buildkite.storage.requests) <= MAX_REPORTS
