"""A bug is its error, and some errors strike whichever test is running."""

import pytest

from bot.demo.github import failed, passed
from tests.support.stories import (
    ON_SQLITE,
    OUT_OF_MEMORY,
    on_main,
    on_pull,
    pytest_log,
    verdicts,
)

pytestmark = ON_SQLITE

TESTS = [f"tests/test_{name}.py::test_large" for name in ("sort", "scan", "join", "copy", "fill")]
FIRST_THREE, NEXT, LAST = TESTS[:3], TESTS[3], TESTS[4]
GREEN = {"test (12.2)": passed(pytest_log(passes=TESTS))}


def strike(*struck, error=OUT_OF_MEMORY, job="test (12.2)"):
    spared = [test for test in TESTS if test not in struck]
    return {job: failed(pytest_log(fails=struck, passes=spared, error=error))}


async def flip_under(bot, repo, tests, **options):
    """Each test fails on a pull request of its own, and passes in a rerun."""
    await on_main(bot, repo, GREEN)
    for number, test in enumerate(tests):
        _, run = await on_pull(bot, repo, strike(test, **options), author=f"earlier-{number}")
        await bot.replay(run, GREEN)


@pytest.mark.parametrize(("flips", "verdict", "issues"), [(3, "flaky", 1), (2, "new", 0)])
async def test_out_of_memory_under_three_tests_is_one_flake(bot, repo, flips, verdict, issues):
    await flip_under(bot, repo, TESTS[:flips])
    pull, run = await on_pull(bot, repo, strike(NEXT))
    assert (verdicts(pull), len(repo.issues)) == ([verdict], issues)
    assert len(run.reruns) == 1, "as a flake, or else as a probe"


NEXT_STRIKES = {
    "another job of the family": (strike(NEXT, job="test (13.0)"), "flaky"),
    "another job family": (strike(NEXT, job="benchmarks"), "new"),
    "a test that the base lacks": (strike("tests/test_new.py::test_huge"), "new"),
    "two tests at once": (strike(NEXT, LAST), "new"),
}


@pytest.mark.parametrize(("results", "verdict"), NEXT_STRIKES.values(), ids=NEXT_STRIKES)
async def test_it_excuses_only_a_single_strike_like_the_others(bot, repo, results, verdict):
    await flip_under(bot, repo, FIRST_THREE)
    pull, _ = await on_pull(bot, repo, results)
    assert set(verdicts(pull)) == {verdict}


@pytest.mark.parametrize(("again", "verdict"), [(NEXT, "new"), (LAST, "flaky")])
async def test_the_same_test_twice_is_new(bot, repo, again, verdict):
    await flip_under(bot, repo, FIRST_THREE)
    pull, run = await on_pull(bot, repo, strike(NEXT))
    await bot.replay(run, strike(again))
    assert set(verdicts(pull)) == {verdict}


async def test_a_wrong_answer_does_not_wander(bot, repo):
    await flip_under(bot, repo, FIRST_THREE, error="assert 3 == 4")
    pull, run = await on_pull(bot, repo, strike(NEXT, error="assert 3 == 4"))
    assert (verdicts(pull), run.reruns) == (["new"], [])


async def test_three_flips_on_one_change_make_no_flake_for_others(bot, repo):
    await on_main(bot, repo, GREEN)
    leaky = await repo.open_pull(author="author-2")
    for test in FIRST_THREE:
        await leaky.push()
        await bot.replay(await bot.run(repo, leaky, strike(test)), GREEN)
    pull, _ = await on_pull(bot, repo, strike(NEXT))
    assert (verdicts(pull), repo.issues) == (["new"], [])


@pytest.mark.parametrize(
    ("error", "entries"),
    [("ValueError: the plan has no stage of that name", 1), ("assert 3 == 4", 3)],
    ids=["a specific error", "a bare mismatch"],
)
async def test_one_error_is_one_entry_whichever_tests_it_fails(bot, repo, error, entries):
    pull, _ = await on_pull(bot, repo, strike(*FIRST_THREE, error=error))
    assert verdicts(pull) == ["new"] * entries
