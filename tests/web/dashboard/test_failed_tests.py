"""A test's page shows the causes of that test, and no other's."""

from urllib.parse import quote

import pytest

from bot.demo.github import failed, passed
from tests.support.quarantine import known_flake
from tests.support.stories import (
    NO_GPU,
    ON_SQLITE,
    RACE,
    STICKY,
    assertion,
    flip_on_main,
    gtest,
    on_pull,
)

pytestmark = ON_SQLITE


async def page_of(visitor, test):
    page = await visitor.page(f"/tests/history?name={quote(test, safe='')}")
    return await visitor.json("/tests/history", name=test), page.words


@pytest.mark.parametrize("ending", [failed, passed])
async def test_a_test_that_only_a_sanitizer_failed(bot, repo, visitor, ending):
    pull, _ = await on_pull(bot, repo, {"racecheck": ending(RACE)})

    (found,) = (await visitor.json("/tests"))["tests"]["items"]
    data, words = await page_of(visitor, found["name"])

    assert f"`{found['name']}`" in pull.report
    assert [each["failure"]["finding"]["kind"] for each in data["causes"]] == ["race"]
    assert "Failed once" in words and "Passed, but a checker found a fault" in words


async def test_a_victim_has_no_cause_of_its_own(bot, repo, visitor):
    log = gtest(fails=["Sort.Stable"]) + STICKY.read_text()
    await on_pull(bot, repo, {"test": failed(log)})

    data, words = await page_of(visitor, "Sizes/SequenceTest.MatchesHost/0")

    (failure,) = data["failures"]["items"]
    assert (data["causes"], failure["job"]["causes"]) == ([], [])
    assert [each["test"] for each in failure["victim_of"]] == ["DictionaryTest.DecodeWithNulls"]
    assert "It has failed only as a victim" in words and "Sort.Stable" not in words


async def test_each_test_of_a_shared_cause_is_shown_with_that_one(bot, repo, visitor):
    log = gtest(fails=["Sizes/Sort.Keys/0", "Sizes/Sort.Keys/1"]) + gtest(fails=["Scan.Sum"])
    await on_pull(bot, repo, {"test": failed(log)})

    data, words = await page_of(visitor, "Sizes/Sort.Keys/1")

    assert (
        len(data["causes"]) == 1 and "Sort.Keys" in data["causes"][0]["failure"]["finding"]["test"]
    )
    assert "Scan.Sum" not in words


async def test_a_flaky_test_says_so_and_tells_its_real_failure_apart(bot, repo, visitor):
    await known_flake(bot, repo)
    data, words = await page_of(visitor, "Sort.Stable")
    assert data["flaky"] and "Flaky Each of its recent causes comes and goes" in words

    await on_pull(bot, repo, {"test": assertion(message="Value of: keys.empty()")})

    data, words = await page_of(visitor, "Sort.Stable")
    assert [each["flaky"] for each in data["causes"]] == [False, True]
    assert "a failure may still be real" in words


async def test_a_machine_fault_is_not_named_after_the_first_test_to_meet_it(bot, repo, visitor):
    await on_pull(bot, repo, {"test": failed(NO_GPU)})

    _, words = await page_of(visitor, "Sizes/SequenceTest.MatchesHost/0")

    assert "Unusable GPU" in words and "IotaTest" not in words


async def test_a_page_never_makes_a_failure_sound_harmless(bot, repo, visitor):
    await flip_on_main(bot, repo, failed(STICKY))
    await flip_on_main(bot, repo, assertion(seed=4))

    name = "DictionaryTest.DecodeWithNulls"
    defect = await visitor.page(f"/tests/history?name={name}")
    assert f"{name} Known intermittent bug Each of its" in defect.words
    shuffled = await visitor.page("/tests/history?name=Sort.Stable")
    assert "Failed Its job passed on a rerun" in shuffled.words
