"""A log with more causes than can be looked up singly or filed. The limits are made small."""

from bot.demo.github import failed
from tests.support.stories import configure, gtest, on_main, on_pull, tracked, verdicts

TESTS = [f"Sort.Case{letter}" for letter in "ABCDEFGH"]


async def test_every_cause_gets_its_verdict_and_the_first_share_an_issue(bot, repo, monkeypatch):
    monkeypatch.setattr("bot.history.sightings.MAX_SINGLE_QUERIES", 2)
    monkeypatch.setattr("bot.history.database.VALUES_AT_ONCE", 3)
    for module in ("history.readings", "history.flips", "triage.issues.opening"):
        monkeypatch.setattr(f"bot.{module}.MAX_FILED_CAUSES", 2)
    configure(repo, "rerun: {auto: false}")
    for order in (TESTS[1:], TESTS[:0:-1]):
        await on_main(bot, repo, {"test": failed(gtest(fails=order, passes=TESTS[:1]))})
    pull, _ = await on_pull(bot, repo, {"test": failed(gtest(fails=TESTS[::-1]))})
    assert verdicts(pull) == ["new"] + ["broken-base"] * 7
    assert [len(tracked(issue)) for issue in repo.issues] == [2]
