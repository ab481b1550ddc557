"""A failure's page has all that its issue knows, or says why there is no issue."""

import pytest

from bot.demo.github import failed, lost, passed
from bot.demo.github.world import MAINTAINER
from bot.demo.samples import LINALG_PROGRAMS, linalg_memcheck
from tests.support.dashboard import failing
from tests.support.experiments import answer, install
from tests.support.quarantine import known_flake, quarantine
from tests.support.stories import (
    ON_SQLITE,
    WRITE,
    assertion,
    configure,
    findings,
    gtest,
    on_main,
    on_pull,
    section,
    several_on_main,
    success,
    tracked,
)


async def only_failure(visitor):
    (failure,) = (await visitor.json("/fingerprints"))["failures"]["items"]
    path = f"/fingerprints/{failure['fingerprint']}"
    return await visitor.json(path), await visitor.page(path)


def with_numpy(version, **tests):
    return f"+ pip freeze\nnumpy=={version}\nscipy==1.14.0\n{gtest(**tests)}"


@pytest.mark.parametrize("mode", ["active", "observe"])
async def test_the_rate_the_range_and_what_changed(bot, repo, visitor, mode):
    configure(repo, f"mode: {mode}")
    good = await on_main(bot, repo, {"test": passed(with_numpy("2.1.0", passes=["Sort.Stable"]))})
    broken = {"test": failed(with_numpy("2.2.0", fails=["Sort.Stable"]))}
    bad, _ = await several_on_main(bot, repo, 2, broken)

    data, page = await only_failure(visitor)

    bug, between = data["bug"], f"{repo.url}/compare/{good.sha}...{bad.sha}"
    assert (bug["rate"]["hits"], bug["rate"]["runs"]) == (2, 2)
    assert (bug["began"]["last_good"], bug["began"]["first_bad"]["sha"]) == (good.sha, bad.sha)
    assert "2 of 2 runs" in page.words and "numpy 2.1.02.2.0" in page.words
    assert between in page.text and "scipy" not in page.text
    if mode == "active":
        (issue,) = repo.issues
        assert "2 of 2 runs" in issue.body and between in issue.body
        assert bug["owners"] == ["@acme/maintainers"] and "@acme/maintainers" in page.words
        assert bug["issue_status"] in issue.body.replace("`", "")
    else:
        assert "Not opened: mode: observe is set" in page.words
        assert "The issue that it would have opened" in page.words


@ON_SQLITE
async def test_a_quarantine_and_an_experiment(bot, repo, visitor):
    install(repo)
    issue = await known_flake(bot, repo)
    await quarantine(bot, issue)
    await issue.say(MAINTAINER, "/warpwatch reproduce")
    await bot.settle()
    report = {"outcome": "flaky", "runs": 40, "failures": 6, "command": "./TEST --gtest_repeat=30"}
    await answer(bot, repo.dispatches[-1], **report)

    data, page = await only_failure(visitor)

    assert [data["failure"]["fingerprint"]] == tracked(issue)
    for fact in ("it waits for a driver fix", "It showed in 6 of 40 runs", "--gtest_repeat=30"):
        assert fact in issue.body and fact in page.words
    assert "Quarantined" in page.words

    bot.github.clock.advance(days=31)
    _, page = await only_failure(visitor)
    assert "Lapsed on" in page.words and "Quarantined" not in page.words


@ON_SQLITE
@pytest.mark.parametrize(
    ("where", "result", "why"),
    [
        (on_pull, failed(WRITE), "only one pull request has shown it"),
        (on_main, assertion(), "it has failed only one run of main"),
        (on_main, lost(), "a machine fault gets an alert"),
        (on_main, failed("Nothing that we know\n"), "an unknown cause must fail 3 runs"),
    ],
)
async def test_a_failure_with_no_issue_says_why(bot, repo, visitor, where, result, why):
    await where(bot, repo, {"test": result})

    data, page = await only_failure(visitor)

    assert repo.issues == []
    assert data["bug"]["why_no_issue"].startswith(why) and f"Not opened: {why}" in page.words


@ON_SQLITE
async def test_the_trend_and_the_period(bot, repo, visitor):
    await on_pull(bot, repo, {"test": assertion()})
    bot.github.clock.advance(days=8)
    await on_pull(bot, repo, {f"test {shard}": assertion() for shard in range(8)})
    await on_pull(bot, repo, {"test": success()})
    data, month = await only_failure(visitor)

    week = await visitor.page(f"/fingerprints/{data['failure']['fingerprint']}?days=7")

    def outside_the_period(page):
        before, _, rest = page.words.partition("The last ")
        return before, rest.partition("Configurations that fail")[2]

    assert "Rising 8 jobs in the last 7 days, and 1 in the 7 before" in month.words
    assert "Seen in9 jobs" in month.words and "Seen in8 jobs" in week.words
    assert outside_the_period(week) == outside_the_period(month)


@ON_SQLITE
async def test_a_lost_runner_that_a_rerun_cured(bot, repo, visitor):
    await bot.replay(await on_main(bot, repo, {"test": lost()}))

    data, page = await only_failure(visitor)

    assert [cell["showing"] for cell in data["grid"]["rows"][0]["cells"]] == ["flipped"]
    assert "Cured by a rerun" in page.words and "1 of them cured by a rerun" in page.words
    assert ">log<" not in page.text


@ON_SQLITE
async def test_every_page_of_a_ranking_has_the_same_scale(bot, repo, visitor):
    for test, minutes in (("Sort.Long", 120), ("Sort.Short", 6)):
        await on_pull(bot, repo, {"test": failing(test, minutes=minutes)})
    most = (await visitor.json("/fingerprints"))["failures"]["items"][0]["job_hours"]

    second = await visitor.page("/fingerprints?per_page=1&page=2")

    assert "Sort.Short" in second.words and f'<meter max="{most}" value="0.1' in second.text


@ON_SQLITE
async def test_which_programs_still_have_it(bot, repo, visitor):
    for erring in (LINALG_PROGRAMS, ["PROJECTOR_TEST"]):
        log = linalg_memcheck(erring=erring, new_cublas=True)
        await several_on_main(bot, repo, 3, {"memcheck": passed(log)})

    data, _ = await only_failure(visitor)

    mended = [each["name"] for each in data["bug"]["tests"] if each["mended_url"]]
    assert mended == section(repo.issues[0], "Mended") == ["SOLVER_TEST"]


@ON_SQLITE
async def test_an_issue_that_a_person_closed_is_not_said_to_close_later(bot, repo, visitor):
    await several_on_main(bot, repo, 2, {"test": assertion()})
    assert "open. This issue closes after" in (await only_failure(visitor))[1].words

    await repo.issues[0].close()
    await bot.settle()
    assert "closed. Quarantine" in (await only_failure(visitor))[1].words


@ON_SQLITE
async def test_bugs_that_share_an_issue_keep_their_own_rates(bot, repo, visitor):
    await several_on_main(bot, repo, 3, {"test": assertion()})
    (issue,) = repo.issues
    (first,) = tracked(issue)
    pull, _ = await on_pull(bot, repo, {"memcheck": failed(WRITE)})
    ((second, _),) = findings(pull.report)
    for command in (f"link {second} #{issue.number}", f"mute {first} it is known"):
        await issue.say(MAINTAINER, f"/warpwatch {command}")
        await bot.settle()

    pages = [await visitor.json(f"/fingerprints/{name}") for name in (first, second)]

    assert [page["bug"]["rate"]["hits"] for page in pages] == [3, 1]
