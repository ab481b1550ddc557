"""What cannot be found out gives no excuse, and does not hold up the comment."""

import pytest
from sqlalchemy import update

from bot.demo.github import failed, lost, passed
from bot.history.tables import PullRow, RunRow
from tests.support.stories import (
    ON_SQLITE,
    WRITE,
    advises,
    assertion,
    on_main,
    on_pull,
    success,
    verdicts,
)

pytestmark = ON_SQLITE

BROKEN, CLEAN = {"test": assertion()}, {"test": success()}
NO_ERRORS = "========= COMPUTE-SANITIZER\n========= ERROR SUMMARY: 0 errors\n"


@pytest.mark.parametrize("status", [404, 422, 500, None])
async def test_a_commit_that_cannot_be_compared_has_no_base(bot, repo, github, status):
    await on_main(bot, repo, BROKEN)
    if status:
        github.faults.add("GET", "/compare/", status=status, times=None)
    pull = await repo.open_pull()
    await bot.run(repo, pull, BROKEN, event="push")
    assert verdicts(pull) == ["new" if status else "broken-base"]
    assert ("could not" in pull.report) == bool(status)


@pytest.mark.parametrize(("forced", "verdict"), [(True, "new"), (False, "broken-base")])
@pytest.mark.parametrize("runs_again", [False, True])
async def test_a_commit_that_a_force_push_dropped_from_main_excuses_nothing(
    bot, repo, forced, runs_again, verdict
):
    kept = (await on_main(bot, repo, CLEAN)).sha
    await on_main(bot, repo, BROKEN)
    repo.force_push(onto=kept if forced else repo.head())
    if runs_again:
        await bot.run(repo, "main", {"docs": passed()}, workflow="Docs")
    pull, _ = await on_pull(bot, repo, BROKEN)
    assert verdicts(pull) == [verdict]


@pytest.mark.parametrize(("forced", "verdict"), [(True, "new"), (False, "broken-base")])
async def test_a_pull_request_that_is_pushed_onto_a_mended_base_loses_its_excuse(
    bot, repo, forced, verdict
):
    await on_main(bot, repo, BROKEN)
    pull = await repo.open_pull()
    await bot.run(repo, pull, BROKEN, event="push")
    await on_main(bot, repo, CLEAN)
    await (pull.force_push() if forced else pull.push())
    await bot.run(repo, pull, BROKEN, event="push")
    assert verdicts(pull) == [verdict]


@pytest.mark.parametrize(
    ("result", "verdict"), [(failed(None), "unknown"), (lost(), "infrastructure")]
)
async def test_a_missing_log_is_unknown_unless_an_annotation_explains_it(
    bot, repo, result, verdict
):
    await on_main(bot, repo, {"test": failed(None)})
    pull, _ = await on_pull(bot, repo, {"test": result})
    assert verdicts(pull) == [verdict]
    assert verdict != "unknown" or "no log" in pull.report


@pytest.mark.parametrize(
    ("at_base", "verdict"),
    [(passed(None), "new"), (assertion(), "broken-base")],
    ids=["green, with no log", "broken"],
)
async def test_a_green_base_whose_log_is_missing_gives_no_excuse(bot, repo, at_base, verdict):
    await on_main(bot, repo, BROKEN)
    await on_main(bot, repo, {"test": at_base})
    pull, _ = await on_pull(bot, repo, BROKEN)
    assert verdicts(pull) == [verdict]


@pytest.mark.parametrize(
    ("log", "verdict"), [(None, "new"), (NO_ERRORS, "flaky")], ids=["no log", "a log"]
)
async def test_a_green_rerun_with_no_log_does_not_make_a_defect_flaky(bot, repo, log, verdict):
    await bot.replay(await on_main(bot, repo, {"test": failed(WRITE)}), {"test": passed(log)})
    await on_main(bot, repo, {"test": passed(NO_ERRORS)})
    pull, _ = await on_pull(bot, repo, {"test": failed(WRITE)})
    assert verdicts(pull) == [verdict]


@pytest.mark.parametrize("hidden", [True, False])
@pytest.mark.parametrize(("at_base", "verdict"), [(BROKEN, "broken-base"), (CLEAN, "new")])
async def test_a_log_that_shows_no_checkout_still_has_a_base(bot, repo, hidden, at_base, verdict):
    await on_main(bot, repo, at_base)
    pull, _ = await on_pull(bot, repo, {"test": failed(assertion().log, hide_checkout=hidden)})
    assert verdicts(pull) == [verdict]


@pytest.mark.parametrize("stored", [False, True], ids=["with no base commit", "with one"])
@pytest.mark.parametrize(
    ("at_base", "later", "verdict"), [(BROKEN, CLEAN, "broken-base"), (CLEAN, BROKEN, "new")]
)
async def test_stored_history_is_judged_again(bot, repo, stored, at_base, later, verdict):
    await on_main(bot, repo, at_base)
    pull, _ = await on_pull(bot, repo, {"test": failed(assertion().log, hide_checkout=True)})
    if not stored:  # An earlier release kept none of these.
        async with bot.ctx.db.write() as session:
            await session.execute(update(RunRow).values(base_sha=None, tested=None))
            await session.execute(update(PullRow).values(base_sha=None, branch=None))
    await on_main(bot, repo, later)
    assert (verdicts(pull), advises(pull, "Update your branch")) == ([verdict], later is CLEAN)


async def test_a_fix_that_could_not_be_compared_still_ends_the_excuse(bot, github, repo):
    await on_main(bot, repo, BROKEN)
    github.faults.add("GET", "/compare/", status=500, times=None)
    await on_main(bot, repo, CLEAN)
    github.faults.clear()
    repo.push()
    pull, _ = await on_pull(bot, repo, BROKEN)
    assert verdicts(pull) == ["new"]


async def test_a_green_base_whose_log_is_lost_gives_a_defect_no_excuse(bot, repo):
    for result in (failed(WRITE), passed(None)):
        await on_main(bot, repo, {"test": result})
    pull, _ = await on_pull(bot, repo, {"test": failed(WRITE)})
    assert (verdicts(pull), "was clean" in pull.report) == (["new"], False)
